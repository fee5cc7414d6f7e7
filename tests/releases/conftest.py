import pytest
from support.world import World


@pytest.fixture
def world():
    with World(example=None, http=True) as world:
        yield world
