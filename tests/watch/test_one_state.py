"""The page, /status.json, /metrics and the webhook tell one story, at every step."""

import re
import threading

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.faults import once
from support.fleet import declare_fleet, declare_pipeline, release, running
from support.followed import Followed
from support.world import World
from werkzeug import Request, Response

from dectl.watch.events import Observer
from dectl.watch.metrics import exposition
from dectl.watch.page.attention import banner, concerns
from dectl.watch.page.document import render
from dectl.watch.page.rows import rows
from dectl.watch.webhook import alert

VERIFY = {"verify": {"for": "20s", "max_failed": "10%"}}


@pytest.fixture
def world():
    with World(example=None) as world:
        yield world


def established(world, count=3, images=None, **settings):
    declare_fleet(world, count, **settings)
    world.holds(traffic={"*": 1}, images=images or {})
    followed = Followed(world)
    world.establish()
    world.clock.sleep(200)
    return followed


def gauges(state, now):
    families = text_string_to_metric_families(exposition(state, now).decode())
    return {sample.name: sample.value for each in families for sample in each.samples}


def tags(status):
    pipelines = (row for row in status["objects"] if row["address"].startswith("pipeline/"))
    return [row["images"]["ocr"].partition(":")[2] for row in pipelines]


def page_of(followed):
    return render(followed.watcher.state, followed.world.clock.wall())


def test_every_step_of_a_release_shows_alike_everywhere_and_none_is_stale(world):
    followed, seen = established(world, rollout=VERIFY), []
    followed.start(Observer(lambda s: seen.append((s, world.clock.wall()))), apply=True, interval=1)
    followed.round()
    release(world, "2.0")
    sha = followed.push()
    assert followed.round()[0] == "applied"

    steps, before = [], None
    for state, now in (each for each in seen if each[0].applying):
        status = state.json(now)
        assert (status["commit"], status["in_sync"]) == (sha, False)
        assert gauges(state, now)["dectl_in_sync"] == 0
        assert banner(state, concerns(state, now), now).headline.startswith("Applying")
        assert not (before and before.is_stale(now))
        steps.append((rows(state)[0].state, tags(status)[0]))
        before = state
    assert list(dict.fromkeys(steps)) == [
        ("Ready", "1.0"),
        ("Saving", "1.0"),
        ("Rolling out", "1.0"),
        ("Verifying", "2.0"),
        ("Done", "2.0"),
    ]
    told = [step for state, now in seen if state.applying for step in state.applying.steps.values()]
    assert max(step.events or 0 for step in told) >= 15
    assert status["applying"]["waves"]["pipeline/scans-01"] == 1


def test_what_an_apply_did_stays_if_the_cluster_cannot_be_read_afterwards(world):
    followed = established(world, 1)
    down = Request.application(lambda _: Response("down", 400))

    def fail_at_the_end(state):
        if state.applying and state.applying.finished == state.applying.total > 0:
            world.wrap(lambda _: down)

    release(world, "2.0")
    followed.push()
    followed.start(Observer(fail_at_the_end), apply=True)
    followed.round()
    assert (followed.status["stale"], followed.status["in_sync"]) == (True, False)
    assert tags(followed.status) == list(running(world).values()) == ["2.0"]


@pytest.mark.parametrize("fault", ["fails", "crashes"])
def test_a_later_commit_is_not_blamed(world, fault):
    followed = established(world, images={"acme/ocr:2.0": fault})
    release(world, "2.0")
    guilty = followed.push("Release 2.0")
    followed.start(apply=True)
    followed.round()
    world.write("NOTES.md", "A note.")
    innocent = followed.push("Add a note")
    for _ in ("the same watcher", "a new one"):
        assert followed.round()[0] == "failed"
        state, now = followed.watcher.state, world.clock.wall()
        assert followed.status["commit"] == innocent
        assert [each["commit"] for each in followed.status["errors"]] == [guilty]
        assert {c.commit.subject for c in concerns(state, now) if c.commit} == {"Release 2.0"}
        posts = [alert(each, state) for each in followed.events if each.kind == "failed"]
        assert [post["commit"] for post in posts] == [guilty] * (fault == "crashes")
        assert gauges(state, now)["dectl_holds"] == 1
        assert [row.status.address.name for row in rows(state) if row.needs_attention] == [
            "scans-01"
        ]
        followed.start(apply=True)


@pytest.mark.parametrize("fault", ["fails", "crashes", "missing"])
def test_of_several_commits_in_one_fetch_the_one_that_brought_the_failure_is_blamed(world, fault):
    followed = established(world, 2, images={"acme/ocr:2.0": fault})
    world.write("NOTES.md", "Before.")
    followed.push("Add a note")
    release(world, "2.0")
    guilty = followed.push("Release 2.0")
    declare_pipeline(world, "scans-02", resources={"timeout": 90})
    followed.push("Give another pipeline more time")
    world.write("NOTES.md", "After.")
    followed.push("Change the note")
    for _ in ("the watcher that applied", "a new one"):
        followed.start(apply=True)
        assert followed.round()[0] == "failed"
        assert [each["commit"] for each in followed.status["errors"]] == [guilty]
        holds = [hold["commit"] for hold in followed.status["holds"]]
        assert holds == [guilty[:12]] * (fault != "missing")
        assert {each.commit for each in followed.events if each.kind == "failed"} <= {guilty}
        assert set(re.findall(r"from commit (\w+)", page_of(followed))) == set(holds)


def holds_during_a_round(followed):
    """Return, for each step, what the first pipeline does and the holds in the JSON and gauge."""
    seen = []

    def note(state):
        if state.applying:
            now = followed.world.clock.wall()
            images = [hold["image"] for hold in state.json(now)["holds"]]
            gauge = gauges(state, now)["dectl_holds"]
            seen.append((rows(state)[0].state, images, gauge))

    followed.start(Observer(note), apply=True)
    followed.round()
    return seen


def test_a_hold_shows_from_the_step_that_makes_it(world):
    followed = established(world, 2, {"acme/ocr:2.0": "fails"}, rollout={"on_failure": "rollback"})
    release(world, "2.0")
    followed.push()
    seen = holds_during_a_round(followed)
    assert seen[0] == ("Ready", [], 0)
    restoring = [each for each in seen if each[0] == "Restoring"]
    assert restoring[0] == ("Restoring", ["acme/ocr:2.0"], 1)


def test_a_hold_goes_with_the_step_that_ends_it(world):
    followed = established(world, 1, {"acme/ocr:2.0": "crashes"})
    release(world, "2.0")
    followed.push()
    holds_during_a_round(followed)
    world.holds(images={})
    seen = holds_during_a_round(followed)
    done = [each for each in seen if each[0] == "Done"]
    assert (seen[0][1:], done[0]) == ((["acme/ocr:2.0"], 1), ("Done", [], 0))


def test_a_cluster_that_hangs_is_stale_and_told_while_the_read_still_waits(world):
    followed, stop, told, seen = established(world, 1), threading.Event(), threading.Event(), []

    def hang():
        for seconds in (14, 2):
            world.clock.sleep(seconds)
            state, now = watcher.state, world.clock.wall()
            status, values = state.json(now), gauges(state, now)
            seen.append((status["in_sync"], values["dectl_in_sync"], values.get("dectl_holds")))
        seen.append(banner(state, concerns(state, now), now).headline)
        told.wait(30)
        stop.set()

    on_error = Observer(on_event=lambda event: event.kind == "error" and told.set())
    watcher = followed.start(on_error, interval=5)
    followed.round()
    with world.wrapped(once(lambda _: True, hang)):
        watcher.run(stop)
    assert seen == [(True, 1, 0), (False, 0, None), "Stale: cannot read the cluster"]
    assert [each.kind for each in followed.events if each.is_alert] == ["error", "recovered"]
    assert watcher.state.in_sync(world.clock.wall())


def test_a_cluster_that_hangs_from_the_start_is_stale_too(world):
    followed, seen = established(world, 1), []

    def hang():
        for seconds in (44, 2):
            world.clock.sleep(seconds)
            state, now = followed.watcher.state, world.clock.wall()
            seen.append((state.is_stale(now), banner(state, concerns(state, now), now).headline))

    followed.start(interval=5)
    with world.wrapped(once(lambda _: True, hang)):
        followed.round()
    assert seen == [(False, "Waiting for the first round"), (True, "Cannot read the cluster")]
    assert (followed.status["stale"], followed.status["in_sync"]) == (False, True)


def test_an_edit_is_called_saved_or_deployed_as_drift_calls_it(world):
    followed = established(world, 1)
    followed.start()
    timeout = "manifest.function_deployments.ocr.resources.timeout"
    world.ui.edit("pipeline/scans-01", {timeout: 91}, deploy=False)
    followed.round()
    assert "<b>91</b> on the cluster (saved, not deployed)" in page_of(followed)
    world.ui.deploy("pipeline/scans-01")
    world.ui.edit("pipeline/scans-01", {timeout: 92}, deploy=False)
    followed.round()
    assert "<b>91</b> deployed, <b>92</b> saved" in page_of(followed)


def test_every_failed_pipeline_and_every_broken_file_is_shown(world):
    followed = established(world, 7, {"acme/ocr:2.0": "crashes"}, rollout={"waves": []})
    release(world, "2.0")
    followed.push()
    watcher = followed.start(apply=True)
    followed.round()
    names = [f"pipeline/scans-0{number}" for number in range(1, 8)]
    assert [each["address"] for each in followed.status["errors"][0]["details"]] == names
    assert all(f"<b>{name}</b>: " in page_of(followed) for name in names)
    assert sum(("bad", "apply failed") in row.notes for row in rows(watcher.state)) == 7
    for number in (1, 2, 3):
        declare_pipeline(world, f"scans-0{number}", image_tga="3")
    followed.push()
    followed.round()
    assert all(f"<b>pipelines/scans-0{number}.yaml:" in page_of(followed) for number in (1, 2, 3))


def test_a_deletion_by_hand_that_an_apply_undid_is_shown_and_told(world):
    followed = established(world, 2)
    followed.start(apply=True)
    world.ui.delete("pipeline/scans-02")
    assert followed.round() == ("applied", ["applied"])
    deed = "create pipeline/scans-02 (it had been deleted on the cluster)"
    assert followed.status["rounds"][0]["did"] == deed
    assert any(e.is_alert and "deleted on the cluster" in e.message for e in followed.events)
    followed.round()
    assert page_of(followed).count(deed) == 2
