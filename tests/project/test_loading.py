import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from support.depth import CHARACTERS

from dectl.project import dump, schema


@pytest.mark.parametrize("text", ["1.10", "no", "0755", "1e3", "true", "7", "0.5", "12_30"])
def test_text_is_kept_as_typed(documents, function, text):
    files = {
        "f.yaml": function.replace("v1", text)
        + 'description: "{{ a }}"\ntags: ["v{{ a }}", "{{ b }}"]\n'
    }
    found = documents(files, f"    vars: {{a: {text}}}", b=text)["function/ocr"]
    assert (found["image_tag"], found["description"]) == (text, text)
    assert found["tags"] == [f"v{text}", text]


def test_a_lone_expression_keeps_its_type(documents, pipeline):
    text = pipeline.replace("{timeout: 60}", '"{{ size }}"')
    text += '      config: {retries: "{{ n + 1 if many else 0 }}"}\n'
    more = "    vars: {size: {max_cpu: 2, timeout: 5, storage: }, many: no}"
    for variables, retries in ({"many": "yes", "n": "2"}, 3), ({}, 0):
        manifest = documents({"p.yaml": text}, more, **variables)["pipeline/scans"]["manifest"]
        assert manifest["function_deployments"][0]["resources"] == {"max_cpu": "2", "timeout": 5}
        assert manifest["links"][0]["config"] == {"retries": retries}


def test_a_variable_cannot_change_the_structure(documents, function):
    text = "x\npublish: false # {{ y }}"
    found = documents({"f.yaml": function + 'description: "{{ a }}"'}, a=text)["function/ocr"]
    assert found["description"] == text
    assert "publish" not in found


def test_for_each_makes_one_object_an_item(documents):
    text = """\
for_each: "{{ buckets }}"
name: "new-{{ item }}"
source_bucket: "{{ item }}"
events: [ObjectCreated:*]
name_suffix: .jpg
tags:
"""
    assert documents({"t.yaml": text}, "    vars: {buckets: [a, b]}") == {
        f"trigger/new-{bucket}": {
            "name": f"new-{bucket}",
            "type": "Element",
            "source_bucket": bucket,
            "events": ["ObjectCreated:*"],
            "name_suffix": [".jpg"],
        }
        for bucket in "ab"
    }


def test_a_prefix_renames_only_what_is_declared(load, pipeline, function):
    more = '    name_prefix: "pr-{{ pr }}-"\n    protect: [pipeline/scans]'
    desired = load({"p.yaml": pipeline, "f.yaml": function}, more, pr="7").desired
    assert str(desired.owner) == "media/local/pr-7-"
    assert sorted(map(str, desired.objects)) == ["function/pr-7-ocr", "pipeline/pr-7-scans"]
    renamed = desired.objects["pipeline", "pr-7-scans"]
    manifest = renamed.document["manifest"]
    assert manifest["function_deployments"][0]["function_vrn"].endswith(":pr-7-ocr")
    assert manifest["triggers"][0]["vrn"].endswith(":uploads")
    assert desired.protects(renamed.address)
    assert str(renamed.locate(("manifest", "links", 0, "topic"))) == "p.yaml:14"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_way_of_saving_reads_the_same(documents, function, encoding):
    wanted = {**yaml.safe_load(function), "description": "é 🎉"}
    saved = (function + "description: é 🎉\n").replace("\n", "\r\n").encode(encoding)
    assert documents({"f.yaml": saved}) == {"function/ocr": wanted}
    as_json = json.dumps(wanted, indent="\t").encode(encoding)
    assert documents({"f.yaml": "", "f.json": as_json}) == {"function/ocr": wanted}


def test_merge_keys_keep_the_line_of_their_anchor(load, pipeline):
    second = "    - <<: *ocr\n      name: again\n  links"
    text = pipeline.replace("- name: ocr", "- &ocr\n      name: ocr").replace("  links", second)
    declared = load({"p.yaml": text}).desired.objects["pipeline", "scans"]
    first, again = declared.document["manifest"]["function_deployments"]
    assert again == {**first, "name": "again"}
    assert declared.locate(("manifest", "function_deployments", 1, "resources")).line == 12


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (BOMB, "too-large"),
        ("a: &a [*a]", "too-large"),
        (b"a: \xe9", "bad-encoding"),
        ("a: \x07", "yaml-syntax"),
        ("db:\n  a: 'hunter2", "yaml-syntax"),
    ],
)
def test_an_unreadable_file_is_an_error_and_not_quoted(load, content, code):
    (found,) = load({"x.yaml": content}).diagnostics
    assert (found.severity, found.code, found.location.source) == ("error", code, None)


@pytest.mark.parametrize(
    ("clean", "pasted", "line", "cause"),
    [
        ("namespace: ", "namespace:\xa0", 3, "no-break space"),
        ("      resources", "\xa0" * 6 + "resources", 11, "no-break space"),
        ("name: scans", "```yaml\nname: scans", 1, "Markdown fences"),
    ],
)
def test_text_pasted_from_a_page_names_its_cause(load, pipeline, clean, pasted, line, cause):
    (found,) = load({"p.yaml": pipeline.replace(clean, pasted)}).diagnostics
    assert found.location.line == line
    assert cause in found.hint


def test_what_is_not_ours_is_skipped_with_a_note(load, pipeline):
    files = {
        "charts/a.yaml": "{{- if }",
        "event.yaml": "specversion: '1.0'\ntype: vastdata.com:Element.ObjectCreated\n",
        "knative.yaml": "apiVersion: v1\nkind: Trigger\nkind: !Twice x\n",
        "other/dectl.yaml": "",
        "other/p.yaml": pipeline,
        "p.example.yaml": pipeline,
        "secret.yaml": "name: a\nkubernetes_cluster_vrn: b\nnamespace: c\nentries: []\n",
        "vars.yaml": "name: a\nimage_tag: v1\n",
    }
    loaded = load(files, "    exclude: [charts/**]\n    var_files: [./vars.yaml]")
    assert not loaded.desired.objects
    assert [(found.severity, found.location.file) for found in loaded.diagnostics] == [
        ("note", path) for path in files
    ]


def test_include_narrows_the_files(documents, pipeline, function):
    files = {"a/p.yaml": pipeline, "b/f.yaml": function}
    assert list(documents(files, "    include: [./b]")) == ["function/ocr"]


def test_paths_limit_what_is_reported(load, function):
    files = {"a/f.yaml": function, "b/bad.yaml": "[", "run.example.yaml": "envs: {A: b}"}
    loaded = load(files, paths=["a/", "run.example.yaml", "nope.yaml"])
    assert list(map(str, loaded.desired.objects)) == ["function/ocr"]
    assert [(found.location.file, found.code) for found in loaded.diagnostics] == [
        ("nope.yaml", "missing-file"),
        ("run.example.yaml", "not-an-object"),
    ]


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.text(CHARACTERS)
    | st.sampled_from(["no", "1.10", "", "null", "*/5 * * * *", "a\n b\n", "a\x85"])
)
def test_dumped_text_reads_back_equal(text):
    written = [{"a": [text]}, {"b": text}]
    assert list(yaml.safe_load_all(dump(written))) == written


def test_dump_is_tidy_and_quotes_what_other_readers_misread():
    assert (
        dump([{"z": ["1e3", "y"], "a": 1}, {"b": "é"}])
        == "z:\n  - '1e3'\n  - 'y'\na: 1\n---\nb: é\n"
    )


@pytest.mark.parametrize("kind", ["pipeline", "function", "trigger", "dectl"])
def test_schemas_are_valid_and_describe_every_field(kind):
    published = schema(kind)
    Draft202012Validator.check_schema(published)
    pending = [published, *published.get("$defs", {}).values()]
    for part in pending:
        assert "description" in part or "$ref" in part
        pending += part.get("properties", {}).values()
        pending += part.get("items", {}).get("properties", {}).values()
