"""`watch --apply` while the branch moves under a release."""

import socket
import threading

import pytest
from support.fleet import declare_fleet, release, running
from support.followed import Followed
from support.world import World

from dectl.watch import branch_gate
from dectl.watch.events import Observer


@pytest.fixture
def world():
    with World(example=None) as world:
        yield world


def push_release(world, verify_for="10m", **rollout):
    """Push 2.0 for three pipelines, of which one goes first."""
    declare_fleet(world, 3, rollout={"waves": [1], "verify": {"for": verify_for}, **rollout})
    followed = Followed(world)
    world.establish()
    release(world, "2.0")
    followed.push("Release 2.0")
    return followed


def at(words, action):
    """Call `action` when the log first has these words."""
    first = threading.Lock()
    return Observer(
        on_event=lambda event: words in event.message and first.acquire(False) and action()
    )


def push_tag(followed, tag):
    release(followed.world, tag)
    followed.push(f"Go to {tag}")


def ever_on(world, tag):
    """Return a set that gathers the pipelines seen running `tag`, and the observer for that."""
    seen = set()
    return seen, Observer(
        on_event=lambda _: seen.update(name for name, now in running(world).items() if now == tag)
    )


@pytest.mark.parametrize("tag", ["1.0", "2.1"], ids=["revert", "correction"])
@pytest.mark.parametrize("verify_for", ["10m", "2s"])
def test_a_push_during_wave_1_keeps_the_old_image_from_later_waves(world, tag, verify_for):
    followed = push_release(world, verify_for)
    reached, observer = ever_on(world, "2.0")
    followed.start(
        observer, at("verifying for", lambda: push_tag(followed, tag)), apply=True, interval=3600
    )
    assert followed.round() == ("applied", ["applied"])
    assert (reached, set(running(world).values())) == ({"scans-01"}, {tag})
    assert (followed.status["holds"], followed.status["in_sync"]) == ([], True)
    kinds = [event.kind for event in followed.events]
    assert (kinds.count("applying"), kinds.index("in-sync")) == (2, len(kinds) - 1)
    first, second = (event.at for event in followed.events if event.kind == "applying")
    assert second - first < 120
    assert world.dectl("unlock").stdout == "There is no lease.\n"


def test_a_broken_tip_stops_the_release_and_leaves_it_unverified(world):
    followed = push_release(world)

    def break_it():
        world.write("functions/ocr.yaml", "name: [")
        followed.push()

    followed.start(at("verifying for", break_it), apply=True)
    result, alerts = followed.round()
    assert (result, "failed" in alerts, followed.status["holds"]) == ("error", False, [])
    assert list(running(world).values()) == ["2.0", "1.0", "1.0"]
    changes = {each["address"]: each for each in followed.status["plan"]["changes"]}
    assert changes["pipeline/scans-01"]["action"] == "verify"
    assert world.dectl("unlock").stdout == "There is no lease.\n"


@pytest.mark.parametrize(
    ("tag", "ending"),
    [("[", ("error", "error")), ("1.0", ("in-sync", "recovered")), ("2.1", ("applied", "applied"))],
    ids=["broken", "revert", "correction"],
)
def test_a_push_while_it_restores_leaves_no_pipeline_on_the_failed_release(
    world, monkeypatch, tag, ending
):
    declare_fleet(world, 4, rollout={"waves": [1, 2], "on_failure": "rollback"})
    world.holds(traffic={"*": 1})
    followed = Followed(world)
    world.establish()
    world.clock.sleep(200)
    push_tag(followed, "2.0")

    def push():
        monkeypatch.setattr(branch_gate, "FETCH_EVERY", 0)
        world.holds(failures={})
        release(world, tag)
        if tag == "[":
            world.write("functions/ocr.yaml", "name: [")
        followed.push()

    monkeypatch.setattr(branch_gate, "FETCH_EVERY", 3600)
    fail = at("wave 2 of", lambda: world.holds(failures={"scans-02": "100%"}))
    followed.start(fail, at("restoring revision", push), apply=True)
    result, alerts = followed.round()
    world.settle()
    assert (alerts[0], (result, alerts[1])) == ("failed", ending)
    assert set(running(world).values()) == {"1.0" if tag == "[" else tag}


def test_commits_that_change_nothing_here_do_not_stop_a_release(world):
    followed = push_release(world, "40s")

    def push_note(event):
        if "wave " in event.message:
            world.write("NOTES.md", event.message)
            followed.push("Add a note")

    followed.start(Observer(on_event=push_note), apply=True)
    assert followed.round() == ("applied", ["applied"])
    assert [event.kind for event in followed.events].count("applying") == 1
    assert set(running(world).values()) == {"2.0"}
    assert (followed.round(), followed.writes) == (("in-sync", []), [])


def test_no_wave_starts_while_the_fetch_hangs_and_the_lease_is_still_renewed(world, monkeypatch):
    monkeypatch.setattr(branch_gate, "FETCH_WAIT", 0)
    followed, leases = push_release(world, "3m"), []
    origin = followed.in_clone("remote", "get-url", "origin").strip()
    followed.in_clone("config", "http.proxy", "")

    def note_lease():
        workspace = followed.workspace
        leases.append(workspace.backend.read_lease(workspace.environment.owner).is_held)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/a.git"
        hang = at("verifying for", lambda: followed.in_clone("remote", "set-url", "origin", url))
        followed.start(hang, at("scans-01: done", note_lease), apply=True, fetch_timeout=2)
        result, alerts = followed.round()
    assert (result, alerts[0], "failed" in alerts) == ("error", "error", False)
    assert "no answer in 2s" in followed.status["error"]
    assert list(running(world).values()) == ["2.0", "1.0", "1.0"]
    assert leases == [True]  # after a verification that is longer than the lease
    assert world.dectl("unlock").stdout == "There is no lease.\n"
    followed.in_clone("remote", "set-url", "origin", origin)
    assert followed.round()[0] == "applied"
    assert set(running(world).values()) == {"2.0"}


def test_a_push_during_a_lone_trial_stops_the_next_one(world, monkeypatch):
    monkeypatch.setattr(branch_gate, "FETCH_EVERY", 3600)
    declare_fleet(world, 4)
    world.holds(traffic={"*": 1})
    followed = Followed(world)
    world.establish()
    world.clock.sleep(200)
    push_tag(followed, "2.0")
    reached, observer = ever_on(world, "2.0")
    quiet = at("wave 1 of", lambda: world.holds(traffic={}))
    revert = at("wave 2 of", lambda: push_tag(followed, "1.0"))
    followed.start(observer, quiet, revert, apply=True, interval=3600)
    assert followed.round()[0] == "applied"
    assert (len(reached), set(running(world).values())) == (2, {"1.0"})


def test_a_revert_is_applied_and_a_force_push_to_an_older_commit_is_blocked(world):
    followed = push_release(world, "2s")
    followed.start(apply=True)
    assert followed.round()[0] == "applied"
    world.git("revert", "--no-commit", "HEAD")
    followed.push("Revert 2.0")
    assert (followed.round()[0], set(running(world).values())) == ("applied", {"1.0"})
    push_tag(followed, "3.0")
    assert followed.round()[0] == "applied"
    world.git("push", "--quiet", "--force", "../origin", f"{followed.first}:main")
    assert (followed.round(), followed.writes) == (("out-of-sync", ["blocked"]), [])
    assert "older-commit" in followed.events[-1].message
    world.git("reset", "--quiet", "--hard", followed.first)
    world.clock.sleep(60)
    push_tag(followed, "4.0")
    assert (followed.round()[0], set(running(world).values())) == ("applied", {"4.0"})


@pytest.mark.parametrize(("old", "new"), [("release", "release/prod"), ("release/prod", "release")])
def test_a_deleted_branch_is_not_in_the_way_of_a_new_one(world, old, new):
    declare_fleet(world, 1)
    followed = Followed(world)
    world.establish()
    world.git("push", "--quiet", "../origin", f"main:{old}")
    followed.in_clone("fetch", "--quiet")
    world.git("push", "--quiet", "../origin", f":{old}")
    world.git("push", "--quiet", "../origin", f"main:{new}")
    assert followed.once(f"--ref origin/{new}").code == 0
