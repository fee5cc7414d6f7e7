"""Values that the cluster picks when a file leaves them open, and so are not compared."""

from dectl.model.address import Kind
from dectl.model.kinds import KINDS
from dectl.model.kinds.trigger import hides_source_types
from dectl.model.shapes import Spec

_SOURCE_TYPES = (("S3",), ("NFS4",), ("NFS4", "S3"))


def as_asked(kind: Kind, live: Spec, asked: Spec) -> Spec:
    """Return `live` without the values that `asked` leaves to the cluster."""
    if live != asked:
        for mask in KINDS[kind].masks:
            live = mask(live, asked)
    return live


def possible_requests(kind: Kind, live: Spec, asked: Spec) -> list[Spec]:
    """Return the requests that could have produced `live`, those closest to `asked` first."""
    requests = [live]
    for mask in KINDS[kind].masks:
        variants = [v for each in requests for v in (mask(each, asked), each, mask(each, {}))]
        requests = [v for index, v in enumerate(variants) if v not in variants[:index]]
    if hides_source_types(live):
        return [each | {"source_types": types} for each in requests for types in _SOURCE_TYPES]
    return requests
