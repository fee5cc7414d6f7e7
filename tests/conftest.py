"""Fixtures for tests that drive the CLI against the simulator."""

import pytest
from support.world import World


def pytest_addoption(parser):
    parser.addoption(
        "--update-transcripts",
        action="store_true",
        help="rewrite expected.txt and writes.txt in tests/acceptance",
    )


@pytest.fixture
def world():
    """A copy of examples/thumbnails, and an empty cluster in this process."""
    with World() as world:
        yield world


@pytest.fixture(params=["embedded", "http"])
def each_world(request):
    """The same, once in this process and once over HTTP on loopback."""
    with World(http=request.param == "http") as world:
        yield world
