"""A watcher's rounds, with a real Git remote."""

import json
import socket
import threading

import pytest
from support.faults import Fault, FaultyWrite, Killed, is_write, once
from support.followed import Followed
from werkzeug.wrappers import Request, Response

from dectl.watch.events import Observer
from dectl.watch.page.attention import banner, concerns
from dectl.watch.webhook import alert

FUNCTION = "functions/thumbnailer.yaml"
CLUSTER = "vast:dataengine:kubernetes-clusters:sim"
TIMEOUT = "manifest.function_deployments.thumbnailer.resources.timeout"


@pytest.fixture
def followed(world):
    followed = Followed(world)
    world.establish()
    return followed


def images(followed):
    return followed.status["objects"][0]["images"]["thumbnailer"]


def test_a_commit_is_reported_then_applied_and_an_edit_is_told_once_and_kept(world, followed):
    budget = len(world.dectl("status --check").requests)
    followed.start()
    assert followed.round() == ("in-sync", [])
    assert len(followed.requests) <= budget
    flow = followed.status["objects"][0]["flow"]
    assert {"from": "thumbnailer", "to": "indexer", "when": {"status": "resized"}} in flow["links"]

    world.edit(FUNCTION, "1.0.0", "1.1.0")
    sha = followed.push("Release 1.1.0")
    assert (followed.round(), followed.writes) == (("out-of-sync", []), [])
    assert [event.kind for event in followed.events] == ["commit", "pending"]
    assert followed.status["commit_info"]["subject"] == "Release 1.1.0"

    states = []
    followed.start(Observer(on_event=lambda _: 1 / 0), Observer(states.append), apply=True)
    assert followed.round() == ("applied", ["applied"])
    assert (followed.status["commit"], followed.status["in_sync"]) == (sha, True)
    assert images(followed) == "media/thumbnailer:1.1.0"
    assert [state.applying.finished for state in states if state.applying][-1] == 2
    assert followed.in_clone("rev-parse", "HEAD").strip() == followed.first
    assert followed.in_clone("status", "--porcelain", "--ignored") == ""

    world.ui.edit("pipeline/thumbnails", {TIMEOUT: 90})
    world.settle()
    assert (followed.round(), followed.writes) == (("out-of-sync", ["drift-found"]), [])
    assert followed.status["findings"][0]["keep"] == "dectl import pipeline/thumbnails -e local"
    followed.round()
    assert (followed.events, followed.writes) == ([], [])
    assert (followed.once().code, followed.once("--apply").code) == (2, 3)
    last = followed.once("--apply --overwrite-drift -o json")
    lines = list(map(json.loads, last.stdout.splitlines()))
    assert (last.code, lines[-1]["result"]) == (0, "applied")
    assert followed.round() == ("in-sync", ["drift-gone"])


def test_drift_is_watched_against_the_last_good_commit_even_after_a_restart(world, followed):
    world.write(FUNCTION, "name: [")
    broken = followed.push()
    followed.start(apply=True)
    assert followed.round() == ("error", ["error"])
    assert f"{followed.first[:12]}, the last good commit" in followed.status["error"]
    assert followed.status["errors"][0]["location"].startswith(FUNCTION)
    world.ui.edit("function/indexer", {"description": "edited"})
    assert (followed.round(), followed.writes) == (("error", ["drift-found"]), [])
    assert (followed.status["commit"], followed.status["in_sync"]) == (broken, False)
    assert followed.once().code == 1

    world.git("reset", "--quiet", "--hard", followed.first)
    world.edit("functions/indexer.yaml", "Records thumbnails in the search index", "edited")
    followed.push("Force push")
    assert followed.round()[1][-2:] == ["recovered", "drift-gone"]


def test_a_failed_apply_waits_longer_each_time_and_a_new_commit_does_not(world, followed):
    world.holds(images={"media/thumbnailer:2.0": "crashes"})
    world.edit(FUNCTION, "1.0.0", '"2.0"')
    followed.push()
    followed.start(apply=True, interval=1000)
    assert followed.round() == ("failed", ["failed", "unhealthy", "blocked"])
    for pause, tries in ((1900, False), (200, True), (3000, False)):
        world.clock.sleep(pause)
        assert (followed.round(), bool(followed.writes)) == (("failed", []), tries)
    world.edit(FUNCTION, '"2.0"', "2.0.1")
    followed.push()
    assert followed.round() == ("applied", ["applied", "healthy"])
    assert followed.status["retry_at"] is None


def test_a_release_that_was_rolled_back_is_told_plainly_and_not_as_ill_health(world):
    with world.document("dectl.yaml") as settings:
        settings["rollout"] = {"on_failure": "rollback"}
    followed = Followed(world)
    world.establish()
    world.holds(images={"media/thumbnailer:2.0": "crashes"})
    world.edit(FUNCTION, "1.0.0", '"2.0"')
    sha = followed.push()
    watcher = followed.start(apply=True)
    assert followed.round() == ("failed", ["failed", "blocked"])
    post = alert(next(each for each in followed.events if each.is_alert), watcher.state)
    assert post["message"].count("failed") == 1
    assert post["next"] == f"dectl plan --ref {sha[:12]} -e local"
    concern, held, *_ = concerns(watcher.state, world.clock.wall())
    assert held.lines[0].startswith("Image media/thumbnailer:2.0")
    assert banner(watcher.state, [concern], world.clock.wall()).headline == "The apply failed"
    assert str(concern.details[0].address) == "pipeline/thumbnails"
    assert "failed" not in concern.title + concern.details[0].message


def test_the_end_of_a_failure_and_the_way_out_of_a_block_are_told(world, followed):
    world.holds(images={"media/thumbnailer:2.0": "crashes"})
    world.edit(FUNCTION, "1.0.0", '"2.0"')
    followed.push()
    followed.start(apply=True)
    assert followed.round()[0] == "failed"
    world.edit(FUNCTION, '"2.0"', "2.0.1")
    followed.push()
    world.establish()
    assert followed.round() == ("in-sync", ["recovered", "healthy"])
    world.dectl(f"rollback pipeline/thumbnails --to {followed.first} --yes")
    assert followed.round() == ("out-of-sync", ["blocked"])
    way_out = followed.status["plan"]["changes"][0]["way_out"]
    assert followed.events[-1].message.endswith(f"(hold) | {way_out}")


def test_a_local_ref_is_warned_of_and_no_date_or_timeout_is_too_late(world, followed):
    world.git("commit", "--quiet", "--allow-empty", "-m", "Late", "--date=@99999999999999 +0000")
    run = world.dectl("watch --once --ref main --fetch-timeout inf")
    assert run.code == 0
    assert "no push is seen" in run.stdout


def test_what_a_killed_or_stopped_watcher_left_is_finished_by_the_next(world):
    followed, stop = Followed(world), threading.Event()
    followed.start(apply=True)
    with world.wrapped(FaultyWrite(Fault.KILL, 3)), pytest.raises(Killed):
        followed.round()
    followed.start()
    assert followed.round() == ("out-of-sync", [])  # what is yet to be created is not drift
    with world.wrapped(once(lambda r: is_write(r) and "deploy" in r.path, stop.set)):
        followed.start(apply=True).run(stop)
    assert followed.watcher.state.last.result == "interrupted"
    assert any("clearing the expired lease" in event.message for event in followed.events)
    assert world.dectl("unlock").stdout == "There is no lease.\n"
    followed.start(apply=True)
    followed.round()
    assert followed.status["in_sync"]


def test_a_commit_that_someone_overtook_since_the_fetch_is_not_applied(world, followed):
    world.edit(FUNCTION, "1.0.0", "1.1.0")
    followed.push()

    def overtake():
        world.edit(FUNCTION, "1.1.0", "1.2.0")
        followed.push()

    followed.start(apply=True)
    with world.wrapped(once(lambda _: True, overtake)):
        assert followed.round() == ("applied", ["applied"])
    assert images(followed) == "media/thumbnailer:1.2.0"
    assert "1.1.0" not in str([request.body for request in followed.requests])


def test_a_ref_that_cannot_be_fetched_is_not_applied_and_its_login_is_not_shown(world, followed):
    world.edit(FUNCTION, "1.0.0", "1.1.0")
    followed.push()
    followed.in_clone("fetch", "--quiet")
    followed.start(apply=True, fetch_timeout=0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://bot:made-up-word@127.0.0.1:{silent.getsockname()[1]}/a.git"
        followed.in_clone("config", "http.proxy", "")
        followed.in_clone("remote", "set-url", "origin", url)
        assert (followed.round(), followed.writes) == (("error", ["error"]), [])
        assert "no answer in 0.3s" in followed.status["error"]
    followed.start(apply=True)
    followed.in_clone("remote", "set-url", "origin", "../gone://bot:made-up-word@a?token=t0k3n")
    assert (followed.round(), followed.writes) == (("error", ["error"]), [])
    assert followed.status["plan"]["changes"]
    assert "made-up-word" not in followed.status["error"]
    assert "t0k3n" not in followed.status["error"]


def test_it_outlives_the_cluster_and_rarely_repeats_a_refused_password(world, followed):
    logins = []

    def refusing(app):
        @Request.application
        def refuse(request):
            logins.extend([1] * request.path.endswith("token/sim"))
            return Response('{"detail": "no"}', 401, mimetype="application/json")

        return refuse

    followed.start()
    followed.round()
    with world.wrapped(refusing):
        alerts = [followed.round()[1] for _ in range(3)]
    assert (alerts, logins) == ([["error"], [], []], [1])
    assert followed.status["objects"]
    world.clock.sleep(900)
    assert followed.round() == ("in-sync", ["recovered"])
    with world.wrapped(once(lambda _: True, lambda: 1 / 0)):
        assert followed.round() == ("error", ["error"])
    assert followed.status["error"] == "unexpected ZeroDivisionError in <lambda>"
    assert followed.round() == ("in-sync", ["recovered"])


def test_a_commit_reaches_no_other_cluster_file_or_variable(world):
    world.environ |= {"KEY": "key-value", "HUB": "hub-value", "OTHER": "other-value"}
    token = world.scratch / "token"
    token.write_text("first-value")
    registry = {
        "name": "hub",
        "url": "https://hub.example.com",
        "primary_kubernetes_cluster": {"kubernetes_cluster_vrn": CLUSTER, "namespace": "dev"},
        "username": {"env": "HUB"},
        "password": {"env": "HUB"},
    }
    world.write("hub.yaml", json.dumps(registry))
    with world.document("dectl.yaml") as settings:
        other = {"s3": {"entries": {"a": {"env": "OTHER"}}}}
        settings["environments"]["spare"] = {"url": "sim:spare.db", "secrets": other}
        settings["secrets"] = {"s3": {"entries": {"a": {"env": "KEY"}, "b": {"file": str(token)}}}}
    with world.document("pipelines/thumbnails.yaml") as pipeline:
        pipeline["manifest"]["config"] = {"secrets": ["s3"]}
    followed = Followed(world)
    followed.start(apply=True)
    assert followed.round() == ("applied", ["applied"]), followed.status["error"]
    token.write_text("second-value")
    assert followed.round() == ("applied", ["applied"])
    assert "-value" not in json.dumps([followed.status, [e.message for e in followed.events]])

    token.unlink()
    assert followed.round() == ("error", ["error"])
    assert "(dectl.yaml:" in next(e.message for e in followed.events if e.kind == "warning")
    assert "restart the watcher" in followed.status["errors"][0]["hint"]

    url = "    url: sim:.dectl/local.db\n"
    refused = [
        ("dectl.yaml", "local.db", "other.db", "settings-changed"),
        ("dectl.yaml", "project: thumbnails", "project: other", "settings-changed"),
        *(
            ("dectl.yaml", url, f"{url}    {setting}\n", "settings-changed")
            for setting in ("tenant: b", "lock: false", "name_prefix: b-", "ca_file: ca.pem")
        ),
        ("dectl.yaml", url, f"{url}    var_files: [../token]\n", "outside-project"),
        ("dectl.yaml", "env: KEY", "env: OTHER", "source-not-allowed"),
        ("dectl.yaml", "env: KEY", "env: HUB", "source-not-allowed"),
        ("dectl.yaml", "env: KEY", "file: .git/config", "source-not-allowed"),
        ("dectl.yaml", "\nsecrets:", f"\nsecrets:\n  t: {{file: {token}}}", "source-not-allowed"),
        ("dectl.yaml", url, f"{url}    extends: spare\n", "source-not-allowed"),
        ("hub.yaml", "hub.example.com", "other.example.com", "source-not-allowed"),
        *(
            ("hub.yaml", '"password": {"env": "HUB"}', password, "source-not-allowed")
            for password in (
                '"password": {"env": "OTHER"}',
                '"password": {"env": "KEY"}',
                f'"password": {{"file": "{token}"}}',
                '"for_each": ["OTHER"], "password": {"env": "{{ item }}"}',
                '"for_each": [{"file": ".git/config"}], "password": "{{ item }}"',
            )
        ),
    ]
    for path, old, new, code in refused:
        world.git("checkout", "--quiet", followed.first, "--", ".")
        world.edit(path, old, new)
        followed.push()
        assert (followed.round(), followed.writes) == (("error", ["error"]), []), new
        assert [each["code"] for each in followed.status["errors"]] == [code], new
        assert followed.status["checked_commit"] == followed.first


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("", "no upstream branch"),
        ("--ref nowhere/main", "is not a commit"),
        ("--ref main --overwrite-drift", "needs --apply"),
        ("--ref main --interval 0s", "longer than 0s"),
        ("--ref main --interval 99999999d", "up to 30d"),
    ],
)
def test_a_watcher_that_could_never_work_does_not_start(world, options, said):
    world.commit()
    run = world.dectl(f"watch {options}")
    assert (run.code, run.requests) == (1, [])
    assert said in run.stderr


def test_a_var_of_the_command_line_is_applied_and_repeated_in_suggested_commands(world, followed):
    followed.start(variables={"bucket": "scans"})
    assert followed.round()[0] == "out-of-sync"
    (waiting,) = concerns(followed.watcher.state, world.clock.wall())
    assert dict(waiting.commands)["Review"] == "dectl plan -e local --var bucket=scans"

    assert followed.once("--apply --var bucket=scans").code == 0
    world.assert_converged("--var bucket=scans")
