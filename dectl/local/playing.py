"""Playing events through a simulator's database with the project's own code."""

from collections.abc import Iterator
from contextlib import contextmanager

from dectl.local.function_code import CodeOptions, open_code
from dectl.local.values import with_simulate_values
from dectl.local.virtualenvs import RequirementsError
from dectl.model.diagnostics import DectlError
from dectl.simulator import Simulator
from dectl.simulator.events.kept_buckets import kept_buckets
from dectl.simulator.events.plane import EventPlane
from dectl.simulator.events.s3_access import WithS3
from dectl.workspace.workspace import Workspace


@contextmanager
def open_plane(
    workspace: Workspace, simulator: Simulator, options: CodeOptions
) -> Iterator[EventPlane]:
    """A function starts with its first event. The buckets are saved when the block ends."""
    with (
        kept_buckets(simulator.database) as buckets,
        open_code(workspace, lambda: workspace.load().desired, options) as code,
    ):
        environment = workspace.environment
        connected = with_simulate_values(WithS3(code, buckets), environment)
        buckets.create(*environment.simulate.buckets)
        flat = environment.simulate.flat_events
        try:
            yield EventPlane(simulator, connected, buckets=buckets, flat_events=flat)
        except RequirementsError as failure:
            raise DectlError([failure.diagnostic]) from None
