"""Finding objects that an environment owns by what someone typed."""

from collections.abc import Sequence
from dataclasses import replace

from dectl.model.naming import resolve
from dectl.model.observed import Observed
from dectl.workspace.workspace import Workspace


def observe_owned(workspace: Workspace, typed: Sequence[str]) -> Observed:
    """Read only the owned objects that the texts could mean."""
    owner = workspace.environment.owner
    observed = workspace.backend.observe(lambda each, _: bool(resolve(typed, [each], owner.prefix)))
    owned = {each: live for each, live in observed.objects.items() if live.is_owned_by(owner)}
    return replace(observed, objects=owned)
