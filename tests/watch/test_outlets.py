"""`dectl watch` with `--listen` and a webhook, from the command line."""

import json
import socket

import httpx
from support import secrets
from support.followed import Followed
from support.hook import PATH, hook
from support.remote import LOGIN, PASSWORD, TOKEN
from werkzeug import Request, Response

from dectl import ApplyOptions
from dectl.watch.server import ROUTES

TIMEOUT = "manifest.function_deployments.thumbnailer.resources.timeout"
KEY = "k3y-Zx81-vv02"
GAUGES = ("dectl_in_sync ", "dectl_drift_findings ")


def test_an_edit_is_served_and_posted_once_through_an_outage_and_no_secret_is(world, monkeypatch):
    secrets.set_up(world).environ |= {"KEY": KEY, "DECTL_TOKEN": TOKEN, **LOGIN}
    Followed(world)
    world.establish()
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    refuse = Request.application(lambda _: Response("down", 400))
    steps = [
        lambda: world.ui.edit("pipeline/thumbnails", {TIMEOUT: 90}),
        lambda: world.wrap(lambda _: refuse),
        lambda: None,
        lambda: world.wrap(None),
        lambda: world.ui.edit("pipeline/thumbnails", {TIMEOUT: 60}),
    ]
    served, gauges, sleep = [], [], world.clock.sleep

    def between_rounds(seconds, wake=None):
        sleep(seconds)
        if wake is None:
            return
        asked = len(world.requests)
        with httpx.Client(base_url=f"http://{address}", trust_env=False, verify=False) as client:
            answers = {path: client.get(path).raise_for_status().text for path in ROUTES}
        assert len(world.requests) == asked
        served.extend(answers.values())
        lines = answers["/metrics"].splitlines()
        gauges.append([float(line.split()[1]) for line in lines if line.startswith(GAUGES)])
        (steps.pop(0) if steps else wake.set)()

    monkeypatch.setattr(world.clock, "sleep", between_rounds)
    with hook() as receiver:
        command = f"watch -C ../clone --listen {address}"
        run = world.dectl(command, env={"DECTL_WEBHOOK_URL": receiver.url})
    assert (run.code, f"serving http://{address}" in run.stdout) == (0, True), run.output
    assert "loopback" not in run.output
    assert gauges == [[1, 0], [0, 1], [0], [0], [0, 1], [1, 0]]
    posts = list(receiver.posts.queue)
    assert [post["event"] for post in posts] == ["drift-found", "error", "recovered", "drift-gone"]
    assert "pipeline/thumbnails" in posts[0]["text"]
    everything = "".join([*served, json.dumps(posts), run.output])
    assert [secret for secret in (KEY, PASSWORD, TOKEN, PATH) if secret in everything] == []
    assert [
        world.dectl([*post["next"].split()[1:], "-C", "../clone"]).code for post in posts[:2]
    ] == [0, 0]


def test_once_delivers_before_it_exits_and_a_refusing_webhook_leaves_the_exit_code(world):
    followed = Followed(world)
    with hook(404) as receiver:
        world.environ["DECTL_WEBHOOK_URL"] = receiver.url
        run = followed.once("--apply -o json")
        assert [post["event"] for post in receiver.posts.queue] == ["applied"]
    *_, warning, last = map(json.loads, run.stdout.splitlines())
    assert (run.code, last["event"]) == (0, "round")
    assert warning["message"] == 'the webhook did not take "applied": HTTP 404'


def test_a_bad_address_stops_it_before_the_first_round(world):
    run = Followed(world).once("--apply --listen 9470")
    assert (run.code, run.requests) == (1, [])
    assert "Write HOST:PORT" in run.stderr


def test_a_rollout_of_half_an_hour_never_looks_stuck(world, monkeypatch):
    followed, sleep, margins = Followed(world), world.clock.sleep, []
    world.configure(rollout_seconds=1800)
    watcher = followed.start(apply=True, applying=ApplyOptions(timeout=2000))

    def sleep_and_probe(seconds, wake=None):
        sleep(max(seconds, 60), wake)
        margins.append(watcher.state.alive_until - world.clock.wall())

    monkeypatch.setattr(world.clock, "sleep", sleep_and_probe)
    assert watcher.run_round().duration >= 1800
    assert watcher.state.last.result == "applied"
    assert min(margins) > 0
