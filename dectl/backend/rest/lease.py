"""A lease on the wire: a Draft pipeline, since creating by name is the API's one atomic step."""

from dectl.backend.protocol import Lease
from dectl.backend.rest.session import Row
from dectl.model.address import vrn
from dectl.model.cluster.observed import State
from dectl.model.forms.pipeline import Place, place
from dectl.model.stamp import LEASE_PREFIX, TAG_PREFIX, Owner, short_hash

_RUN = f"{TAG_PREFIX}1.run"
_EXPIRES = f"{TAG_PREFIX}1.expires"


def lease_name(owner: Owner) -> str:
    return LEASE_PREFIX + short_hash(str(owner), 12)


def to_body(lease: Lease, server_time: float) -> Row:
    tags = [f"{_RUN}:{lease.run}", f"{_EXPIRES}:{server_time + lease.seconds_left:.0f}"]
    return draft(lease_name(lease.owner), lease.holder, tags, lease.place)


def draft(name: str, description: str, tags: list[str], where: Place) -> Row:
    """The body of a pipeline that has no manifest, and exists only to hold tags."""
    return {
        "name": name,
        "description": description,
        "tags": tags,
        "kubernetes_cluster_vrn": vrn("kubernetes-clusters", where.cluster),
        "namespace": where.namespace,
    }


def to_lease(row: Row, owner: Owner, server_time: float) -> Lease:
    """A lease whose expiry cannot be read never expires; `dectl unlock` clears it."""
    tags = dict(tag.partition(":")[::2] for tag in row.get("tags") or ())
    expires = tags.get(_EXPIRES, "")
    return Lease(
        owner,
        tags.get(_RUN, ""),
        row.get("description") or "an unknown holder",
        place(row),
        float(expires) - server_time if expires.isdecimal() else float("inf"),
        row["guid"],
        releasing=row.get("status") == State.DELETING,
    )
