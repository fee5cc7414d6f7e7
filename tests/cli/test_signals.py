"""Real processes that are interrupted or killed while they wait."""

import os
import signal
import subprocess
import sys
from pathlib import Path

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


# The system may hand a process's signal to any of its threads.
SIGNALLED_ON_ANOTHER_THREAD = """
import signal, sys, threading
from dectl.cli import run

def take_the_signal():
    sys.stdin.readline()
    signal.raise_signal(signal.SIGTERM)

threading.Thread(target=take_the_signal, daemon=True).start()
run()
"""


def test_the_simulator_stops_on_a_signal_that_does_not_wake_its_main_thread(tmp_path):
    command = ["sim", "serve", "--port=0", "--state=sim.db"]
    with subprocess.Popen(
        [sys.executable, "-c", SIGNALLED_ON_ANOTHER_THREAD, *command],
        cwd=tmp_path,
        env=os.environ | {"DECTL_TOKEN": "sim"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            assert server.stdout.readline().startswith("Serving")
            server.communicate("\n", timeout=20)
        finally:
            server.kill()
    assert server.returncode == 0


def test_a_signal_that_lands_in_a_finaliser_still_stops_the_run():
    program = """
import signal, threading
from dectl.cli.process import stop_on_signals
class Finalised:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
stop_on_signals()
try:
    Finalised()
    threading.Event().wait(20)
except KeyboardInterrupt:
    print("stopped")
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("stopped\n", "")


@pytest.mark.parametrize(
    ("command", "code", "hint"),
    [
        ("status", 130, None),
        ("plan", 130, None),
        ("apply --yes", 130, "`dectl plan` shows what is left to do."),
        ("destroy --yes", 130, "`dectl status` shows how far it got."),
        ("watch --ref main --once", 130, None),
        ("watch --ref main", 0, None),
    ],
)
def test_an_interrupt_during_start_up(world, monkeypatch, command, code, hint):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Path, "resolve", interrupt)
        run = world.dectl(command)
    assert (run.code, "interrupted" in run.stderr) == (code, bool(code))
    assert hint in run.stderr if hint else "dectl " not in run.stderr
