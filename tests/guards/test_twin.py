"""No apply leaves two pipelines that handle every event."""

import re

import pytest
import yaml
from support.fleet import declare_fleet, declare_pipeline, release
from support.tenant import blocks, set_environment
from support.ways_out import paste_command, paste_entry, way_out

OLD, NEW = "pipeline/scans-01", "pipeline/invoices"


@pytest.fixture
def world(world):
    declare_fleet(world, 1)
    world.commit()
    world.establish()
    return world


def pipelines(world):
    world.settle()
    return [row["name"] for row in world.ui.rows("pipelines") if "dectl-" not in row["name"]]


def rename(world):
    world.remove("pipelines")
    declare_pipeline(world, "invoices")


@pytest.mark.parametrize("entry", ["moved", "removed"])
def test_a_bare_rename(world, entry):
    rename(world)
    assert world.apply(code=3).wrote == []
    paste_entry(world, way_out(world, NEW, "twin"), entry)
    world.apply()
    assert pipelines(world) == ["invoices"]


def test_a_rename_that_is_pruned_passes_unless_the_old_one_is_protected(world):
    rename(world)
    assert blocks(world, "--prune") == {}
    set_environment(world, protect=[OLD])
    assert blocks(world, "--prune") == {OLD: "protected", NEW: "twin"}


def test_a_reverted_rename(world):
    rename(world)
    paste_entry(world, way_out(world, NEW, "twin"), "moved")
    world.commit()
    world.apply()
    world.git("revert", "--no-edit", "HEAD")
    world.settle()
    paste_entry(world, way_out(world, OLD, "twin"), "moved")
    world.apply()
    assert pipelines(world) == ["scans-01"]


def test_a_new_name_prefix(world):
    set_environment(world, name_prefix="eu-")
    paste_command(world, way_out(world, "pipeline/eu-scans-01", "twin"), "destroy")
    world.apply()
    assert pipelines(world) == ["eu-scans-01"]


@pytest.mark.parametrize("prefix", ["", "eu-"])
def test_moving_a_pipeline_that_is_not_owned(world, prefix):
    assert world.dectl("forget '*' --yes").code == 0
    rename(world)
    set_environment(world, name_prefix=prefix, moved=[{"from": OLD, "to": NEW}])
    if prefix:
        set_environment(world, adopt=[OLD])
    text = way_out(world, f"pipeline/{prefix}invoices", "twin", "--adopt")
    if prefix:
        world.ui.delete(OLD)
    else:
        paste_entry(world, text, "adopt")
    world.apply("--adopt")
    assert pipelines(world) == [f"{prefix}invoices"]


def test_a_handover_that_comes_before_the_old_owner_has_renamed(world):
    rename(world)
    with world.document("dectl.yaml") as project:
        project["project"] = "billing"
        project["adopt"] = [{"object": NEW, "from": "fleet/local"}]
    world.remove("functions")
    world.remove("triggers")
    text = way_out(world, NEW, "twin")
    for key in ("moved", "adopt"):
        paste_entry(world, text, key)
    world.apply("--overwrite-drift")
    assert pipelines(world) == ["invoices"]


def test_another_project_may_do_the_same_with_the_same_events(world):
    with world.document("dectl.yaml") as project:
        project["project"] = "audit"
    set_environment(world, name_prefix="audit-")
    world.apply()
    assert world.dectl("drift").code == 0


def test_other_work_may_stand_beside_a_pipeline_that_is_no_longer_declared(world):
    rename(world)
    world.edit("pipelines/invoices.yaml", "triggers:new-scan", "triggers:daily")
    world.write("triggers/daily.yaml", {"name": "daily", "cron_schedule": "0 3 * * *"})
    world.apply()


@pytest.mark.parametrize("make_twin", [rename, lambda w: set_environment(w, name_prefix="eu-")])
def test_twins_that_already_run_are_drift_until_they_are_allowed(world, make_twin):
    make_twin(world)
    world.apply("--allow twin")
    run = world.dectl("drift -o json")
    assert (run.code, [(f["address"], f["kind"]) for f in run.json["findings"]]) == (
        2,
        [(OLD, "twin")],
    )
    set_environment(world, allow=["twin"])
    assert world.dectl("drift").code == 0


def test_only_the_four_guards_can_be_allowed(world):
    assert "is not one of" in world.dectl("plan --allow drift").output
    set_environment(world, allow=["twins"])
    run = world.dectl("validate")
    assert (run.code, '"twin"' in run.output) == (1, True)


def test_a_variable_that_only_looks_like_the_prefix_makes_no_preview(world):
    world.edit("functions/ocr.yaml", "'1.0'", "'{{ tag }}.0'")
    set_environment(world, name_prefix="team1-")
    assert blocks(world, "--var tag=1") == {"pipeline/team1-scans-01": "twin"}


@pytest.mark.parametrize(
    ("prefix", "value"), [("{{ pr | lower }}-", "FIX"), ("pr-{{ pr + 100 }}-", "7")]
)
def test_a_variable_that_is_changed_on_its_way_into_the_prefix_makes_a_preview(
    world, prefix, value
):
    with world.document("dectl.yaml") as project:
        project["environments"]["preview"] = {"extends": "local", "name_prefix": prefix}
    world.edit("triggers/new-scan.yaml", "bucket: scans", "bucket: scans-{{ environment }}")
    for each in (value, value * 2):
        world.apply(f"-e preview --var pr={each}")


@pytest.fixture
def beside_the_old_one(world):
    """The old pipeline is not declared any more, and the new one has other events."""
    rename(world)
    world.edit("pipelines/invoices.yaml", "triggers:new-scan", "triggers:new-bill")
    trigger = {"type": "Element", "source_bucket": "bills", "events": ["ObjectCreated:*"]}
    world.write("triggers/new-bill.yaml", {"name": "new-bill", **trigger})
    world.apply()
    return world


@pytest.mark.parametrize("entry", ["moved", "removed"])
def test_an_update_that_makes_a_twin(beside_the_old_one, entry):
    world = beside_the_old_one
    declare_pipeline(world, "invoices")
    assert world.apply(code=3).wrote == []
    paste_entry(world, way_out(world, NEW, "twin"), entry)
    world.apply()
    assert pipelines(world) == ["invoices"]


def test_an_update_of_a_trigger_that_makes_a_twin(beside_the_old_one):
    world = beside_the_old_one
    world.edit("triggers/new-bill.yaml", "bills", "scans")
    assert world.apply(code=3).wrote == []
    paste_entry(world, way_out(world, "trigger/new-bill", "twin"), "removed")
    world.apply()
    assert pipelines(world) == ["invoices"]


def test_a_new_image_that_makes_a_twin_stays_blocked_once_its_function_has_it(world):
    rename(world)
    world.edit("pipelines/invoices.yaml", "functions:ocr", "functions:reader")
    image = {"container_registry": "sim", "artifact_source": "acme/reader", "image_tag": "1.0"}
    world.write("functions/reader.yaml", {"name": "reader", **image})
    world.apply()
    world.edit("functions/reader.yaml", "acme/reader", "acme/ocr")
    world.apply(code=3)
    assert blocks(world) == {NEW: "twin"}


def test_twins_that_already_run_block_no_release(world):
    rename(world)
    world.apply("--allow twin")
    release(world, "2.0")
    with world.document("triggers/new-scan.yaml") as trigger:
        trigger["name_suffix"] = ".pdf"
    world.apply()


def test_a_renamed_environment(world):
    with world.document("dectl.yaml") as project:
        settings = project["environments"].pop("local") | {"name_prefix": "eu-"}
        project.update(default_environment="eu", environments={"eu": settings})
    text = way_out(world, "pipeline/eu-scans-01", "twin")
    assert "local: {extends: eu}" in way_out(world, "trigger/eu-new-scan", "shared-events")
    with world.document("dectl.yaml") as project:
        project["environments"] |= yaml.safe_load(re.search(r"`(local: .*?)`", text)[1])
    paste_command(world, text, "destroy")
    with world.document("dectl.yaml") as project:
        del project["environments"]["local"]
    world.apply()
    assert pipelines(world) == ["eu-scans-01"]


def test_an_environment_that_is_renamed_together_with_its_pipeline(world):
    rename(world)
    with world.document("dectl.yaml") as project:
        settings = project["environments"].pop("local")
        project.update(default_environment="eu", environments={"eu": settings})
    text = way_out(world, NEW, "twin", "--adopt-from fleet/local")
    for key in ("moved", "adopt"):
        paste_entry(world, text, key)
    world.apply("--adopt-from fleet/local")
    assert pipelines(world) == ["invoices"]
