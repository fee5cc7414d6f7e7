"""What the other environments on a preview's tenant declare."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Desired
from dectl.project.config import Config
from dectl.workspace.workspace import Workspace


def declared_by_neighbours(workspace: Workspace) -> Iterator[Desired]:
    """Yield what each environment in the tenant declares without any `--var`.

    Environments that need a `--var` are left out. The preview's own environment is included if,
    without one, it has no prefix.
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
