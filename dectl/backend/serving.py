"""What a pipeline may still be running."""

from collections.abc import Mapping
from dataclasses import replace

from dectl.backend.parallel import in_parallel
from dectl.backend.protocol import Backend, ListsRevisions
from dectl.model.address import Address
from dectl.model.cluster.observed import Live, State

_REVISIONS_READ = 50


def with_earlier_versions(backend: Backend, objects: Mapping[Address, Live]) -> dict[Address, Live]:
    """Add the earlier revisions to each pipeline whose last rollout has not ended Ready.

    One of them may still be serving, and the API does not say which.
    """
    if not isinstance(backend, ListsRevisions):
        return dict(objects)

    def completed(live: Live) -> Live:
        revisions = backend.revisions(live, _REVISIONS_READ)
        return replace(live, earlier=tuple(revision.spec for revision in revisions))

    unsettled = list(filter(_may_serve_earlier, objects.values()))
    return {**objects, **{live.address: live for live in in_parallel(completed, unsettled)}}


def _may_serve_earlier(live: Live) -> bool:
    has_earlier = (live.deployed_revision or 0) > 1
    return has_earlier and live.status.state not in (State.READY, State.DELETING)
