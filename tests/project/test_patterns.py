"""A pattern that cannot be used is reported at its file and line."""

import pytest

from dectl.cli import main

CONFIG = """\
project: p
include:
  - "*.yaml"
  - "{shared}"
environments:
  e:
    url: sim:state.db
    exclude:
      - old/
      - "{own}"
"""


@pytest.mark.parametrize(
    ("pattern", "words"),
    [("*a*a*a*b", "too many stars"), ("**/a/" * 4, "over 3 times"), ("[z-a]", "malformed")],
)
@pytest.mark.parametrize(
    ("place", "line"),
    [("shared", "dectl.yaml:4"), ("own", "dectl.yaml:10"), ("ignored", "sub/.gitignore:3")],
)
def test_a_bad_pattern_names_its_line(tmp_path, capsys, pattern, words, place, line):
    patterns = {"shared": "a", "own": "b", "ignored": "c", place: pattern}
    (tmp_path / "dectl.yaml").write_text(CONFIG.format(**patterns))
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/.gitignore").write_text(f"# *****\n\n{patterns['ignored']}\n")

    assert main(["validate", "-C", str(tmp_path)]) == 1
    said = "".join(capsys.readouterr())
    assert line in said
    assert words in said
