import pytest
from support.world import World


@pytest.fixture
def world():
    with World(example=None) as world:
        yield world
