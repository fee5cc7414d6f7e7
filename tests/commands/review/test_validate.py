"""What `validate` covers, and how it says what it found."""

import pytest

CASES = "tests/thumbnails.test.yaml"


@pytest.mark.parametrize(("paths", "code"), [("", 1), (CASES, 1), ("tests", 1), ("functions", 0)])
def test_case_files_are_checked(world, paths, code):
    world.edit(CASES, "cases:", "casse:")
    run = world.dectl(f"validate {paths}")
    assert (run.code, CASES in run.stderr) == (code, bool(code))


@pytest.mark.parametrize(
    ("right", "wrong", "code"),
    [
        ("pipeline: thumbnails", "pipeline: thumbnail", "unknown-pipeline"),
        ("{thumbnailer: 1, indexer: 0}", "{thumbnailr: 1, indexer: 0}", "unknown-deployment"),
        ("tick: nightly-reindex", "tick: nightly", "unknown-trigger"),
    ],
)
def test_a_name_in_a_case_must_be_in_some_environment(world, right, wrong, code):
    with world.document("dectl.yaml") as config:
        local = config["environments"]["local"]
        config["environments"]["bare"] = {"url": "sim:bare.db", "exclude": ["pipelines"]}
        local["name_prefix"] = "dev-"
    assert CASES not in world.dectl("validate -e bare").output
    world.edit(CASES, right, wrong)
    found = world.dectl("validate -o json").json["diagnostics"]
    assert [(f["severity"], f["code"]) for f in found if f["file"] == CASES] == [("warning", code)]


def test_cases_may_use_the_variables_of_one_environment_only(world):
    with world.document("dectl.yaml") as config:
        local = config["environments"]["local"]
        config["environments"]["prod"] = {"url": "sim:prod.db", "vars": dict(local["vars"])}
        local["vars"]["subject"] = "thumbnails"
    world.edit(CASES, "pipeline: thumbnails", 'pipeline: "{{ subject }}"')
    assert world.dectl("validate --strict -e prod").code == 0


def test_an_environment_that_is_left_out_is_named(world):
    with world.document("dectl.yaml") as config:
        config["environments"]["preview"] = {"url": "sim:a.db", "name_prefix": "pr-{{ pr }}-"}
    assert "Not checked: preview" in world.dectl("validate").stdout
    assert world.dectl("validate -o json").json["left_out"] == ["preview"]
    assert world.dectl("validate -o json -e local").json["left_out"] == []


def test_a_repeated_warning_is_one_finding_with_its_places(world):
    trigger = "name: t{0}\ncron_schedule: 5m\ntags: {{a: b}}\n"
    world.write("more.yaml", "---\n".join(map(trigger.format, range(3))))
    run = world.dectl("validate -o json")
    [found] = [each for each in run.json["diagnostics"] if each["code"] == "tags-mapping"]
    assert (found["file"], found["line"]) == ("more.yaml", 3)
    assert found["places"] == [{"file": "more.yaml", "line": line} for line in (3, 7, 11)]
    assert run.stderr.count("[tags-mapping]") == 1
    assert "also more.yaml:7, 11" in run.stderr
    annotated = world.dectl("validate", env={"GITHUB_ACTIONS": "true"})
    assert annotated.stderr.count("title=dectl tags-mapping") == 3
