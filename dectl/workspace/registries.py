"""Asking container registries on behalf of a workspace."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dectl.backend.parallel import in_parallel
from dectl.backend.registry import (
    FoundImage,
    LoginRefused,
    RegistryAccess,
    RegistryClient,
    RegistryError,
)
from dectl.backend.trust import is_on, operator_sets_trust
from dectl.model.files.build import ImageTarget
from dectl.workspace.registry_memory import Answer
from dectl.workspace.workspace import Workspace

_LOGIN_PAUSE = 900.0


@contextmanager
def open_registries(workspace: Workspace) -> Iterator[RegistryClient]:
    """Yield a registry client. Nothing is read or sent before the first look-up."""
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


def look_up_images(
    workspace: Workspace, images: Collection[ImageTarget]
) -> dict[ImageTarget, Answer]:
    """Look up the images in parallel.

    If a registry cannot answer, its last answer is kept. Otherwise a short outage would make
    `watch` apply an image that it is still waiting for.
    """
    memory, now = workspace.registry_memory, workspace.host.clock.now()

    def look_up(image: ImageTarget) -> Answer:
        last, repository = memory.answers.get(image, Answer()), (image.registry, image.repository)
        until, refusal = memory.refusals.get(repository, (now, None))
        if now < until:  # trying a wrong password at each round could lock the account
            return last._replace(problem=refusal)
        try:
            found = _find(client, image, last.found)
        except RegistryError as failure:
            if isinstance(failure, LoginRefused):
                memory.refusals[repository] = now + _LOGIN_PAUSE, failure.diagnostics[0]
            return last._replace(problem=failure.diagnostics[0])
        return Answer(found, is_missing=found is None)

    with open_registries(workspace) as client:
        memory.answers = dict(zip(images, in_parallel(look_up, images), strict=True))
    return memory.answers


def _find(
    client: RegistryClient, image: ImageTarget, known: FoundImage | None
) -> FoundImage | None:
    """Look up an image. A known digest is not read again, as Docker Hub counts that as a pull."""
    if known and (found := client.look_up(image)) and found.digest == known.digest:
        return known
    return client.look_up(image, architectures=True)


def _ca_file(workspace: Workspace) -> Path | None:
    """The operator's CA, or else the environment's if dectl.yaml is trusted to name one."""
    environ = workspace.host.environ
    if given := environ.get("DECTL_CA_FILE"):
        return workspace.host.cwd / given
    if operator_sets_trust(environ) or is_on(environ, "DECTL_CONFINE"):
        return None
    return workspace.environment.ca_file
