"""A real process that is interrupted or killed while it waits for a rollout."""

import os
import signal
import subprocess
import sys

import pytest
from support.world import World


@pytest.fixture
def waiting():
    """Yield a world and a `dectl apply` process that waits for a rollout which never ends."""
    with World(http=True) as world:
        world.edit("dectl.yaml", "sim:.dectl/local.db", f"{world.url}\n    tenant: sim")
        world.environ["DECTL_TOKEN"] = "sim"
        with subprocess.Popen(
            [sys.executable, "-m", "dectl", "apply", "--yes"],
            cwd=world.root,
            env={"PATH": os.environ["PATH"], **world.environ},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            assert any("deploying revision 1" in line for line in process.stderr)
            yield world, process
            process.kill()


def leases(world):
    world.settle()
    return [row["name"] for row in world.ui.rows("pipelines") if row["name"] != "thumbnails"]


@pytest.mark.parametrize("signals", [[signal.SIGINT], [signal.SIGTERM, signal.SIGINT]])
def test_a_signal_releases_the_lease_and_says_what_was_done(waiting, signals):
    world, process = waiting
    for number in signals:
        process.send_signal(number)
    stdout, _ = process.communicate()
    assert process.returncode == 130
    assert "function/indexer: done" in stdout
    assert "pipeline/thumbnails: interrupted" in stdout
    assert leases(world) == []


def test_unlock_clears_the_lease_of_a_killed_run(waiting):
    world, process = waiting
    process.kill()
    process.wait()
    unconfirmed = world.dectl("unlock")
    assert unconfirmed.code == 1
    assert "The lease is held by" in unconfirmed.stderr
    assert len(leases(world)) == 1
    assert "Cleared the lease of" in world.dectl("unlock --yes").stdout
    assert leases(world) == []
    assert world.dectl("unlock").stdout == "There is no lease.\n"
