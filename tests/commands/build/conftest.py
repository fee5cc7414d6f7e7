from contextlib import ExitStack

import pytest
from support.builder import StandIn, build_settings, staging_variables
from support.world import World


@pytest.fixture
def world():
    with World("paperwork") as world:
        world.environ |= staging_variables(world)
        yield world
        assert list((world.scratch / "staging").iterdir()) == []


@pytest.fixture(autouse=True)
def builder(world):
    """Its folder comes first on the PATH, so that no real vastde is ever run."""
    with ExitStack() as stack:
        builder = StandIn(world.scratch / "builder", stack)
        world.environ["PATH"] = f"{builder.folder}:{world.environ['PATH']}"
        with build_settings(world) as build:
            build.update(registry=f"http://{builder.host}", command=["builder"])
        world.commit()
        yield builder
