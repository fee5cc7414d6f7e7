import codecs
import json

import pytest

from dectl.project.editing.splicing import Editable, SharedValueError


@pytest.mark.parametrize(
    ("before", "path", "value", "after"),
    [
        ("é😀: 1 # one\nb: 2 # two\n", ("b",), 3, "é😀: 1 # one\nb: 3 # two\n"),
        ('a: "x"\n', ("a",), "1.10", 'a: "1.10"\n'),
        ("a: x\n", ("a",), "no", "a: 'no'\n"),
        ("a: x # c\n", ("a",), "p\nq", 'a: "p\\nq" # c\n'),
        ("a: |\n  x\n\nb: 1\n", ("a",), "p\nq\n", "a: |\n  p\n  q\n\nb: 1\n"),
        ("a:\nb: 1\n", ("a",), 2, "a: 2\nb: 1\n"),
        ("a: # c\nb: 1\n", ("a", "x"), 2, "a: # c\n  x: 2\nb: 1\n"),
        ("a: 1 # c", ("b", "c"), 2, "a: 1 # c\nb:\n  c: 2"),
        ("a:\n- x: 1\n# c\nb: 1\n", ("a", 1), {"x": 2}, "a:\n- x: 1\n- x: 2\n# c\nb: 1\n"),
        ("a:\n  - x: 1\n", ("a", 0, "z"), 2, "a:\n  - x: 1\n    z: 2\n"),
        ("a: [x]\n", ("a", 1), "p, q", "a: [x, 'p, q']\n"),
        ("a: {}\n", ("a", "b"), 1, "a: {b: 1}\n"),
        ("a: &x 1\nb: *x\n", ("c",), 2, "a: &x 1\nb: *x\nc: 2\n"),
        ("a: 1\r\n", ("b",), [1], "a: 1\r\nb:\r\n  - 1\r\n"),
    ],
)
def test_put_touches_only_the_value(before, path, value, after):
    assert Editable(before).put(path, value).text == after


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        ("a: 1\nb: 2\n", ("a",), "b: 2\n"),
        ("a: 1 # one\r\nb: 2 # two\r\n# end\r\n", ("b",), "a: 1 # one\r\n# end\r\n"),
        ("a:\n  - x: 1\n    z: 2\n  # c\n  - w\n", ("a", 0), "a:\n  # c\n  - w\n"),
        ("a:\n  - x: 1\n    z: 2\n", ("a", 0, "x"), "a:\n  - z: 2\n"),
        ("a:\n  - x\nb: 1\n", ("a", 0), "a: []\nb: 1\n"),
        ("a: [x, z, w]\n", ("a", 1), "a: [x, w]\n"),
        ("a: {x: 1, z: 2}\n", ("a", "z"), "a: {x: 1}\n"),
        ('{\n  "a": 1,\n  "b": 2\n}\n', ("b",), '{\n  "a": 1\n}\n'),
        ("a: 1\n", ("b",), "a: 1\n"),
    ],
)
def test_remove_touches_only_the_entry(before, path, after):
    assert Editable(before).remove(path).text == after


def test_json_stays_json():
    before = json.dumps({"a": "😀", "b": [1]}, indent="\t")
    file = Editable.decode("x.json", before.encode()).put(("b", 1), "no").put(("c",), True)
    assert file.text == json.dumps({"a": "😀", "b": [1, "no"], "c": True}, indent="\t")


def test_only_the_named_document_changes():
    assert Editable("a: 1\n---\n---\na: 1\n").put(("a",), 2, 2).text == "a: 1\n---\n---\na: 2\n"


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_the_encoding_is_kept(mark, encoding):
    file = Editable.decode("x.yaml", mark + "é: 1\n".encode(encoding))
    assert file.put(("é",), 2).encode() == mark + "é: 2\n".encode(encoding)


@pytest.mark.parametrize("path", [("a", "x"), ("a", "new"), ("b", "x"), ("c", "x")])
def test_a_shared_value_is_refused(path):
    with pytest.raises(SharedValueError):
        Editable("a: &base {x: 1}\nb: *base\nc: {<<: *base}\n").put(path, 2)
