"""The pages on releasing and recovering are true."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml
from support.clock import VirtualClock
from support.fleet import declare_fleet, declare_pipeline, running
from support.folder import REPOSITORY
from support.manual import blocks, hotfix, run
from support.program import dectl_program
from support.world import World

from dectl import Follower
from dectl.watch.loop import Watcher
from dectl.watch.page import document
from dectl.watch.state import WatchOptions
from dectl.workspace.host import Host


def test_failed_release(reader):
    pages = []

    def open_the_page():
        host = Host(environ={}, clock=reader.tenant.clock)
        with Follower(reader.home / "scans", host=host) as follower:
            watcher = Watcher(follower, WatchOptions(apply=True))
            watcher.run_round()
        pages.append(document.render(watcher.state, host.clock.wall()))

    reader.before['git commit --quiet -am "Release ocr 1.3.1"'] = open_the_page
    reader.follow("failed-release")

    page = words(re.sub(r"<[^>]*>", " ", *pages))
    for passage in blocks("failed-release", "text")[0].split("...\n"):
        assert words(passage) in page
    _, status = reader.run("dectl status --check")
    assert set(re.findall(r"acme/ocr:(\S+)", status)) == {"1.3.1"}


def words(text):
    return " ".join(text.split())


def test_failed_events(reader):
    reader.follow("failed-events")

    on_a_cluster = blocks("failed-events", "yaml")[-1]
    (reader.home / "notes/certs").mkdir()
    (reader.home / "notes/certs/broker.pem").touch()
    with (reader.home / "notes/dectl.yaml").open("a") as settings:
        settings.write(on_a_cluster.removeprefix("environments:\n"))
    code, output = reader.run("dectl validate -e prod")
    assert code == 0, output


def test_runbook(world):
    steps = (block.replace("NAME", "thumbnails") for block in blocks("runbook", "sh"))
    look, bad_release, is_down, events_failed, a_hotfix, drifted, blocked, waits = steps
    world.commit()
    world.git("init", "--quiet", "--bare", "../origin")
    world.git("remote", "add", "origin", "../origin")
    world.git("push", "--quiet", "--set-upstream", "origin", "main")
    world.apply()
    run(world, look)

    world.ui.delete("pipeline/thumbnails")
    run(world, is_down)
    world.assert_converged()

    hotfix(world)
    run(world, drifted)
    world.assert_converged()

    hotfix(world)
    run(world, a_hotfix)
    world.apply()

    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    world.commit()
    world.apply()
    run(world, bad_release + events_failed + blocked + waits)
    assert world.simulator.running("thumbnails")["thumbnailer"].endswith(":1.0.0")
    world.apply(code=3)


def test_the_fleet_example_plays():
    with dectl_program(VirtualClock()) as program:
        command = [REPOSITORY / "examples/fleet/play", program]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    _, _, failure, held, fix, canary, promotion, end = done.stdout.split("\n=== ")
    assert re.findall(r"pipeline/(\w+) +Ready, .*verified: ", canary) == ["receipts"]
    assert set(re.findall(r"pipeline/(\w+) +saved", failure)) == {"claims"}
    assert "Plan: 1 to verify, 5 blocked." in held
    assert "Wave 1 of 2: pipeline/claims\n" in fix
    assert "Wave 1 of 2: pipeline/receipts (verified only" in promotion
    assert not re.search(r"pipeline/receipts +saved", promotion)
    assert set(re.findall(r"scans/ocr:(\S+)", end)) == {"1.1.0"}


def test_the_settings_for_releases_are_valid():
    settings = yaml.safe_load(*blocks("releasing", "yaml"))
    canary = yaml.safe_load(blocks("releasing", "diff")[0].partition("+")[2])
    with World(None) as world:
        declare_fleet(world, 7, **settings)
        declare_pipeline(world, "scans-canary", **canary)
        world.holds(traffic={"*": 1})
        world.apply()
        assert running(world)["scans-canary"] == "1.3.0-rc1"
        assert set(running(world).values()) == {"1.0", "1.3.0-rc1"}

        declare_pipeline(world, "scans-canary")
        world.edit("functions/ocr.yaml", "1.0", "2.0")
        assert blocks("releasing", "text")[0] in world.dectl("plan").stdout


def test_an_apply_on_the_simulator_can_skip_the_wait():
    local = yaml.safe_load(blocks("simulator", "yaml")[0])["environments"]["local"]
    with World(None) as world:
        declare_fleet(world, 1, rollout=local["rollout"])
        world.holds(traffic={"*": 0.1})
        world.apply()
        world.clock.sleep(120)
        world.edit("functions/ocr.yaml", "1.0", "2.0")
        assert "waiting for" not in world.apply().output


@pytest.mark.parametrize("block", blocks("simulator", "sh"))
def test_simulator(tmp_path, block):
    before, _, after = block.partition("dectl ")
    environ = os.environ | dict(pair.split("=") for pair in before.split())
    command = [sys.executable, "-m", "dectl", *shlex.split(after.replace("8080", "0"))]
    with subprocess.Popen(command, cwd=tmp_path, env=environ, stdout=subprocess.PIPE) as server:
        announced = server.stdout.readline()
        server.terminate()
    assert announced.startswith(b"Serving tenant sim at http://127.0.0.1:")
