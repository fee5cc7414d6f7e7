"""`dectl import` against objects made and edited in the Web UI."""

import json
from pathlib import Path

import pytest
import yaml
from support.tenant import create_foreign_pipeline
from support.world import World

PIPELINE, FILE = "pipeline/thumbnails", "pipelines/thumbnails.yaml"
THUMBNAILER = "manifest.function_deployments.thumbnailer"
TIMEOUT = f"{THUMBNAILER}.resources.timeout"
VARIABLES = f"{THUMBNAILER}.config.environment_variables"
FOLDERS = ("pipelines", "functions", "triggers")


@pytest.fixture
def applied(world):
    world.commit()
    world.establish()
    return world


def run_import(world, arguments=PIPELINE, code=0):
    run = world.dectl(f"import {arguments}")
    assert run.code == code, run.output
    assert [request for request in run.requests if request.is_write] == []
    return run


def disown(world):
    """Leave the cluster as if it had been built in the Web UI."""
    world.settle()
    for folder in FOLDERS:
        for row in world.ui.rows(folder):
            world.ui.edit(f"{folder[:-1]}/{row['name']}", keep_tags=False)
        world.remove(folder)


def diff(world):
    lines = world.git("diff", "--unified=0").splitlines()
    return [line[0] + line[1:].strip() for line in lines if line[:2] in ("+ ", "- ")]


def test_a_tenant_is_adopted_without_changing_what_runs(applied):
    disown(applied)
    running = applied.simulator.running("thumbnails")
    run_import(applied, "--all")
    for noise in ("revision", "DECTL_INPUTS", "dectl.v1", "min_cpu"):
        assert noise not in applied.read(FILE)
    applied.apply("--adopt")
    assert applied.simulator.running("thumbnails") == running
    applied.assert_converged()


def test_an_older_pin_and_an_unpublished_function_are_kept(applied):
    disown(applied)
    applied.ui.edit("function/indexer", {"image_tag": "1.10", "is_published": False})
    running = applied.simulator.running("thumbnails")
    run_import(applied)
    assert [applied.read(FILE).count(text) for text in ("image_tag: 1.0.0", "revision:")] == [1, 0]
    assert "image_tag: '1.10'\npublish: false" in applied.read("functions/indexer.yaml")
    applied.apply("--adopt")
    assert applied.simulator.running("thumbnails") == running
    applied.assert_converged()


def test_a_hotfix_is_a_minimal_diff(applied):
    applied.edit(FILE, "1000m", "1.0")
    applied.commit()
    applied.ui.edit(PIPELINE, {TIMEOUT: 90, VARIABLES: [{"name": "MODE", "value": "no"}]})
    run_import(applied)
    assert diff(applied) == [
        "-- name: THUMBNAIL_SIZE",
        '-value: "256"',
        "+- name: MODE",
        "+value: 'no'",
        "-timeout: 60",
        "+timeout: 90",
    ]
    applied.apply()
    applied.assert_converged()


def test_links_and_filters_are_folded_in(applied):
    links = applied.ui.saved(PIPELINE)["links"]
    links[2]["destination"] = ["thumbnailer"]
    applied.ui.edit(PIPELINE, {"manifest.links": links})
    applied.ui.edit("trigger/new-photo", {"config.name_filters.prefixes": ["raw/"]})
    run_import(applied)
    assert "name_prefix: raw/ # thumbnails" in applied.read("triggers/new-photo.yaml")
    applied.apply()
    applied.assert_converged()


def test_a_saved_edit_needs_its_flag(applied):
    applied.ui.edit(PIPELINE, {TIMEOUT: 90}, deploy=False)
    assert "--saved" in run_import(applied).stderr
    assert diff(applied) == []
    run_import(applied, f"{PIPELINE} --saved")
    assert diff(applied) == ["-timeout: 60", "+timeout: 90"]


def test_a_change_that_is_not_applied_yet_is_kept(applied):
    applied.edit(FILE, "512Mi", "1Gi")
    applied.commit()
    run_import(applied)
    assert diff(applied) == []
    applied.ui.edit(PIPELINE, {TIMEOUT: 90})
    assert "max_memory in Git is not applied yet, and is kept" in run_import(applied).stderr
    assert diff(applied) == ["-timeout: 60", "+timeout: 90"]


@pytest.mark.parametrize("fresh", [True, False])
def test_credentials_become_variables_and_braces_stay_text(applied, fresh):
    values = {"API_TOKEN": "hunter2", "A": "{{ x }} {#", "B": "{% endraw %}\r\n}}"}
    applied.ui.edit(PIPELINE, {VARIABLES: [{"name": n, "value": v} for n, v in values.items()]})
    if fresh:
        disown(applied)
    run = run_import(applied)
    assert "hunter2" not in run.output + applied.read(FILE)
    supplied = "--var thumbnails_api_token=hunter2"
    applied.apply(f"--adopt {supplied}")
    applied.assert_converged(supplied)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("timeout: 60", 'timeout: "{{ 30 * 2 }}"'),
        ("timeout: 60", "timeout: &t 60\n        max_concurrent_requests_limit: *t"),
        ("name: thumbnails\n", "name: thumbnails\nfor_each: [1]\n"),
    ],
)
def test_what_cannot_be_edited_safely_is_reported(world, old, new):
    world.edit(FILE, old, new)
    world.commit()
    world.establish()
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    [found] = run_import(world, f"{PIPELINE} -o json", code=3).json["diagnostics"]
    assert found["file"] == FILE
    assert "timeout" in world.read(FILE).splitlines()[found["line"] - 1]
    assert found["message"].endswith("the cluster has 90")
    assert diff(world) == []


def test_uncommitted_work_stops_the_whole_import(applied):
    applied.ui.edit(PIPELINE, {TIMEOUT: 90})
    applied.ui.edit("function/indexer", {"description": "New"})
    applied.edit(FILE, "manifest:", "manifest: # mine")
    before = applied.git("diff")
    assert "not committed" in run_import(applied, code=1).stderr
    assert applied.git("diff") == before


def test_another_file_is_never_overwritten(applied):
    disown(applied)
    applied.write(FILE, "notes: mine\n")
    assert "pipelines/thumbnails-2.yaml" in run_import(applied).stdout
    assert applied.read(FILE) == "notes: mine\n"


def test_the_objects_of_another_owner_are_skipped(applied):
    for folder in FOLDERS:
        applied.remove(folder)
    applied.edit("dectl.yaml", "project: thumbnails", "project: other")
    assert "owned by thumbnails/local" in run_import(applied, "--all").stdout
    run_import(applied, code=3)
    assert not (applied.root / "pipelines").exists()


def test_the_name_prefix_is_taken_off(world):
    world.edit("dectl.yaml", "  local:\n", "  local:\n    name_prefix: pr-1-\n")
    world.establish()
    disown(world)
    run_import(world)
    assert "pr-1-" not in world.read(FILE)
    world.apply("--adopt")
    world.assert_converged()


@pytest.mark.parametrize("arguments", ["", "--all pipeline/x", "pipeline/x", "secret/x", "x"])
def test_a_bad_selection_is_refused(world, arguments):
    run_import(world, arguments, code=1)


def test_an_object_that_dectl_cannot_express_is_skipped(applied):
    disown(applied)
    applied.ui.edit("function/indexer", {"artifact_source": "media/$NAME"})
    assert "function/indexer cannot be written" in run_import(applied, "--all").stderr
    assert not (applied.root / "functions/indexer.yaml").exists()
    assert applied.read(FILE).count("revision: 1") == 1
    run_import(applied, "function/indexer", code=3)


def test_every_field_is_imported():
    with World(example=None) as world:
        world.copy(Path(__file__).parents[2] / "acceptance/every-field")
        world.holds(secrets=["shared-keys"])
        world.establish()
        for file in ("function.yaml", "triggers.yaml", "pipeline.yaml"):
            world.remove(file)
        run = run_import(world, "--all")
        assert "skipped" not in run.stdout, run.stderr
        supplied = "--var everything_word=not-a-real-one --var everything_word_2=nor-this-one"
        world.assert_converged(supplied)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("p.json", lambda data: json.dumps(data, indent=2).encode()),
        ("p.yaml", lambda data: yaml.safe_dump(data, default_flow_style=True).encode()),
        ("p.yaml", lambda data: yaml.safe_dump(data, line_break="\r\n").encode("utf-16")),
        ("p.yaml", lambda data: yaml.safe_dump_all([{"notes": 1}, data]).encode("utf-8-sig")),
    ],
)
def test_a_hotfix_is_folded_into_any_form_of_file(world, name, spell):
    (world.root / name).write_bytes(spell(yaml.safe_load(world.read(FILE))))
    world.remove(FILE)
    world.commit()
    world.establish()
    manifest = world.ui.saved(PIPELINE)
    hotfix = {
        TIMEOUT: None,
        VARIABLES: [{"name": "A", "value": "é, {b}\n"}],
        "manifest.triggers": manifest["triggers"][:1],
        "manifest.links": manifest["links"][:2],
        "manifest.function_deployments.indexer.config.log_level": "DEBUG",
    }
    world.ui.edit(PIPELINE, hotfix)
    run_import(world)
    world.apply()
    world.assert_converged()


def test_a_file_that_git_would_ignore_is_refused(applied):
    disown(applied)
    applied.write(".gitignore", "functions/\n")
    applied.commit()
    assert "functions/indexer.yaml" in run_import(applied, code=1).stderr
    assert not (applied.root / "pipelines").exists()


def test_autoscaling_can_come_and_change_its_metric(applied):
    for autoscaling in (
        {"metric": "concurrency", "concurrency": {"target": 5}},
        {"metric": "rps", "rps": {"target": 50}},
        {"metric": "concurrency"},
    ):
        applied.ui.edit(PIPELINE, {f"{THUMBNAILER}.resources.autoscaling": autoscaling})
        run_import(applied)
        applied.commit()
        applied.apply()
        applied.assert_converged()


def test_a_pin_that_dectl_wrote_is_no_hotfix_once_its_function_has_moved(world):
    world.commit()
    world.establish()
    world.ui.edit(
        "pipeline/thumbnails", {"manifest.function_deployments.thumbnailer.resources.timeout": 90}
    )
    world.edit("functions/indexer.yaml", "1.0.0", "2.0.0")
    world.commit()
    world.apply("--target function/indexer")
    assert world.dectl("import pipeline/thumbnails").code == 0
    assert world.git("diff", "--numstat") == "1\t1\tpipelines/thumbnails.yaml\n"
    assert "timeout: 90" in world.read("pipelines/thumbnails.yaml")


def test_a_draft_is_listed_and_left_out_unless_named(applied):
    create_foreign_pipeline(applied, deploy=False)
    for arguments in ("--all", "pipeline/*"):
        assert "pipeline/search: skipped (a Draft" in run_import(applied, arguments).stdout
    applied.assert_converged()
    run_import(applied, "pipeline/search")
    assert "name: search" in applied.read("pipelines/search.yaml")


UNREACHABLE = {"artifact_source": "far/away", "image_tag": "1", "skip_image_validation": True}


def test_an_image_that_the_cluster_cannot_reach_can_be_written_back(applied):
    applied.holds(images={"far/away:1": "missing", "far/away:2": "missing"})
    registry = {"container_registry_vrn": "vast:dataengine:container-registries:sim"}
    applied.ui.create("function/far", UNREACHABLE | registry | {"architecture": "arm"})
    run_import(applied, "function/far")
    applied.apply("--adopt")
    applied.edit("functions/far.yaml", "arm", "x86")
    applied.apply()
    applied.assert_converged()
    applied.edit("functions/far.yaml", "'1'", "'2'")
    applied.apply(code=3)


def test_a_lost_file_gets_back_what_the_cluster_never_shows(world):
    world.holds(images={"far/away:1": "missing", "far/away:2": "missing"})
    world.write("functions/far.yaml", {"name": "far", "container_registry": "sim"} | UNREACHABLE)
    world.commit()
    world.establish()
    world.remove("functions/far.yaml")
    world.commit()
    run_import(world, "function/far")
    world.edit("functions/far.yaml", "'1'", "'2'")
    world.apply()


@pytest.mark.parametrize("lost", [False, True])
def test_a_pipeline_of_ours_does_not_bring_what_it_only_borrows(applied, lost):
    applied.ui.edit("function/indexer", keep_tags=False)
    applied.remove("functions/indexer.yaml")
    applied.commit()
    applied.apply()
    if lost:
        applied.remove(FILE)
        applied.commit()
    run_import(applied)
    applied.assert_converged()
