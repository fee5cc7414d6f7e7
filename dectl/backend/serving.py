"""What a pipeline may still be running."""

from collections.abc import Mapping
from dataclasses import replace

from dectl.backend.protocol import Backend, ListsRevisions
from dectl.model.address import Address
from dectl.model.observed import Live, State

_REVISIONS_READ = 50


def with_earlier_versions(backend: Backend, objects: Mapping[Address, Live]) -> dict[Address, Live]:
    """Until a rollout ends well, an earlier revision serves on, and the API does not say which."""

    def completed(live: Live) -> Live:
        if (live.deployed_revision or 0) < 2 or live.status.state in (State.READY, State.DELETING):
            return live
        if not isinstance(backend, ListsRevisions):
            return live
        revisions = backend.revisions(live, _REVISIONS_READ)
        return replace(live, earlier=tuple(revision.spec for revision in revisions))

    return {address: completed(live) for address, live in objects.items()}
