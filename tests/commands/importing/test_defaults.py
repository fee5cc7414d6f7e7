"""Writing files, and reading commits, in a project with defaults and extends."""

import pytest
import yaml

from dectl.git import WorkingTree
from dectl.model.address import Kind
from dectl.model.canonical import canonical
from dectl.project import Project
from dectl.project.editing.draft import Draft

DEFAULTS = """
defaults:
  pipeline: {namespace: dev, tags: [team]}
  function: {container_registry: sim}
  trigger: {events: ElementCreated, custom_extensions: {team: media}}
  link: {config: {retries: 3}}
  deployment:
    config: {environment_variables: [{name: REGION, value: east}]}
    resources:
      max_memory: 512Mi
      timeout: 30
      autoscaling: {metric: concurrency, concurrency: {target: 5}}
"""
FILE = "pipelines/thumbnails.yaml"
INDEXER = "manifest.function_deployments.indexer"
THUMBNAILER = "manifest.function_deployments.thumbnailer"


def read(world, path):
    return yaml.safe_load(world.read(path))


def with_defaults(world):
    world.write("dectl.yaml", world.read("dectl.yaml") + DEFAULTS)


def deployment(world, name):
    found = read(world, FILE)["manifest"]["function_deployments"]
    return next(each for each in found if each["name"] == name)


def test_import_writes_what_differs_and_declines_what_the_cluster_lacks(world):
    world.establish()
    for folder in ("pipelines", "functions", "triggers"):
        world.remove(folder)
    with_defaults(world)
    world.commit()
    run = world.dectl("import --all")
    assert run.code == 0, run.output
    assert "namespace" not in read(world, FILE)
    assert "container_registry" not in read(world, "functions/indexer.yaml")
    assert "events" not in read(world, "triggers/new-photo.yaml")
    links = read(world, FILE)["manifest"]["links"]
    assert [link["config"] for link in links if "config" in link] == [{"retries": 1}]
    assert deployment(world, "indexer")["resources"] == {
        "max_memory": "256Mi",
        "timeout": None,
        "autoscaling": {"concurrency": {"target": 20}},
    }
    world.assert_converged()


@pytest.mark.parametrize(
    ("edit", "name", "own"),
    [
        (
            {f"{INDEXER}.resources.timeout": None, f"{INDEXER}.resources.max_memory": "256Mi"},
            "indexer",
            {"resources": {"max_memory": "256Mi", "timeout": None}},
        ),
        (
            {f"{INDEXER}.config.environment_variables.REGION.value": "west"},
            "indexer",
            {"config": {"environment_variables": [{"name": "REGION", "value": "west"}]}},
        ),
        (
            {f"{INDEXER}.resources.autoscaling": {"metric": "rps", "rps": {"target": 9}}},
            "indexer",
            {"resources": {"autoscaling": {"metric": "rps", "rps": {"target": 9}}}},
        ),
        (
            {f"{THUMBNAILER}.resources.timeout": 30, "manifest.links.0.config": {}},
            "thumbnailer",
            {"resources": {"max_cpu": "1000m", "max_memory": "512Mi", "max_concurrency": 5}},
        ),
    ],
)
def test_a_ui_edit_is_folded_over_the_defaults(world, edit, name, own):
    with_defaults(world)
    world.commit()
    world.establish()
    world.ui.edit("pipeline/thumbnails", edit)
    run = world.dectl("import pipeline/thumbnails")
    assert run.code == 0, run.output
    assert {key: deployment(world, name)[key] for key in own} == own
    assert world.git("diff", "--name-only").split() == [FILE]
    assert [change["reason_code"] for change in world.plan().json["changes"]] == ["stamp"]


def test_the_past_is_read_with_its_own_defaults(world):
    with_defaults(world)
    world.commit()
    world.apply()
    world.edit("dectl.yaml", "timeout: 30", "timeout: 45")
    assert "timeout: 30 -> 45" in world.dectl("diff --base HEAD").stdout
    world.commit("Wait longer")
    world.apply()
    assert len(world.dectl("history pipeline/thumbnails -o json").json["commits"]) == 2
    assert world.dectl("rollback --to HEAD~1 --yes").code == 0
    deployed = world.ui.deployed("pipeline/thumbnails")["function_deployments"]
    assert sorted(each["resources"]["timeout"] for each in deployed) == [30, 60]


def test_set_edits_the_heir_and_never_moves_one_unasked(world):
    world.write("dectl.yaml", world.read("dectl.yaml") + "  heir: {extends: local, tenant: t}\n")
    run = world.dectl("set -e local namespace=both")
    assert (run.code, "heir would follow" in run.stderr) == (1, True)
    assert world.dectl("set -e heir namespace=own").code == 0
    assert world.dectl("set -e local namespace=other").code == 0
    sections = read(world, "dectl.yaml")["environments"]
    assert sections["heir"]["vars"] == {"namespace": "own"}
    assert sections["local"]["vars"]["namespace"] == "other"


def test_folding_overrules_a_default_that_the_edit_makes_suitable(tmp_path):
    defaults = "{trigger: {topic: t, broker_name: usual, broker_type: Internal}}"
    settings = f"project: p\nenvironments: {{a: {{url: 'sim:a'}}}}\ndefaults: {defaults}\n"
    (tmp_path / "dectl.yaml").write_text(settings)
    (tmp_path / "t.yaml").write_text("name: tick\ncron_schedule: 1h\nbroker_name: other\n")
    project = Project.open(tree := WorkingTree(tmp_path))
    environment = project.environment(None, {})
    [declared] = project.load(environment).desired.objects.values()
    draft = Draft(tree, environment)
    live = canonical(Kind.TRIGGER, declared.document | {"broker_name": "usual"})
    draft.update(declared, declared.document, live)
    assert draft.source.read("t.yaml") == b"name: tick\ncron_schedule: 1h\nbroker_type: null\n"


def variables(value):
    return {"config": {"environment_variables": [{"name": "DB", "value": value}]}}


def with_prod(world, project=None, local=None, prod=None):
    settings = read(world, "dectl.yaml")
    sections = settings["environments"]
    sections["prod"] = sections["local"] | {"url": "sim:.dectl/prod.db"}
    for section, own in ((settings, project), (sections["local"], local), (sections["prod"], prod)):
        section["defaults"] = {"deployment": own or {}}
    world.write("dectl.yaml", settings)
    world.commit()
    world.establish()


@pytest.mark.parametrize(
    "layers",
    [
        {"project": variables("db.{{ environment }}")},
        {"local": variables("db.local"), "prod": variables("db.prod")},
        {"prod": variables("db.prod")},
    ],
)
def test_folding_never_gives_one_environments_default_to_the_others(world, layers):
    with_prod(world, **layers)
    before = world.dectl("render -e prod").stdout
    [live] = (
        each.get("config", {}).get("environment_variables", [])
        for each in world.ui.deployed("pipeline/thumbnails")["function_deployments"]
        if each["name"] == "indexer"
    )
    edited = [*live, {"name": "N", "value": "1"}]
    world.ui.edit("pipeline/thumbnails", {f"{INDEXER}.config.environment_variables": edited})
    run = world.dectl("import pipeline/thumbnails")
    assert (run.code, "differs between environments" in run.output) == (3, True)
    assert world.dectl("render -e prod").stdout == before


def test_folding_keeps_a_value_that_is_the_default_of_one_environment_only(world):
    with_prod(world, local={"resources": {"max_memory": "1Gi"}})
    world.ui.edit("pipeline/thumbnails", {f"{THUMBNAILER}.resources.max_memory": "1Gi"})
    assert world.dectl("import pipeline/thumbnails").code == 0
    assert deployment(world, "thumbnailer")["resources"]["max_memory"] == "1Gi"
