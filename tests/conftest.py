"""Fixtures for tests that drive the CLI against the simulator."""

import gc
import hashlib
import os
from functools import cache

import pytest
from support.world import World

_CORES = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def pytest_addoption(parser):
    parser.addoption(
        "--update-transcripts",
        action="store_true",
        help="rewrite the expected output in tests/acceptance and docs/guides",
    )


def pytest_collection_finish():
    """Modules and collected tests stay to the end, so the collector need not keep visiting them."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="module", autouse=True)
def _survivors_frozen():
    """The same for what earlier modules imported and cached: each round of `watch` collects."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _one_core_for_each_worker():
    """Threads and child processes take turns, which costs a fifth less within one core."""
    if len(_CORES) == int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "-1")):
        number = int(os.environ["PYTEST_XDIST_WORKER"].removeprefix("gw"))
        os.sched_setaffinity(0, [_CORES[number % len(_CORES)]])


@pytest.fixture
def every_core():
    """For a race: the threads and processes that the test starts truly run side by side."""
    if not _CORES:
        yield
        return
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, _CORES)
    yield
    os.sched_setaffinity(0, own)


@pytest.fixture(scope="session", autouse=True)
def _each_scrypt_once():
    """A secret's fingerprint is slow on purpose, and tests ask for the same few again and again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hashlib, "scrypt", cache(hashlib.scrypt))
        yield


@pytest.fixture(scope="session", autouse=True)
def _no_installs():
    """Function code uses the tests' own packages, so no registry or user's cache is touched."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DECTL_NO_INSTALL", "1")
        yield


@pytest.fixture
def world():
    """A copy of examples/thumbnails, and an empty cluster in this process."""
    with World() as world:
        yield world


@pytest.fixture
def kafka():
    """A broker on loopback, with the simulator's two topics."""
    from support.kafka import MockKafka

    with MockKafka() as kafka:
        yield kafka


@pytest.fixture(params=["embedded", "http"])
def each_world(request):
    """The same, once in this process and once over HTTP on loopback."""
    with World(http=request.param == "http") as world:
        yield world
