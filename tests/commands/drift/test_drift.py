"""`dectl drift`: what it blames on the cluster, and that the commands it prints work."""

import shlex

import pytest
from support.faults import KILLED, Killed, once

PIPELINE, FUNCTION, TRIGGER = "pipeline/thumbnails", "function/thumbnailer", "trigger/new-photo"
FILE = "pipelines/thumbnails.yaml"
DEPLOYMENT = "manifest.function_deployments.thumbnailer"
TIMEOUT, CONCURRENCY = (f"{DEPLOYMENT}.resources.{key}" for key in ("timeout", "max_concurrency"))


@pytest.fixture
def world(world):
    world.commit()
    world.establish()
    world.settle()
    return world


def drift(world, options=""):
    run = world.dectl(f"drift -o json {options}")
    assert run.code == (2 if run.json.get("findings") else 0), run.output
    assert not any(request.is_write for request in run.requests)
    return run.json


def kinds(world):
    return [(found["address"], found["kind"]) for found in drift(world)["findings"]]


def only_finding(world):
    [finding] = drift(world)["findings"]
    return finding


def values(finding):
    keys = ("old", "wanted", "live", "deployed", "state")
    return {field["path"]: tuple(field[key] for key in keys) for field in finding["fields"]}


def settle_with(world, command):
    run = world.dectl([*shlex.split(command)[1:], "--yes"])
    assert run.code == 0, run.output
    assert kinds(world) == []
    world.assert_converged()


def change_concurrency_in_git(world):
    world.edit(FILE, "max_concurrency: 5", "max_concurrency: 7")
    world.commit()


@pytest.mark.parametrize(("state", "running"), [("saved", 60), ("deployed", 90)])
def test_an_edit_is_saved_or_deployed(world, state, running):
    world.ui.edit(PIPELINE, {TIMEOUT: 90}, deploy=state == "deployed")
    finding = only_finding(world)
    assert (finding["kind"], finding["state"]) == ("edited", state)
    assert values(finding) == {TIMEOUT: (60, 60, 90, running, state)}
    flag = " --saved" if state == "saved" else ""
    assert finding["keep"] == f"dectl import {PIPELINE}{flag} -e local"
    settle_with(world, finding["discard"])


def test_a_deployed_edit_with_a_later_save(world):
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    world.ui.edit(PIPELINE, {TIMEOUT: 60, CONCURRENCY: 9}, deploy=False)
    finding = only_finding(world)
    assert values(finding) == {
        TIMEOUT: (60, 60, 60, 90, "deployed-and-saved-over"),
        CONCURRENCY: (5, 5, 9, 5, "saved"),
    }
    settle_with(world, finding["discard"])


def test_a_commit_is_not_blamed_on_an_edited_object(world):
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    change_concurrency_in_git(world)
    assert values(only_finding(world)) == {TIMEOUT: (60, 60, 90, 90, "deployed")}


def test_without_the_stamped_commit_no_field_is_blamed(world):
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    world.remove(".git")
    change_concurrency_in_git(world)
    finding = only_finding(world)
    assert finding["fields"] == []
    assert {each["path"] for each in finding["differences"]} == {TIMEOUT, CONCURRENCY}


def test_a_commit_that_does_not_reproduce_the_digest_is_not_believed(world):
    world.edit(FILE, "timeout: 60", "timeout: 61")
    world.establish()
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    change_concurrency_in_git(world)
    assert only_finding(world)["fields"] == []


def test_an_edit_that_git_holds_is_not_drift(world):
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    world.edit(FILE, "timeout: 60", "timeout: 90")
    assert kinds(world) == []
    change_concurrency_in_git(world)
    assert kinds(world) == []


def test_a_function_hotfix_is_one_finding_and_its_discard_rolls_the_pipeline(world):
    world.ui.edit(FUNCTION, {"image_tag": "hotfix"})
    world.ui.edit(PIPELINE, {f"{DEPLOYMENT}.revision": 2})
    assert drift(world)["not_applied"] == []
    finding = only_finding(world)
    assert values(finding) == {"image_tag": ("1.0.0", "1.0.0", "hotfix", None, None)}
    settle_with(world, finding["discard"])
    assert world.simulator.running("thumbnails")["thumbnailer"].endswith(":1.0.0")


def test_a_pin_moved_on_the_cluster(world):
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    world.establish()
    world.ui.edit(PIPELINE, {f"{DEPLOYMENT}.revision": 1})
    assert values(only_finding(world)) == {f"{DEPLOYMENT}.revision": (2, 2, 1, 1, "deployed")}


def test_a_discard_names_the_other_edits_it_takes_along(world):
    world.ui.edit("trigger/nightly-reindex", {"config.cron_schedule": "0 4 * * *"})
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    pipeline, trigger = drift(world)["findings"]
    assert list(values(trigger)) == ["cron_schedule"]
    assert (pipeline["also_discards"], trigger["also_discards"]) == ([trigger["address"]], [])
    settle_with(world, pipeline["discard"])


@pytest.mark.parametrize(("edit", "command"), [({}, "repair"), ({TIMEOUT: 90}, "discard")])
def test_erased_stamps(world, edit, command):
    world.ui.edit(PIPELINE, edit, keep_tags=False)
    finding = only_finding(world)
    assert finding["kind"] == "unstamped"
    settle_with(world, finding[command])


def test_another_owner(world):
    world.edit("dectl.yaml", "project: thumbnails", "project: other")
    findings = {found["address"]: found for found in drift(world)["findings"]}
    assert {found["kind"] for found in findings.values()} == {"other-owner"}
    settle_with(world, findings[PIPELINE]["repair"])


def test_absent_is_deleted_only_on_evidence(world):
    world.ui.delete(PIPELINE)
    world.write("triggers/new.yaml", {"name": "new", "cron_schedule": "0 1 * * *"})
    world.commit()
    assert [each["address"] for each in drift(world)["not_applied"]] == ["trigger/new"]
    finding = only_finding(world)
    assert (finding["address"], finding["kind"]) == (PIPELINE, "deleted")
    world.remove("triggers/new.yaml")
    settle_with(world, finding["discard"])


def test_an_undeclared_object_can_drift(world):
    world.remove(FILE)
    assert kinds(world) == []
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    finding = only_finding(world)
    assert values(finding) == {TIMEOUT: (60, None, 90, 90, "deployed")}
    settle_with(world, finding["discard"])


def test_what_only_an_undeclared_pipeline_uses_is_looked_for(world):
    world.holds(functions={"legacy": 1})
    world.edit(FILE, "functions:indexer", "functions:legacy")
    world.establish()
    world.remove(FILE)
    assert kinds(world) == []


def test_error_is_unhealthy_and_a_rollout_is_not(world):
    world.holds(images={"media/thumbnailer:slow": "hangs", "media/thumbnailer:bad": "crashes"})
    world.edit("functions/thumbnailer.yaml", "1.0.0", "slow")
    world.apply("--timeout 5", code=3)
    assert kinds(world) == []
    world.edit("functions/thumbnailer.yaml", "slow", "bad")
    world.apply(code=3)
    assert kinds(world) == [(PIPELINE, "unhealthy")]
    world.remove(FILE)
    assert kinds(world) == [(PIPELINE, "unhealthy")]


def test_credentials_are_masked(world):
    world.edit(FILE, '"256"', "\"{{ '256' if db_password else '' }}\"")
    variables = [{"name": "API_TOKEN", "value": "hunter2"}]
    world.ui.edit(PIPELINE, {f"{DEPLOYMENT}.config.environment_variables": variables})
    for output in ("text", "json"):
        text = world.dectl(f"drift -o {output} --var db_password=hunter2").output
        assert "API_TOKEN" in text
        assert "hunter2" not in text


def test_what_dectl_saved_and_did_not_deploy_is_not_an_edit(world):
    def kill():
        raise Killed

    change_concurrency_in_git(world)
    with world.wrapped(once(lambda request: request.path.endswith("/deploy"), kill)):
        world.apply(code=KILLED)
    assert kinds(world) == []
    world.ui.edit(PIPELINE, {TIMEOUT: 90}, deploy=False)
    assert values(only_finding(world)) == {TIMEOUT: (60, 60, 90, 60, "saved")}


def test_a_hold_is_not_drift_but_an_edit_to_a_held_object_is(world):
    change_concurrency_in_git(world)
    world.apply()
    assert world.dectl(f"rollback {PIPELINE} --yes").code == 0
    report = drift(world)
    assert (report["findings"], report["not_applied"]) == ([], [])
    assert [each["address"] for each in report["held"]] == [PIPELINE]
    world.ui.edit(PIPELINE, {TIMEOUT: 90})
    finding = only_finding(world)
    assert list(values(finding)) == [TIMEOUT]
    assert world.dectl([*shlex.split(finding["discard"])[1:], "--yes"]).code == 0
    now = drift(world)
    assert [hold["what"] for hold in now["holds"]] == [hold["what"] for hold in report["holds"]]
    assert now | {"holds": report["holds"]} == report


def test_a_deleted_trigger_that_no_file_declares(world):
    world.holds(triggers=["shared"])
    world.edit(FILE, "triggers:new-photo", "triggers:shared")
    world.establish()
    world.ui.delete("trigger/shared")
    assert kinds(world) == [(PIPELINE, "unhealthy"), ("trigger/shared", "deleted")]


@pytest.mark.parametrize("address", [FUNCTION, TRIGGER])
def test_a_deleted_input_is_restored(world, address):
    world.remove(".git")
    with world.document("dectl.yaml") as project:
        project["environments"]["local"]["allow"] = ["older-commit"]
    world.ui.delete(address)
    findings = {found["kind"]: found for found in drift(world)["findings"]}
    assert findings["deleted"]["address"] == address
    settle_with(world, findings["deleted"]["discard"])


def test_an_imported_edit_beside_a_change_in_git_is_not_blocked(world):
    timeout = "manifest.function_deployments.thumbnailer.resources.timeout"
    world.ui.edit("pipeline/thumbnails", {timeout: 90})
    world.edit("functions/indexer.yaml", "1.0.0", "1.1.0")
    world.edit("pipelines/thumbnails.yaml", "max_concurrency: 5", "max_concurrency: 7")
    world.commit()
    assert world.plan().json["changes"][-1]["blocked_by"] == "drift"
    assert world.dectl("import pipeline/thumbnails").code == 0
    world.apply()
    deployed = world.ui.deployed("pipeline/thumbnails")["function_deployments"][0]["resources"]
    assert (deployed["timeout"], deployed["max_concurrency"]) == (90, 7)
