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
from support.manual import CLOCK, blocks, hotfix, run
from support.program import dectl_program
from support.releases import ship, start
from support.world import World


def test_runbook(world):
    a_hotfix, a_bad_release, events_failed = blocks("runbook", "sh")
    world.commit()
    world.git("init", "--quiet", "--bare", "../origin")
    world.git("remote", "add", "origin", "../origin")
    world.git("push", "--quiet", "--set-upstream", "origin", "main")
    world.apply()
    hotfix(world)
    run(world, a_hotfix)
    world.apply()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    world.commit()
    world.apply()
    run(world, a_bad_release)
    run(world, events_failed.replace("NAME", "thumbnails"))
    assert world.simulator.running("thumbnails")["thumbnailer"].endswith(":1.0.0")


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


def test_the_failed_release_in_the_manual_is_real():
    with World(None) as world:
        start(world, defaults={"link": {"config": {"retries": 3}}}, images={"2.0": "fails"})
        output = ship(world, "2.0", code=3).output
    shown = blocks("releasing", "text")[0].partition("...\n")[2]
    assert CLOCK.sub("", shown) in CLOCK.sub("", output)


def test_the_settings_for_releases_are_valid():
    settings = yaml.safe_load(*blocks("releasing", "yaml"))
    canary = yaml.safe_load(blocks("releasing", "diff")[0].partition("+")[2])
    with World(None) as world:
        declare_fleet(world, 1, **settings)
        declare_pipeline(world, "scans-canary", **canary)
        world.holds(traffic={"*": 1})
        world.apply()
        assert running(world) == {"scans-01": "1.0", "scans-canary": "1.3.0-rc1"}


@pytest.mark.parametrize("block", blocks("simulator", "sh"))
def test_simulator(tmp_path, block):
    before, _, after = block.partition("dectl ")
    environ = os.environ | dict(pair.split("=") for pair in before.split())
    command = [sys.executable, "-m", "dectl", *shlex.split(after.replace("8080", "0"))]
    with subprocess.Popen(command, cwd=tmp_path, env=environ, stdout=subprocess.PIPE) as server:
        announced = server.stdout.readline()
        server.terminate()
    assert announced.startswith(b"Serving tenant sim at http://127.0.0.1:")
