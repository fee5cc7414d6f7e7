"""`moved`: the old object goes once the new one is Ready, and never sooner."""

import pytest
import yaml
from support.faults import KILLED, Fault, FaultyWrite, once
from support.fleet import declare_fleet, declare_pipeline, release
from support.tenant import blocks, set_environment
from support.ways_out import paste_entry, way_out
from support.world import World

from dectl.apply.lease import LEASE_SECONDS

OLD, NEW = "pipeline/scans-01", "pipeline/invoices"


@pytest.fixture
def world():
    with World(example=None) as world:
        declare_fleet(world, 1)
        world.establish()
        yield world


def say(world, **settings):
    with world.document("dectl.yaml") as project:
        project |= settings


def entries(*moves):
    return [{"from": old, "to": new} for old, new in moves]


def rename_pipeline(world, *, with_entry=True):
    world.remove("pipelines/scans-01.yaml")
    declare_pipeline(world, "invoices")
    if with_entry:
        say(world, moved=entries((OLD, NEW)))


def rename_everything(world):
    rename_pipeline(world)
    world.edit("functions/ocr.yaml", "name: ocr", "name: reader")
    world.edit("triggers/new-scan.yaml", "name: new-scan", "name: upload")
    world.edit("pipelines/invoices.yaml", "functions:ocr", "functions:reader")
    world.edit("pipelines/invoices.yaml", "triggers:new-scan", "triggers:upload")
    inputs = ("function/ocr", "function/reader"), ("trigger/new-scan", "trigger/upload")
    say(world, moved=entries((OLD, NEW), *inputs))


def names(world, collection="pipelines"):
    world.settle()
    return sorted(row["name"] for row in world.ui.rows(collection))


def findings(run):
    return {each["code"]: each for each in run.json["diagnostics"]}


def test_each_old_object_goes_after_the_new_pipeline_is_ready(world):
    rename_everything(world)
    plan = world.plan("--out ../saved.plan")
    deletes = [each for each in plan.json["changes"] if each["action"] == "delete"]
    assert [(each["address"], each["moved_to"], each["reason_code"]) for each in deletes] == [
        (OLD, NEW, "moved"),
        ("function/ocr", "function/reader", "moved"),
        ("trigger/new-scan", "trigger/upload", "moved"),
    ]
    assert f"- {OLD}: delete, moved to {NEW}" in world.dectl("plan -o markdown").stdout
    assert f"{OLD}: goes once {NEW} is Ready" in world.dectl("drift").stdout

    seen = []
    deleting = once(lambda r: r.method == "DELETE", lambda: seen.append(world.ui.read(NEW)))
    with world.wrapped(deleting):
        world.apply("../saved.plan")
    assert seen[0]["status"] == "Ready"
    left = [names(world, each) for each in ("pipelines", "functions", "triggers")]
    assert left == [["invoices"], ["reader"], ["upload"]]
    assert world.plan().json["changes"] == []
    assert findings(world.plan()).keys() == {"link-without-retries"}


def test_the_entry_of_the_block_makes_a_bare_rename_a_move():
    with World(example=None) as world:
        declare_fleet(world, 1)
        set_environment(world, name_prefix="dev-")
        world.apply()
        rename_pipeline(world, with_entry=False)
        assert blocks(world, "--prune") == {}
        paste_entry(world, way_out(world, "pipeline/dev-invoices", "twin"), "moved")
        run = world.plan()
        assert run.actions == {"pipeline/dev-invoices": "create", "pipeline/dev-scans-01": "delete"}
        assert blocks(world) == {}


@pytest.mark.parametrize(
    ("fate", "rollout"), [("crashes", {}), ("fails", {"verify": {"for": "5s"}})]
)
def test_the_old_pipeline_stays_while_the_new_one_is_not_sound(world, fate, rollout):
    world.holds(images={"acme/ocr:bad": fate}, traffic={"*": 2})
    rename_pipeline(world)
    say(world, rollout=rollout)
    release(world, "bad")
    for _ in range(2):
        world.apply(code=3)
        assert world.simulator.running("scans-01") == {"ocr": "acme/ocr:1.0"}


def test_the_old_pipeline_stays_if_the_new_one_is_lost_at_the_last_moment(world):
    rename_pipeline(world, with_entry=False)
    world.apply("--allow twin")
    say(world, moved=entries((OLD, NEW)))
    old = world.ui.read(OLD)["guid"]
    with world.wrapped(once(lambda r: r.path.endswith(old), lambda: world.ui.delete(NEW))):
        run = world.apply(code=3)
    assert f"kept, because {NEW} is no longer Ready" in run.output
    assert world.simulator.running("scans-01")


@pytest.mark.parametrize("guard", ["protected", "drift"])
def test_a_move_that_cannot_end_does_not_begin(world, guard):
    if guard == "drift":
        world.ui.edit(OLD, {"description": "hotfix"})
    else:
        say(world, protect=[OLD])
    rename_pipeline(world)
    assert blocks(world) == {OLD: guard}
    assert world.apply(code=3).wrote == []


def test_a_protected_pipeline_is_renamed_by_following_the_way_out(world):
    say(world, protect=[OLD])
    world.apply()
    world.commit()
    rename_pipeline(world)
    text = way_out(world, OLD, "protected")
    assert "Take it out of `protect`" in text
    assert "undo the rename, apply, and then rename it" in text
    world.git("stash", "--include-untracked")
    say(world, protect=[])
    world.apply()
    rename_pipeline(world)
    world.apply()
    world.assert_converged()


def test_a_block_elsewhere_does_not_leave_both_running(world):
    declare_pipeline(world, "theirs")
    world.ui.create("pipeline/theirs", yaml.safe_load(world.read("pipelines/theirs.yaml")))
    rename_everything(world)
    world.edit("pipelines/theirs.yaml", "functions:ocr", "functions:reader")
    world.edit("pipelines/theirs.yaml", "triggers:new-scan", "triggers:upload")
    in_use = dict.fromkeys(["function/ocr", "trigger/new-scan"], "in-use")
    assert blocks(world) == {"pipeline/theirs": "unowned", **in_use}
    world.apply(code=3)
    assert names(world) == ["invoices", "theirs"]


def test_an_old_name_that_is_not_ours_is_left(world):
    world.ui.edit(OLD, keep_tags=False)
    rename_pipeline(world)
    run = world.plan()
    assert run.actions == {NEW: "create"}
    assert findings(run)["move-not-owned"]["file"] == "dectl.yaml"


def test_selection_keeps_the_halves_together_and_a_chain_is_one_move(world):
    rename_pipeline(world)
    say(world, moved=entries(("pipeline/between", NEW), (OLD, "pipeline/between")))
    both = {NEW: "create", OLD: "delete"}
    for options, actions in {
        f"--target {NEW}": both,
        f"--target {OLD}": both,
        f"--exclude {NEW} --prune": {},
        f"--exclude {OLD}": {NEW: "create"},
    }.items():
        assert world.plan(options).actions == actions, options


def test_a_chain_that_ends_in_a_removal_removes_what_is_behind(world):
    world.remove("pipelines/scans-01.yaml")
    say(world, moved=entries((OLD, NEW)), removed=[NEW])
    assert world.plan().actions == {OLD: "delete"}


def test_prune_spares_what_missed_its_move_to_a_kept_name(world):
    world.remove("pipelines/scans-01.yaml")
    say(world, moved=entries((OLD, NEW)), removed=[{"object": NEW, "keep": True}])
    run = world.plan("--prune")
    assert run.actions == {}
    assert f"missed its move to {NEW}" in findings(run)["undeclared"]["hint"]


def test_the_old_half_of_a_move_can_be_kept(world):
    rename_everything(world)
    say(world, removed=[{"object": "function/ocr", "keep": True}])
    assert world.plan().actions["function/ocr"] == "forget"


def test_a_removal_of_what_nobody_owns_says_that_it_stays(world):
    world.ui.edit(OLD, keep_tags=False)
    world.remove("pipelines/scans-01.yaml")
    say(world, removed=[OLD])
    assert findings(world.plan())["removal-not-owned"]["file"] == "dectl.yaml"


def test_the_block_prints_only_the_entry_that_is_missing(world):
    rename_pipeline(world, with_entry=False)
    say(world, moved=entries(("function/first", "function/ocr")))
    assert f"`moved: [{{from: {OLD}, to: {NEW}}}]`" in way_out(world, NEW, "twin")


def test_a_function_and_its_registry_move_under_a_running_pipeline(world):
    place = {
        "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
        "namespace": "dev",
    }
    registry = {"url": "hub.example.com", "primary_kubernetes_cluster": place}
    world.write("registries/hub.yaml", {"name": "hub", **registry})
    world.edit("functions/ocr.yaml", "registry: sim", "registry: hub")
    world.apply()
    world.write("registries/hub.yaml", {"name": "harbour", **registry})
    world.edit("functions/ocr.yaml", "registry: hub", "registry: harbour")
    world.edit("functions/ocr.yaml", "name: ocr", "name: reader")
    world.edit("pipelines/scans-01.yaml", "functions:ocr", "functions:reader")
    moves = ("registry/hub", "registry/harbour"), ("function/ocr", "function/reader")
    say(world, moved=entries(*moves))
    world.apply()
    assert names(world, "functions") == ["reader"]
    assert {"hub", "harbour"} & set(names(world, "container-registries")) == {"harbour"}
    assert world.simulator.running("scans-01") == {"ocr": "acme/ocr:1.0"}


WRITES = 9
"""Lease, function, trigger, save, deploy, three deletes, release."""


@pytest.mark.parametrize("number", range(1, WRITES + 1))
def test_a_kill_at_any_write_never_leaves_neither_running(world, number):
    rename_everything(world)
    with world.wrapped(FaultyWrite(Fault.KILL, number)):
        killed = world.apply("--parallelism 1", code=KILLED)
    assert world.simulator.running("scans-01") or world.simulator.running("invoices")
    world.clock.sleep(LEASE_SECONDS)
    assert world.simulator.running("scans-01") or world.simulator.running("invoices")
    rerun = world.apply()
    assert len(killed.writes + rerun.writes) == WRITES - 2
    assert world.simulator.running("invoices") == {"ocr": "acme/ocr:1.0"}
    assert world.ui.read(OLD) is None
    assert (names(world, "functions"), names(world, "triggers")) == (["reader"], ["upload"])


def rename_function(world):
    world.edit("functions/ocr.yaml", "name: ocr", "name: reader")
    world.edit("pipelines/scans-01.yaml", "functions:ocr", "functions:reader")
    say(world, moved=entries(("function/ocr", "function/reader")))


@pytest.mark.parametrize(
    "command",
    [f"apply --exclude {OLD}", "apply --target function/ocr", "destroy --target function/ocr"],
)
def test_a_function_stays_while_it_serves_a_pipeline_whose_rollout_failed(world, command):
    world.holds(images={"acme/ocr:bad": "crashes"})
    release(world, "bad")
    rename_function(world)
    world.apply(code=3)
    run = world.dectl(f"{command} --yes")
    assert (run.code, f"used by {OLD}" in run.output) == (3, True)
    assert world.simulator.running("scans-01") == {"ocr": "acme/ocr:1.0"}
    world.edit("functions/ocr.yaml", "bad", "good")
    world.apply()
    assert names(world, "functions") == ["reader"]


def test_an_adoption_and_a_later_rename_are_met_in_one_apply(world):
    world.dectl(f"forget --yes {OLD}")
    rename_pipeline(world)
    say(world, adopt=[OLD])
    assert "move-not-owned" not in findings(world.plan())
    assert OLD in world.dectl("drift").output
    world.apply()
    assert names(world) == ["invoices"]


def test_an_adopted_old_name_that_differs_holds_up_its_move(world):
    world.ui.edit(OLD, {"description": "only here"}, keep_tags=False)
    rename_pipeline(world)
    say(world, adopt=[OLD])
    assert blocks(world) == {OLD: "drift"}
    assert world.apply(code=3).wrote == []
    world.apply("--overwrite-drift")
    assert names(world) == ["invoices"]


def test_an_edit_to_what_is_moved_gets_advice_that_works(world):
    world.ui.edit(OLD, {"description": "hotfix"})
    rename_pipeline(world)
    assert "dectl import" not in world.dectl("plan").output + world.dectl("drift").output
    run = world.dectl(f"import {OLD}")
    assert (run.code, f"moved to {NEW}" in run.output) == (3, True)
    assert world.dectl("import --all").code == 0
    world.apply(f"--overwrite-drift --target {OLD}")
    assert names(world) == ["invoices"]


@pytest.mark.parametrize("how", ["move", "move both", "replace"])
def test_a_pin_never_changes_its_image_with_a_new_function(world, how):
    declare_pipeline(world, "scans-01", revision=1)
    release(world, "2.0")
    world.apply()
    options = "--replace function/ocr" if how == "replace" else ""
    if not options:
        rename_function(world)
    if how == "move both":
        world.edit("pipelines/scans-01.yaml", "name: scans-01", "name: invoices")
        say(world, moved=entries(("function/ocr", "function/reader"), (OLD, NEW)))
    assert "renumbered-pin" in findings(world.plan(options, code=1))
    world.edit("pipelines/scans-01.yaml", "revision: 1", "image_tag: '1.0'")
    world.apply(options)
    [name] = names(world)
    assert world.simulator.running(name) == {"ocr": "acme/ocr:1.0"}


def test_a_bare_rename_is_seen_when_the_inputs_are_renamed_too(world):
    rename_everything(world)
    say(world, moved=[])
    assert blocks(world) == {NEW: "twin"}


@pytest.mark.parametrize("how", ["move", "replace"])
def test_a_default_revision_never_changes_its_image_with_a_new_function(world, how):
    release(world, "2.0")
    world.apply()
    world.edit("functions/ocr.yaml", "name: ocr", "name: ocr\ndefault_revision_number: 1")
    world.apply()
    options = "--replace function/ocr" if how == "replace" else ""
    if not options:
        rename_function(world)
    assert findings(world.plan(options, code=1))["renumbered-pin"]["file"] == "functions/ocr.yaml"
    world.edit("functions/ocr.yaml", "default_revision_number: 1", "")
    declare_pipeline(world, "scans-01", image_tag="1.0")
    if not options:
        world.edit("pipelines/scans-01.yaml", "functions:ocr", "functions:reader")
    world.apply(options)
    assert world.simulator.running("scans-01") == {"ocr": "acme/ocr:1.0"}


@pytest.mark.parametrize("change", ["the deployment's name", "the image's source"])
def test_a_renumbered_pin_is_seen_whatever_else_changes(world, change):
    declare_pipeline(world, "scans-01", revision=1)
    rename_function(world)
    if change == "the image's source":
        world.edit("functions/ocr.yaml", "acme/ocr", "acme/other")
    else:
        world.edit("functions/ocr.yaml", "1.0", "2.0")
        with world.document("pipelines/scans-01.yaml") as pipeline:
            pipeline["manifest"]["function_deployments"][0]["name"] = "reader"
            pipeline["manifest"]["links"][0]["destination"] = ["reader"]
    assert "renumbered-pin" in findings(world.plan(code=1))


def test_a_wrong_former_owner_holds_up_the_move(world):
    former = f"{yaml.safe_load(world.read('dectl.yaml'))['project']}/local"
    rename_pipeline(world)
    world.remove("functions")
    world.remove("triggers")
    say(world, project="taker", adopt=[{"object": OLD, "from": f"{former}x"}])
    assert blocks(world) == {OLD: "other-owner"}
    assert world.apply("--overwrite-drift", code=3).wrote == []
    say(world, adopt=[{"object": OLD, "from": former}])
    assert blocks(world) == {}
    world.apply()
    assert names(world) == ["invoices"]


def test_a_handover_that_finds_nothing_and_no_twin_creates_the_pipeline(world):
    declare_pipeline(world, "invoices")
    say(world, adopt=[{"object": NEW, "from": "giver/local"}])
    assert (world.plan().actions, blocks(world)) == ({NEW: "create"}, {})
    world.apply()
    world.assert_converged()


def test_a_rename_and_a_handover_met_together_keep_the_prefix(world):
    world.edit("functions/ocr.yaml", "name: ocr", "name: reader")
    world.apply("--target function/reader")
    world.edit("functions/ocr.yaml", "name: reader", "name: ocr")
    set_environment(world, name_prefix="stg-")
    world.edit("triggers/new-scan.yaml", "bucket: scans", "bucket: stg-scans")
    world.apply()
    rename_function(world)
    world.remove("functions")
    say(world, removed=[{"object": "function/reader", "keep": True}])
    assert "lost-prefix" in findings(world.plan(code=1))
