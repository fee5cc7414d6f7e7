"""Watchers as real processes, with a Git remote, and the simulator over HTTP in real time."""

import os
import re
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack

import httpx
import pytest
from support.faults import is_write
from support.fleet import declare_fleet, release, running
from support.hook import hook
from support.world import World
from werkzeug import Request, Response

from dectl.apply.lease import LEASE_SECONDS
from dectl.backend.clock import Clock

EDITED = "pipeline/scans-02"


class RealClock(Clock):
    """The cluster's time can be put forward."""

    ahead = 0

    def wall(self):
        return time.time() + self.ahead


def eventually(look):
    deadline = time.monotonic() + 90
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Watcher:
    """`dectl watch --apply` in a clone of its own."""

    def __init__(self, world, name, environ):
        self._cluster, self._log = world.url, world.scratch / f"{name}.log"
        if not (clone := world.scratch / name).exists():
            world.git("clone", "--quiet", (world.scratch / "remote.git").as_uri(), clone)
        words = ["watch", "--apply", "--interval=0.3s", "--listen=127.0.0.1:0"]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "dectl", *words],
                cwd=clone,
                env={"PATH": os.environ["PATH"], "HOME": str(world.scratch), **environ},
                stdout=log,
                stderr=log,
            )

    def said(self):
        assert self.process.poll() is None, self._log.read_text()
        return self._log.read_text()

    def get(self, path):
        [url] = eventually(
            lambda: set(re.findall(r"http://127\.0\.0\.1:\d+", self.said())) - {self._cluster}
        )
        return httpx.get(url + path, trust_env=False, verify=False).raise_for_status()

    def status(self, holds=lambda status: status["rounds"]):
        return eventually(lambda: holds(now := self.get("/status.json").json()) and now)

    def in_sync_with(self, commit):
        return self.status(lambda status: status["in_sync"] and status["commit"] == commit)

    def stop(self):
        self.process.terminate()
        return self.process.wait()


@pytest.fixture
def world():
    """Three pipelines run 1.0, which is the tip of the remote's main."""
    with World(example=None, http=True) as world:
        world.environ = {"DECTL_TOKEN": "sim"}
        environments = {"local": {"url": world.url, "tenant": "sim"}}
        declare_fleet(world, 3, environments=environments, rollout={"waves": []})
        world.commit()
        world.git("clone", "--quiet", "--bare", ".", world.scratch / "remote.git")
        world.apply()
        world.clock = RealClock()
        world.holds()  # opens the simulator again, with that clock
        world.configure(rollout_seconds=1)
        yield world


@pytest.fixture
def start(world):
    with ExitStack() as cleanup:

        def start(name="watcher", **environ):
            watcher = Watcher(world, name, world.environ | environ)
            cleanup.enter_context(watcher.process)
            cleanup.callback(watcher.process.kill)
            return watcher

        yield start


def push(world, tag):
    release(world, tag)
    commit = world.commit(f"Release {tag}")
    world.git("push", "--quiet", world.scratch / "remote.git", "main")
    return commit


def number(status):
    return status["rounds"][0]["number"]


def test_a_push_goes_live_in_the_next_round_and_an_edit_is_told_once_and_kept(world, start):
    with hook() as chat:
        watcher = start(DECTL_WEBHOOK_URL=chat.url)
        watcher.status()
        commit = push(world, "2.0")
        ended = number(watcher.status())
        rounds = watcher.in_sync_with(commit)["rounds"]
        [applied] = [each for each in rounds if each["result"] == "applied"]
        assert applied["number"] <= ended + 2  # one round may have fetched just before the push
        assert set(running(world).values()) == {"2.0"}

        world.ui.edit(EDITED, {"description": "Mended by hand"}, deploy=False)
        earlier = len(world.requests)
        found = number(watcher.status(lambda status: status["findings"]))
        status = watcher.status(lambda status: number(status) > found)
        assert [each["address"] for each in status["findings"]] == [EDITED]
        assert "Mended by hand" in watcher.get("/").text
        metrics = watcher.get("/metrics").text.splitlines()
        assert {"dectl_drift_findings 1.0", "dectl_in_sync 0.0"} <= set(metrics)
        assert watcher.stop() == 0

    posted = list(chat.posts.queue)
    assert [each["event"] for each in posted] == ["applied", "drift-found"]
    assert EDITED in posted[1]["text"]
    assert [each for each in world.requests[earlier:] if each.is_write] == []
    assert world.ui.read(EDITED)["description"] == "Mended by hand"


class Turns:
    """Middleware that knows callers by their token, and notes who held the lease at each write."""

    def __init__(self, callers):
        self.writes, self.asked = [], set()
        self._holder, self._lease = None, "no lease"
        self._all_ask, self._one_at_a_time = threading.Barrier(callers), threading.Lock()

    def __call__(self, app):
        @Request.application
        def noted(request):
            caller = request.headers["Authorization"].split()[-1]
            request.environ["HTTP_AUTHORIZATION"] = "Api-Token sim"
            if not is_write(request):
                return app
            if caller not in self.asked:
                self.asked.add(caller)
                self._all_ask.wait(60)
            with self._one_at_a_time:
                answer = Response.from_app(app, request.environ, buffered=True)
                self._note(caller, request, answer)
            return answer

        return noted

    def _note(self, caller, request, answer):
        if request.path.endswith(self._lease):
            self._holder = None if request.method == "DELETE" else self._holder
        elif request.method == "POST" and re.search(rb"dectl-lease-\w+\b(?!-unv)", answer.data):
            if answer.status_code == 201:
                self._holder, self._lease = caller, answer.json["guid"]
        else:
            self.writes.append((caller, self._holder))


@pytest.mark.usefixtures("every_core")
def test_two_watchers_and_a_ci_apply_take_turns(world, start):
    world.wrap(turns := Turns(3))
    commit, earlier = push(world, "2.0"), len(world.requests)
    watchers = [start(name, DECTL_TOKEN=name) for name in ("first", "second")]
    world.apply(env={"DECTL_TOKEN": "ci"})
    for watcher in watchers:
        rounds = watcher.in_sync_with(commit)["rounds"]
        assert [each["error"] for each in rounds if each["error"]] == []
        assert watcher.stop() == 0

    assert turns.asked == {"first", "second", "ci"}
    [(writer, holder)] = set(turns.writes)
    assert writer == holder
    deploys = Counter(
        each.path for each in world.requests[earlier:] if each.path.endswith("deploy")
    )
    assert list(deploys.values()) == [1, 1, 1]
    assert set(running(world).values()) == {"2.0"}


def test_a_watcher_killed_in_an_apply_is_healed_by_its_restart(world, start):
    fatal = f"{world.ui.read('pipeline/scans-02')['guid']}/deploy"

    def dying(app):
        @Request.application
        def killing(request):
            if not request.path.endswith(fatal):
                return app
            killed.process.kill()
            return Response(status=502)

        return killing

    world.wrap(dying)
    commit = push(world, "2.0")
    killed = start()
    assert killed.process.wait(90) == -9
    world.wrap(None)
    assert running(world)["scans-02"] == "1.0"

    restarted = start()
    eventually(lambda: "waiting for the lease" in restarted.said())
    assert running(world)["scans-02"] == "1.0"
    world.clock.ahead = LEASE_SECONDS
    assert restarted.in_sync_with(commit)["findings"] == []
    assert restarted.stop() == 0
    assert set(running(world).values()) == {"2.0"}
    world.clock.ahead += 10  # a lease takes a moment to go
    assert sorted(row["name"] for row in world.ui.rows("pipelines")) == list(running(world))
    world.assert_converged()


def test_a_rollback_gets_the_lease_from_a_watcher_whose_release_crashes(world, start):
    world.holds(images={"acme/ocr:2.0": "crashes"})
    watcher = start()
    push(world, "2.0")
    watcher.status(lambda status: status["holds"])
    run = world.dectl("rollback pipeline/* --yes --lock-timeout 60")
    assert run.code == 0, run.output
    ended = number(watcher.status())
    watcher.status(lambda status: number(status) > ended + 1)
    assert set(running(world).values()) == {"1.0"}
    assert watcher.stop() == 0
