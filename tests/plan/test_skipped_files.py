"""A file that dectl skips never costs the cluster an object."""

import pytest

FILE = "functions/spare.yaml"
SPARE = "name: spare\ncontainer_registry: sim\nartifact_source: media/spare\nimage_tag: v1\n"
LOOKALIKE = "name: spare\nregistry: sim\nimage: media/spare\ntag: v1\n"


@pytest.fixture
def orphaned(world):
    world.write(FILE, SPARE)
    world.establish()
    world.remove(FILE)
    return world


def exclude(world, *patterns):
    with world.document("dectl.yaml") as config:
        config["exclude"] = list(patterns)


@pytest.mark.parametrize(
    "files",
    [
        {FILE: LOOKALIKE},
        {FILE: LOOKALIKE.replace(": ", ":")},
        {FILE: LOOKALIKE.replace(": ", " = ")},
        {FILE: LOOKALIKE + "format_version: 2\n"},
        {FILE: "vrn: vast:dataengine:functions:spare\nimage: x\n"},
        {FILE: "functions:\n  spare: {image: media/spare}\n"},
        {FILE: "for_each: [spare]\nname: '{{ item }}'\nimage: x\n"},
        {"functions/spare.example.yaml": SPARE},
        {"functions/indexer/spare.yaml": LOOKALIKE + "[\n"},
        {"web/spare.yaml": SPARE, "web/Chart.yaml": "name: web\n"},
        {"team/spare.yaml": SPARE, "team/dectl.yaml": ""},
    ],
)
def test_a_name_in_a_skipped_file_is_not_pruned_until_the_file_is_excluded(orphaned, files):
    for path, text in files.items():
        orphaned.write(path, text)
    path = next(iter(files))
    run = orphaned.apply("--prune", code=3)
    assert run.wrote == []
    assert f"its name appears in {path}" in run.output
    exclude(orphaned, path)
    assert orphaned.apply("--prune").wrote == ["DELETE functions/spare"]


def test_the_name_is_looked_for_without_its_prefix_and_destroy_does_not_look(world):
    with world.document("dectl.yaml") as config:
        config["environments"]["local"]["name_prefix"] = "pr-1-"
    world.write(FILE, SPARE)
    world.establish()
    world.write(FILE, LOOKALIKE)
    assert world.apply("--prune", code=3).wrote == []
    assert "DELETE functions/pr-1-spare" in world.dectl("destroy --yes").wrote


def test_a_saved_report_does_not_hold_up_a_prune(orphaned):
    orphaned.write("plan.json", orphaned.plan("--prune").stdout)
    assert orphaned.apply("--prune").wrote == ["DELETE functions/spare"]


def test_a_helm_chart_is_skipped_and_a_definition_in_it_is_pointed_out(world):
    world.write("web/Chart.yaml", "apiVersion: v2\nname: web\n")
    world.write("web/values.yaml", "name: web\nimage_tag: v1\n")
    world.write("web/templates/service.yaml", "{{- if .Values.on }}\nkind: Service\n")
    assert world.dectl("validate --strict").code == 0
    world.write("web/spare.yaml", SPARE)
    [found] = world.dectl("validate -o json").json["diagnostics"]
    assert (found["severity"], found["file"]) == ("warning", "web/spare.yaml")


def test_a_pattern_that_matches_nothing_gets_a_warning_with_its_line(world):
    world.write("docs/a.yaml", "[")
    exclude(world, "docs/**", "dcos/**")
    [found] = world.dectl("validate -o json").json["diagnostics"]
    assert found["message"] == "dcos/** in `exclude` matches nothing"
    assert "dcos" in world.read("dectl.yaml").splitlines()[found["line"] - 1]
