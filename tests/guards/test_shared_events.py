"""A preview does not get production's events."""

import pytest
from support.fleet import declare_fleet, declare_pipeline, release
from support.tenant import blocks, set_environment

PREVIEW, TRIGGER = "-e preview --var pr=1", "trigger/pr-1-new-scan"


@pytest.fixture
def world(world):
    declare_fleet(world, 1, vars={"bucket": "scans", "folder": "in/"})
    with world.document("triggers/new-scan.yaml") as trigger:
        trigger.update(source_bucket="{{ bucket }}", name_prefix="{{ folder }}")
    with world.document("dectl.yaml") as project:
        project["environments"]["preview"] = {"extends": "local", "name_prefix": "pr-{{ pr }}-"}
    world.establish()
    return world


@pytest.mark.parametrize("folder", ["in/", "in/previews/", "i"])
def test_a_preview_that_extends_production_is_blocked(world, folder):
    options = f"{PREVIEW} --var folder={folder}"
    assert blocks(world, options) == {TRIGGER: "shared-events"}
    assert not any("pipeline" in write for write in world.apply(options, code=3).wrote)


@pytest.mark.parametrize("own", ["bucket=previews", "folder=previews/"])
def test_previews_may_share_a_bucket_or_a_prefix_of_their_own(world, own):
    for number in (1, 2):
        world.apply(f"-e preview --var pr={number} --var {own}")
    assert blocks(world, PREVIEW) == {TRIGGER: "shared-events"}


def test_events_that_are_shared_already_block_no_other_change(world):
    world.apply(f"{PREVIEW} --allow shared-events")
    with world.document("triggers/new-scan.yaml") as trigger:
        trigger["description"] = "A scan has arrived"
    world.apply(PREVIEW)
    world.apply()


def test_a_preview_that_comes_before_production_does_not_take_its_bucket(world):
    assert world.dectl("destroy --yes").code == 0
    world.settle()
    assert blocks(world, PREVIEW) == {TRIGGER: "shared-events"}
    world.apply(f"{PREVIEW} --var bucket=previews")
    world.apply()


def test_production_on_another_tenant_keeps_no_bucket_from_a_preview(world):
    assert world.dectl("destroy --yes").code == 0
    world.settle()
    with world.document("dectl.yaml") as project:
        project["environments"]["preview"]["url"] = "sim:.dectl/previews.db"
    world.apply(PREVIEW)


@pytest.fixture
def one_environment(world):
    """Production has no prefix, and `--var prefix=…` makes a preview of it."""
    with world.document("dectl.yaml") as project:
        del project["environments"]["preview"]
    set_environment(world, name_prefix="{{ prefix }}", vars={"prefix": ""})
    return world


def test_a_preview_in_the_environment_of_production(one_environment):
    world = one_environment
    assert blocks(world, "--var prefix=pr-1-") == {TRIGGER: "shared-events"}
    for number in (1, 2):
        world.apply(f"--var prefix=pr-{number}- --var bucket=previews")
    trigger = {"type": "Element", "source_bucket": "bills", "events": ["ObjectCreated:*"]}
    world.write("triggers/new-bill.yaml", {"name": "new-bill", **trigger})
    assert blocks(world, "--var prefix=pr-1- --var bucket=previews") == {
        "trigger/pr-1-new-bill": "shared-events"
    }


def test_a_preview_is_no_twin_of_production(one_environment):
    world = one_environment
    world.commit()
    world.apply("--var prefix=pr-1- --allow shared-events")
    declare_pipeline(world, "invoices")
    world.apply()
    assert world.dectl("drift").code == 0


def test_a_prefix_that_was_committed_is_no_preview(one_environment):
    world = one_environment
    assert world.dectl("destroy --yes").code == 0
    set_environment(world, vars={"prefix": "eu-"})
    world.commit()
    world.apply()
    set_environment(world, vars={"prefix": ""})
    assert blocks(world) == {"pipeline/scans-01": "twin"}


@pytest.fixture
def external(world):
    """No file declares the trigger that production's pipeline uses."""
    assert world.dectl("forget trigger/new-scan --yes").code == 0
    world.remove("triggers")
    world.apply()
    return world


@pytest.mark.parametrize(("options", "prefix"), [(PREVIEW, "pr-1-"), ("-e staging", "staging-")])
def test_a_trigger_that_is_not_declared(external, options, prefix):
    world = external
    with world.document("dectl.yaml") as project:
        project["environments"]["staging"] = {"extends": "local", "name_prefix": "staging-"}
    assert blocks(world, options) == {f"pipeline/{prefix}scans-01": "shared-events"}
    world.apply(f"{options} --allow shared-events")
    release(world, "2.0")
    world.apply(options)
    world.apply()


def test_a_trigger_that_is_not_declared_and_that_production_is_still_to_use(external):
    assert external.dectl("destroy --yes").code == 0
    external.settle()
    assert blocks(external, PREVIEW) == {"pipeline/pr-1-scans-01": "shared-events"}
    external.apply()


def test_a_copy_of_a_trigger_that_production_does_not_declare(external):
    trigger = {"type": "Element", "source_bucket": "scans", "events": ["ObjectCreated:*"]}
    external.write("triggers/new-scan.yaml", {"name": "new-scan", **trigger})
    set_environment(external, exclude=["triggers/"])
    with external.document("dectl.yaml") as project:
        project["environments"]["preview"]["exclude"] = []
    assert blocks(external, PREVIEW) == {TRIGGER: "shared-events"}


def test_another_project_may_use_a_trigger_that_is_not_declared(external):
    with external.document("dectl.yaml") as project:
        project["project"] = "audit"
    set_environment(external, name_prefix="audit-")
    external.apply()


def test_environments_may_share_a_schedule_that_is_not_declared(world):
    world.write("triggers/daily.yaml", {"name": "daily", "cron_schedule": "0 3 * * *"})
    world.edit("pipelines/scans-01.yaml", "triggers:new-scan", "triggers:daily")
    world.apply()
    assert world.dectl("forget trigger/daily --yes").code == 0
    world.remove("triggers")
    world.apply(PREVIEW)
