"""What the first release stored opens whole, and what it printed keeps its keys."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from support.clock import START
from support.world import World

DATA = Path(__file__).with_name("v1")
OUTPUT = dict(map(json.loads, (DATA / "output.jsonl").read_text().splitlines()))
RECORDED = OUTPUT["logs thumbnails"]["logs"][-1]["time"]
READ_BACK = [command for command in OUTPUT if command.startswith(("logs", "traces", "sim"))]


@contextmanager
def upgraded(name):
    """A project and its embedded simulator, as the first release left them minutes ago."""
    with World(None) as world:
        world.backends = {}
        world.clock.sleep(RECORDED - START + 300)
        world.git("clone", "--quiet", "--branch=main", str(DATA / f"{name}.bundle"), ".")
        (world.root / ".dectl").mkdir()
        shutil.copy(DATA / f"{name}.db", world.root / ".dectl/local.db")
        yield world


def keys(value, path=""):
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{path}[]")}
    parts = value.items() if isinstance(value, dict) else ()
    return {path} | {key for name, part in parts for key in keys(part, f"{path}.{name}")}


def as_far_as(old, new):
    """`new` without the keys that were added since."""
    if isinstance(old, dict):
        return {key: as_far_as(old[key], new[key]) for key in old}
    if isinstance(old, list) and len(old) == len(new):
        return list(map(as_far_as, old, new))
    return new


@pytest.mark.parametrize("name", ["every-field", "media-platform", "thumbnails"])
def test_an_unchanged_project_plans_empty_and_has_no_drift(name):
    with upgraded(name) as world:
        assert world.plan("--detailed-exitcode").json["changes"] == []
        assert world.apply("-o json").json["results"] == []
        assert world.dectl("drift").code == 0


def test_an_empty_plan_file_applies():
    with upgraded("media-platform") as world:
        run = world.dectl(["apply", str(DATA / "empty.plan"), "-o", "json"])
        assert (run.code, run.json["results"]) == (0, [])


def test_a_plan_file_applies_what_it_planned():
    with upgraded("media-platform") as world:
        run = world.dectl(["apply", str(DATA / "release.plan"), "-o", "json"])
        assert run.code == 0, run.output
        assert run.actions["function/cataloguer"] == "update"
        assert world.plan("--var cataloguer_tag=2.0.0").json["changes"] == []


def test_the_previous_commit_is_still_known():
    with upgraded("media-platform") as world:
        run = world.dectl("rollback pipeline/ingest-news --yes")
        assert run.code == 0, run.output
        assert "1.0.0" in run.output


def test_a_hold_lasts_until_git_agrees():
    with upgraded("held") as world:
        blocked = {c["address"]: c["blocked_by"] for c in world.plan().json["changes"]}
        assert blocked["pipeline/ingest-news"] == "hold"
        world.apply(code=3)
        world.git("revert", "--no-edit", "HEAD")
        world.apply()
        assert world.plan().json["changes"] == []


@pytest.mark.parametrize("command", READ_BACK)
def test_stored_telemetry_reads_as_it_did(command):
    with upgraded("thumbnails") as world:
        printed = world.dectl(f"{command} -o json").json
        assert as_far_as(OUTPUT[command], printed) == OUTPUT[command]


def test_json_keeps_every_key():
    with upgraded("thumbnails") as world:
        world.edit("functions/indexer.yaml", "1.0.0", "1.1.0")
        for command, old in OUTPUT.items():
            printed = world.dectl(f"{command} -o json").json
            assert keys(old) - keys(printed) == set(), command
            assert printed["format_version"] == 1


def test_its_dead_letters_are_listed():
    with upgraded("thumbnails") as world:
        (old,) = OUTPUT["sim dead-letters"]["dead_letters"]
        (group,) = world.dectl("dead-letters -o json").json["groups"]
        assert (group["pipeline"], group["deployment"]) == (old["pipeline"], old["deployment"])
        assert (group["error"], group["first"]) == (old["error"], "2026-12-26T21:30:00Z")
