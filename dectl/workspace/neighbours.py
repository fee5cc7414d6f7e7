"""What the other environments on a preview's tenant declare."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Desired
from dectl.project.config import Config
from dectl.workspace.workspace import Workspace


def declared_by_neighbours(workspace: Workspace) -> Iterator[Desired]:
    """Yield each as it is with no `--var`, which leaves out the environments that need one.

    The preview's own environment is among them if it has no prefix that way.
    """
    config, preview = Config.read(workspace.tree), workspace.environment
    environments = list(config.neighbours(replace(preview, overrides={})))
    with suppress(DectlError):
        own = config.environment(preview.name, {})
        if not own.owner.prefix:
            environments.append(own)
    for environment in environments:
        with suppress(DectlError):  # using that environment reports it
            objects, _ = workspace.project.reader.declare(environment, environment.variables, ())
            yield Desired(environment.owner, objects)
