"""Opening the client of container registries for a workspace."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dectl.backend.registry import RegistryAccess, RegistryClient
from dectl.backend.trust import is_on, operator_sets_trust
from dectl.workspace.workspace import Workspace


@contextmanager
def open_registries(workspace: Workspace) -> Iterator[RegistryClient]:
    """Nothing is read or sent before the first look-up."""
    host = workspace.host
    access = RegistryAccess(
        environ=host.environ,
        cwd=host.cwd,
        ca_file=_ca_file(workspace),
        listed_hosts_only=is_on(host.environ, "DECTL_CONFINE"),
        clock=host.clock,
        trace=host.trace,
        hide=lambda secret: host.mask.learn([secret], []),
    )
    with closing(RegistryClient(access)) as client:
        yield client


def _ca_file(workspace: Workspace) -> Path | None:
    """The operator's CA, or else the environment's if dectl.yaml is trusted to name one."""
    environ = workspace.host.environ
    if given := environ.get("DECTL_CA_FILE"):
        return workspace.host.cwd / given
    if operator_sets_trust(environ) or is_on(environ, "DECTL_CONFINE"):
        return None
    return workspace.environment.ca_file
