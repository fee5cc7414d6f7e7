import pytest

from dectl.model.diagnostics import DectlError
from dectl.project import find_root
from dectl.project.validation import validate_project

CONFIG = """\
project: media
vars: {a: project, b: project, c: project, d: project, bucket: "in-{{ environment }}"}
environments:
  local:
    url: sim:local.db
  prod:
    url: https://vms.example.com
    tenant: media
    ca_file: certs/vms.pem
    prune: "{{ a == 'project' }}"
    lock: no
    vars: {b: own, c: own, d: own, only: x}
    var_files: [prod.yaml]
  preview:
    url: https://vms.example.com/
    tenant: media
    name_prefix: "{{ prefix }}"
"""
FILES = {"dectl.yaml": CONFIG, "prod.yaml": "c: file\nd: file\n"}


def test_settings_and_the_order_of_variables(project, tmp_path):
    prod = project(FILES).environment("prod", {"d": "flag"})
    assert (prod.prune, prod.lock, prod.insecure_skip_verify) == (True, False, False)
    assert prod.ca_file == tmp_path / "certs/vms.pem"
    assert [prod.variables[key] for key in "abcd"] == ["project", "own", "file", "flag"]
    assert prod.variables["bucket"] == "in-prod"


@pytest.mark.parametrize(
    ("name", "code", "words"),
    [
        (None, "no-environment", "local, prod, preview"),
        ("prd", "unknown-environment", 'Did you mean "prod"?'),
        ("preview", "undefined-variable", "--var prefix=VALUE"),
    ],
)
def test_an_environment_that_cannot_be_chosen(project, name, code, words):
    with pytest.raises(DectlError) as raised:
        project(FILES).environment(name, {})
    (found,) = raised.value.diagnostics
    assert found.code == code
    assert words in found.message + found.hint


@pytest.mark.parametrize(
    ("old", "new", "line", "code"),
    [
        ("project: media", "project: a/b", 1, "bad-value"),
        ("  local:", "  me@home:", 4, "bad-key"),
        ("ca_file", "cafile", 9, "unknown-key"),
        ("lock: no", "lock: never", 11, "wrong-type"),
        ("sim:local.db", "https://me:hunter2@vms", 5, "bad-value"),
        ("environments:", "default_environment: dev\nenvironments:", 3, "unknown-environment"),
        (CONFIG, "[]", 1, "wrong-type"),
        (CONFIG, "", None, "empty-value"),
    ],
)
def test_a_bad_config_names_its_line(project, old, new, line, code):
    with pytest.raises(DectlError) as raised:
        project({"dectl.yaml": CONFIG.replace(old, new)})
    (found,) = raised.value.diagnostics
    assert (found.location.file, found.location.line, found.code) == ("dectl.yaml", line, code)
    assert "hunter2" not in repr(found)


def test_validate_says_each_finding_once(project, function):
    text = function + 'publish: maybe\ndescription: "{{ only }}"\n'
    result = validate_project(project({**FILES, "f.yaml": text}), None, {})
    assert (result.environments, result.objects) == (("local", "prod"), 1)
    assert [found.message for found in result.diagnostics if found.code != "skipped"] == [
        "skipped preview: the variable prefix is not defined",
        "publish must be true or false",
        "the variable only is not defined (in local)",
    ]


@pytest.mark.parametrize("port", ["", ":443"])
def test_two_environments_cannot_share_a_name_in_a_tenant(project, function, port):
    config = CONFIG.replace("https://vms.example.com", "https://vms.example.com" + port, 1)
    opened = project({**FILES, "dectl.yaml": config, "f.yaml": function})

    def errors(result):
        return [found.message for found in result.diagnostics if found.severity == "error"]

    clash = ["preview and prod would both put function/ocr in the same tenant"]
    assert errors(validate_project(opened, None, {"prefix": ""})) == clash
    assert errors(opened.load(opened.environment("prod", {"prefix": ""}))) == clash
    assert errors(validate_project(opened, None, {"prefix": "pr-1-"})) == []


def test_a_folder_without_config_can_be_validated(project, function):
    opened = project({"dectl.yaml": None, "f.yaml": function.replace("v1", '"{{ tag }}"')})
    result = validate_project(opened, None, {"tag": "v2"})
    assert (opened.has_config, result.objects, result.diagnostics) == (False, 1, ())


def test_the_root_is_found_from_below(project, tmp_path):
    project({"a/b/c.yaml": ""})
    assert find_root(tmp_path / "a/b") == tmp_path
    assert find_root(tmp_path.parent) is None
