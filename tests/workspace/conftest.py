import pytest

import dectl
from dectl.workspace.host import Host


@pytest.fixture
def host(world):
    return Host(environ={}, cwd=world.root, clock=world.clock, backends=world.backends)


@pytest.fixture
def workspace(world, host):
    world.commit()
    with dectl.Workspace(host=host) as workspace:
        yield workspace
