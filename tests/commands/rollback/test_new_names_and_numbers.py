"""Rolling back to a commit from before a rename, a `--replace`, or a submodule's update."""

import re

import pytest
from support.advice import paste
from support.fleet import declare_fleet, declare_pipeline, release, running
from support.folder import Folder
from support.ways_out import paste_command
from support.world import World

OLD, NEW = "pipeline/scans-01", "pipeline/invoices"


@pytest.fixture
def world():
    with World(example=None) as world:
        world.write(".gitignore", ".dectl/\n")
        world.holds(clusters={"sim": ["dev", "other"]})
        declare_fleet(world, 1)
        yield world


def ship(world, options=""):
    sha = world.commit()
    world.apply(options)
    return sha


def roll_back(world, arguments, code=0):
    run = world.dectl(f"rollback --yes {arguments}")
    assert run.code == code, run.output
    return run


def names(world, collection):
    world.settle()
    return [row["name"] for row in world.ui.rows(collection) if "dectl-" not in row["name"]]


def rename_everything_and_release(world):
    world.remove("pipelines/scans-01.yaml")
    declare_pipeline(world, "invoices", resources={"timeout": 7})
    release(world, "2.0")
    world.edit("functions/ocr.yaml", "name: ocr", "name: reader")
    world.edit("triggers/new-scan.yaml", "name: new-scan", "name: upload")
    world.edit("pipelines/invoices.yaml", "functions:ocr", "functions:reader")
    world.edit("pipelines/invoices.yaml", "triggers:new-scan", "triggers:upload")
    moves = (OLD, NEW), ("function/ocr", "function/reader"), ("trigger/new-scan", "trigger/upload")
    with world.document("dectl.yaml") as project:
        project["moved"] = [{"from": old, "to": new} for old, new in moves]


@pytest.mark.parametrize("address", ["", OLD, NEW, "'pipeline/scans-*'"])
def test_the_old_content_runs_under_todays_name_and_the_edit_keeps_it_so(world, address):
    before = ship(world)
    rename_everything_and_release(world)
    ship(world)
    edit = roll_back(world, f"{address} --to {before} -o json").json["take_back"]
    for _ in ("rolled back", "taken back in Git"):
        assert running(world) == {"invoices": "1.0"}
        everything = [names(world, each) for each in ("pipelines", "functions", "triggers")]
        assert everything == [["invoices"], ["reader"], ["upload"]]
        paste(world, edit)
        ship(world)
    assert "timeout" not in world.read("pipelines/invoices.yaml")
    world.assert_converged()


def test_without_to_the_hint_names_the_commit_before_the_rename(world):
    before = ship(world)
    rename_everything_and_release(world)
    world.commit()
    world.write("README.md", "A later commit.")
    ship(world)
    refused = roll_back(world, NEW, code=1).stderr
    assert f"--to {before[:12]}" in refused
    paste_command(world, refused, "rollback")
    assert running(world) == {"invoices": "1.0"}


def test_a_rename_that_is_not_applied_yet_renames_nothing(world):
    before = ship(world)
    release(world, "1.5")
    ship(world)
    rename_everything_and_release(world)
    world.commit()
    edit = roll_back(world, f"--to {before} -o json").json["take_back"]
    assert names(world, "pipelines") == ["scans-01"]
    paste(world, edit)
    ship(world)
    assert (names(world, "pipelines"), running(world)) == (["invoices"], {"invoices": "1.0"})


def test_a_revision_number_from_before_a_replacement_is_refused(world):
    declare_pipeline(world, "scans-01", revision=1)
    before = ship(world)
    declare_pipeline(world, "scans-01")
    release(world, "2.0")
    ship(world, "--replace function/ocr")
    for address in ("", OLD):
        run = roll_back(world, f"{address} --to {before}", code=1)
        assert ("is acme/ocr:2.0 now" in run.stderr, run.writes) == (True, [])
    paste(world, re.search("`(.+?)`", run.stderr)[1])
    world.edit("pipelines/scans-01.yaml", "revision: 1", "image_tag: '1.0'")
    ship(world)
    assert running(world) == {"scans-01": "1.0"}


def test_a_pin_that_was_behind_on_purpose_is_believed(world):
    ship(world)
    release(world, "2.0")
    declare_pipeline(world, "scans-01", revision=1)
    before = ship(world)
    declare_pipeline(world, "scans-01")
    ship(world)
    roll_back(world, f"--to {before}")
    assert running(world) == {"scans-01": "1.0"}


def test_the_way_back_to_another_namespace_works_as_pasted(world):
    before = ship(world)
    world.edit("pipelines/scans-01.yaml", "namespace: dev", "namespace: other")
    ship(world, f"--replace {OLD}")
    edit, apply = re.findall("`(dectl .+?)`", roll_back(world, f"--to {before}", code=3).stdout)[:2]
    paste(world, edit)
    world.commit()
    paste(world, apply)
    assert world.ui.read(OLD)["namespace"] == "dev"


def test_the_edit_restores_a_file_in_a_submodule(world):
    library = Folder(world.scratch / "library")
    library.write("ocr.yaml", world.read("functions/ocr.yaml"))
    library.commit()
    world.remove("functions")
    world.commit()
    world.git(
        "-c", "protocol.file.allow=always", "submodule", "add", str(library.root), "functions"
    )
    before = ship(world)
    release(world, "2.0")
    world.git("-C", "functions", "commit", "-am", "Release")
    declare_pipeline(world, "scans-01", resources={"timeout": 7})
    ship(world)
    paste(world, roll_back(world, f"--to {before} -o json").json["take_back"])
    world.apply()
    assert running(world) == {"scans-01": "1.0"}
    assert "timeout" not in world.read("pipelines/scans-01.yaml")
