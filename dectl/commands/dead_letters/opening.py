"""Opens an environment's broker: Kafka, or the embedded simulator's."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dectl.backend.broker import Broker
from dectl.workspace.broker import open_kafka
from dectl.workspace.workspace import Workspace


@contextmanager
def open_broker(workspace: Workspace) -> Iterator[Broker]:
    environment = workspace.environment
    scheme, _, path = environment.url.partition(":")
    if scheme != "sim":
        with open_kafka(workspace) as broker:
            yield broker
        return

    from dectl.commands.dead_letters.embedded import EmbeddedBroker
    from dectl.workspace.embedded import open_simulator, state_or_stand_in

    with (
        state_or_stand_in(workspace.root / path, workspace.host) as file,
        open_simulator(file, environment.fixture, workspace.host.clock) as opened,
        ExitStack() as cleanup,
    ):
        yield EmbeddedBroker(workspace, opened, cleanup)
