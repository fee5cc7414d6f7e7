"""The options that a suggested command needs to reach the same project and environment."""

from dectl.model.files.desired import Desired
from dectl.model.masking import MASK
from dectl.workspace.workspace import Workspace


def shared_options(
    workspace: Workspace, *, folder: bool = True, desired: Desired | None = None
) -> tuple[str, ...]:
    """Return this run's `-e`, `-C` and `--var` options, with possible credentials masked.

    `folder=False` leaves out `-C`. `desired` saves loading the project again.
    """
    options = ["-e", workspace.environment.name]
    if folder and workspace.directory != workspace.host.cwd.resolve():
        options += ["-C", str(workspace.directory)]
    if not workspace.variables:
        return tuple(options)
    hidden = workspace.credential_variables(desired or workspace.load().desired)
    for name, value in workspace.variables.items():
        options += ["--var", f"{name}={MASK if name in hidden else value}"]
    return tuple(options)
