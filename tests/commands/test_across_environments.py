"""`status --all-envs`, `diff --against` and `set --require-ready`."""

from contextlib import ExitStack

import pytest
from support.faults import unreadable
from support.fleet import declare_fleet, declare_pipeline
from support.remote import LOGIN, PASSWORD, Remote
from support.world import World

PROMOTE = "set -e prod --from staging --require-ready -o json"


@pytest.fixture
def world():
    """Staging runs 2.0 under a prefix, and prod 1.0."""
    with World(example=None) as world:
        staging = {"name_prefix": "st-", "vars": {"tag": "2.0", "peer": "st-ocr", "idle": 1}}
        prod = {"vars": {"tag": "1.0", "peer": "ocr"}, "protect": ["pipeline/*"]}
        url = {"url": "sim:.dectl/local.db"}
        environments = {"staging": url | staging, "prod": url | prod}
        declare_fleet(
            world,
            1,
            tag="{{ tag }}",
            environments=environments,
            default_environment="prod",
            rollout={"waves": []},
        )
        variables = [{"name": "PEER", "value": "{{ peer }}"}]
        declare_pipeline(world, "scans-01", config={"environment_variables": variables})
        world.holds(traffic={"*": 1}, images={"acme/ocr:crash": "crashes", "acme/ocr:bad": "fails"})
        world.commit()
        yield world


@pytest.fixture
def applied(world):
    with world.document("triggers/new-scan.yaml") as trigger:
        trigger["source_bucket"] = "scans-of-{{ peer }}"
    world.commit()
    world.establish("-e staging")
    world.establish("-e prod")
    return world


def configure(world, name, **settings):
    with world.document("dectl.yaml") as project:
        project["environments"].setdefault(name, {}).update(settings)


def stage(world, tag, code=0):
    assert world.dectl(f"set -e staging tag={tag}").code == 0
    world.commit()
    world.apply("-e staging --timeout 30", code=code)


def addresses(run):
    return [each["address"] for each in run.json["objects"]]


def errors(run):
    return {
        each["name"]: each["error"] and each["error"]["code"] for each in run.json["environments"]
    }


def refusal(world, key="tag"):
    before = (world.root / "dectl.yaml").read_bytes()
    run = world.dectl(f"{PROMOTE} {key}")
    assert (run.code, (world.root / "dectl.yaml").read_bytes()) == (1, before), run.output
    assert not any(request.is_write for request in run.requests)
    return run.stderr


def test_prefixes_line_up_and_differences_are_marked(applied):
    run = applied.dectl("status --all-envs -o json")
    assert run.code == 0
    assert {each["address"]: each["differs"] for each in run.json["objects"]} == {
        "pipeline/scans-01": True,
        "function/ocr": True,
        "trigger/new-scan": False,
    }
    rows = [line.split() for line in applied.dectl("status --all-envs").stdout.splitlines()]
    assert ["*", "ocr", "acme/ocr:2.0", "acme/ocr:1.0"] in rows
    for options in ("--all-envs pipeline/st-scans-01", "--all-envs 'pipeline/*'"):
        (row,) = applied.dectl(f"status {options} -o json").json["objects"]
        assert all(row["environments"].values())
    assert addresses(applied.dectl("status -e staging function/ocr -o json")) == ["function/st-ocr"]
    for options in ("--all-envs", "-e staging"):
        run = applied.dectl(f"status {options} function/orc")
        assert (run.code, "Did you mean" in run.stderr) == (1, True)


def test_not_knowing_outranks_ill_health(applied):
    stage(applied, "crash", code=3)
    run = applied.dectl("status --all-envs --check")
    assert (run.code, "dectl rollback pipeline/st-scans-01 -e staging" in run.stdout) == (2, True)
    run = applied.dectl("status --all-envs --check 'trigger/*'")
    assert (run.code, "only pipelines have a health" in run.stderr) == (1, True)
    configure(applied, "preview", url="sim:other.db", tenant="{{ typo }}")
    run = applied.dectl("status --all-envs --check -o json 'pipeline/*'")
    assert (run.code, run.json["healthy"], addresses(run)) == (1, False, ["pipeline/scans-01"])
    assert errors(run) == {"staging": None, "prod": None, "preview": "undefined-variable"}


def test_a_preview_without_its_variable_is_skipped_and_named(world):
    configure(world, "staging", name_prefix="{{ prefix }}", vars={"prefix": "st-", "tag": "2"})
    configure(world, "preview", extends="staging", vars={"prefix": "pr-{{ pr }}-"})
    run = world.dectl("status --all-envs --var peer=ocr -o json")
    assert (run.code, run.json["skipped"]) == (0, ["preview"]), run.output
    assert "Skipped preview: the variable pr is not defined" in run.json["summary"]
    assert "preview" in errors(world.dectl("status --all-envs --var peer=ocr --var pr=7 -o json"))


def test_each_cluster_gets_only_the_login_that_is_for_it(world):
    with ExitStack() as cleanup, World() as one, World() as two:
        remotes = {"staging": Remote(one, cleanup).start(), "prod": Remote(two, cleanup).start()}
        for name, remote in remotes.items():
            configure(world, name, url=remote.url, tenant="sim")

        def status(env):
            run = world.dectl("status --all-envs -o json", env=env)
            assert PASSWORD not in run.output
            return run

        assert set(errors(status(LOGIN)).values()) == {"several-clusters"}
        promoted = world.dectl(f"{PROMOTE} tag", env=LOGIN)
        assert (promoted.code, "[several-clusters]" in promoted.stderr) == (1, True)
        assert [remote.answered for remote in remotes.values()] == [[], []]
        aimed = LOGIN | {"DECTL_URL": remotes["prod"].url}
        assert errors(status(aimed)) == {"staging": "url-mismatch", "prod": None}
        own = {f"{name}_STAGING": value for name, value in LOGIN.items()}
        assert errors(status(aimed | own))["staging"] == "url-mismatch"
        half = status(LOGIN | {"DECTL_USERNAME_STAGING": "robot"})
        assert "DECTL_PASSWORD_STAGING is not" in half.stderr
        aimed["DECTL_URL_STAGING"] = remotes["staging"].url
        assert errors(status(aimed))["staging"] == "credentials"
        assert remotes["staging"].answered == []
        assert status(aimed | own).code == 0
        wrong = status(own | LOGIN | {"DECTL_PASSWORD": "wrong"})
        assert errors(wrong) == {"staging": None, "prod": "unauthorized"}


def test_a_slow_cluster_is_named(world, monkeypatch):
    monkeypatch.setattr("dectl.commands.status.environments.PATIENCE_SECONDS", 0)
    run = world.dectl("status --all-envs -o json")
    assert (run.code, "Still waiting for prod: sim:" in run.stderr) == (0, True)


def test_an_unreadable_cluster_is_a_column(applied):
    with applied.wrapped(unreadable("pipelines")):
        run = applied.dectl("status --all-envs pipeline/scans-01")
    assert (run.code, run.stdout.count("not read: ")) == (1, 2)


def test_diff_against_shows_neither_prefix_nor_owner_nor_secret(world):
    run = world.dectl("diff --against staging -o json --detailed-exitcode")
    assert (run.code, run.requests, run.json["settings"]) == (2, [], ["protect"])
    assert {
        each["address"]: [(field["before"], field["after"]) for field in each["fields"]]
        for each in run.json["changes"]
    } == {"function/ocr": [("2.0", "1.0")], "pipeline/scans-01": []}
    markdown = world.dectl("diff --against staging -o markdown").stdout
    assert "dectl:plan:" not in markdown
    for shown in (markdown, world.dectl("diff --against staging").stdout):
        assert "~ function/ocr: differs, staging -> prod" in shown
        assert ("update" in shown, "then deploy" in shown) == (False, False)
    world.dectl("set -e staging tag=1.0")
    assert world.dectl("diff --against staging --detailed-exitcode").code == 0
    assert world.dectl("diff --against staging --base HEAD --detailed-exitcode").code == 2
    variables = [{"name": "DB_PASSWORD", "value": "hunter2-{{ environment }}"}]
    declare_pipeline(world, "scans-01", config={"environment_variables": variables})
    for output in ("text", "json", "markdown"):
        shown = world.dectl(f"diff --against staging -o {output}").output
        assert ("DB_PASSWORD" in shown, "hunter2" in shown) == (True, False)
    for options in ("", "--against prod", "--against HEAD"):
        assert world.dectl(f"diff {options}").code == 1


def test_only_a_value_that_runs_is_promoted(applied):
    assert "idle affects no pipeline" in refusal(applied, "tag idle")
    applied.dectl("set -e staging tag=3.0")
    assert "tag: pipeline/st-scans-01 waits for an apply" in refusal(applied)
    stage(applied, "crash", code=3)
    assert "pipeline/st-scans-01 is not healthy (error)" in refusal(applied)
    stage(applied, "v4")
    run = applied.dectl(f"{PROMOTE} tag")
    (variable,) = run.json["variables"]
    assert (run.code, variable["after"], variable["ready"]) == (0, "v4", ["pipeline/st-scans-01"])
    assert applied.dectl("rollback -e staging pipeline/scans-01 --yes").code == 0
    assert "held by a rollback" in refusal(applied)


def test_drift_failing_events_and_pinned_pipelines_prove_nothing(applied):
    stage(applied, "bad")
    configure(applied, "staging", rollout={"verify": {"for": "1m", "max_failed": "10%"}})
    applied.clock.sleep(60)
    assert "is not healthy (failing)" in refusal(applied)
    applied.ui.edit("function/st-ocr", {"image_tag": "9"})
    assert "function/st-ocr is blocked (drift)" in refusal(applied)
    declare_pipeline(applied, "scans-01", image_tag="1.0")
    assert "tag affects no pipeline" in refusal(applied)


def test_a_release_that_was_not_verified_is_not_promoted(applied):
    configure(applied, "staging", rollout={"verify": {"for": "1m", "max_failed": "10%"}})
    stage(applied, "bad", code=3)
    applied.holds(traffic={})
    applied.clock.sleep(3600)
    assert "is not healthy (failing)" in refusal(applied)


def test_without_verify_a_failed_image_is_refused_also_once_traffic_has_stopped(applied):
    applied.clock.sleep(200)
    stage(applied, "bad", code=3)
    assert "is not healthy (failing)" in refusal(applied)
    applied.holds(traffic={})
    applied.clock.sleep(3600)
    assert "is not healthy (failing)" in refusal(applied)
    configure(applied, "staging", rollout={"verify": {"for": 0}})
    assert "acme/ocr:bad (from commit" in refusal(applied)


def test_an_image_that_began_to_fail_after_its_release_is_refused(applied):
    applied.holds(images={"acme/ocr:2.0": "fails"})
    applied.clock.sleep(60)
    applied.holds(traffic={})
    applied.clock.sleep(3600)
    assert "is not healthy (failing)" in refusal(applied)


def test_a_promotion_says_when_events_were_not_looked_at(applied):
    run = applied.dectl(f"{PROMOTE} tag")
    assert (run.code, "[events-unchecked]" in run.stderr) == (0, False)
    configure(applied, "staging", rollout={"verify": {"for": 0}})
    run = applied.dectl(f"{PROMOTE} tag")
    assert (run.code, "[events-unchecked]" in run.stderr) == (0, True)


def test_a_prefixed_secret_is_no_difference_between_environments():
    with World("media-platform") as world:
        run = world.dectl("diff -e production --against staging -o json")
        assert (run.code, bool(run.json["changes"])) == (0, True)
        assert "staging-" not in run.stdout
