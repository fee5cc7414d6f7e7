"""`status --check` needs few threads, and work in proportion to the pipelines."""

import sqlite3
import subprocess
import sys
import threading
import time

import pytest
from support.releases import start
from support.world import World

from dectl.backend.parallel import READERS, in_parallel


def test_nested_reads_share_one_bound():
    threads = set()
    before = threading.active_count()

    def read(number):
        threads.add(threading.active_count() - before)
        time.sleep(0.002)  # as a request would
        return number

    answers = in_parallel(lambda _: in_parallel(read, range(30)), range(30))
    assert answers == [list(range(30))] * 30
    assert 1 < max(threads) <= 2 * READERS  # a thread is counted until it has quite ended


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_sixty_pipelines_are_checked_in_a_gibibyte_of_address_space():
    with World(example=None, http=True) as world:
        start(world, 60)
        with world.document("dectl.yaml") as config:
            for environment in config["environments"].values():
                environment |= {"url": world.url, "tenant": "sim"}
                environment.pop("fixture", None)
        script = 'ulimit -v 1048576; DECTL_TOKEN=sim exec "$0" -m dectl status --check'
        done = subprocess.run(
            ["bash", "-c", script, sys.executable], cwd=world.root, capture_output=True, text=True
        )
    assert (done.returncode, done.stdout.count("pipeline/scans-")) == (0, 60), done.stderr


def test_ten_times_the_pipelines_take_about_ten_times_the_work(monkeypatch):
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(steps.append)
        connection.row_factory = lambda _, row: steps.append(row) or row
        return connection

    def work(count):
        """Count the requests, and the statements and rows of the simulator's database."""
        with World(example=None) as world:
            start(world, count, rollout={"verify": {"for": "6s"}})
            steps.clear()
            run = world.dectl("status --check")
            assert run.code == 0, run.output
            return len(run.requests), len(steps)

    monkeypatch.setattr(sqlite3, "connect", counting)
    for few, many in zip(work(4), work(40), strict=True):
        assert few < many <= 11 * few
