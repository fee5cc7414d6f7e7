"""What dectl needs from a cluster."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, runtime_checkable

from dectl.model.address import Address
from dectl.model.cluster.observed import Live, Observed, Pin, Revision, Status
from dectl.model.cluster.telemetry import Call, LogRecord, Metric, MetricQuery, Query, Series, Span
from dectl.model.cluster.topics import Topics
from dectl.model.cluster.window import Window
from dectl.model.diagnostics import DectlError
from dectl.model.forms.pipeline import Place
from dectl.model.forms.shapes import Spec
from dectl.model.record import Record
from dectl.model.stamp import Owner, Stamp

Filter = Callable[[Address, Stamp | None], bool]


class BackendError(DectlError):
    """The cluster refused a request, or could not be asked."""

    http_status: int | None = None
    at_login = False
    unreachable = False
    """No connection could be made, so any other request would fail as well."""


class Conflict(BackendError):
    """The name is taken, or the object is being deleted."""


class Unauthorized(BackendError):
    """The cluster refused the credentials, or what they were used for."""


class LostAnswer(BackendError):
    """A request got no clear answer, so a write may or may not have been stored."""

    retry_after = 0.0
    """How many seconds the cluster asked dectl to wait."""
    most_attempts = 5
    """How often a read is sent in all, the first attempt included."""


@dataclass(frozen=True)
class Lease:
    """One apply's exclusive right to write an owner's objects."""

    owner: Owner
    run: str
    holder: str
    place: Place
    seconds_left: float
    """By the cluster's clock; at or below zero once expired."""
    guid: str = ""
    releasing: bool = False

    @property
    def is_held(self) -> bool:
        return self.seconds_left > 0 and not self.releasing


class Backend(Protocol):
    """A cluster. Methods are called from several threads at once.

    A read that fails raises `BackendError`: an object is absent only if the cluster says so.
    A write is tried once, and raises `LostAnswer` if it may or may not have been stored.
    """

    def observe(self, wanted: Filter) -> Observed:
        """Read the platform, and the objects that `wanted` accepts; registries are optional."""

    def images(self, functions: Collection[Live]) -> Mapping[Pin, Spec]:
        """Read the image of every revision of these functions."""

    def find(self, address: Address, guid: str | None = None) -> Live | None:
        """Read one object by name; `guid` is where it was last seen."""

    def statuses(self, pipelines: Collection[Live]) -> Mapping[Address, Status]:
        """Read statuses in few requests; a pipeline that is gone is left out."""

    def save(
        self, address: Address, spec: Spec, stamp: Stamp | None, live: Live | None
    ) -> str | None:
        """Create the object, or replace `live` whole. Return its guid, if the cluster gave it."""

    def deploy(self, pipeline: Live) -> None:
        """Start rolling out the latest revision."""

    def delete(self, live: Live) -> None:
        """Start deleting; an object that is already gone is no error."""

    def write_secret(self, place: Place, name: str, entries: Mapping[str, str]) -> None: ...

    def read_lease(self, owner: Owner, guid: str | None = None) -> Lease | None: ...

    def write_lease(self, lease: Lease) -> None:
        """Renew the lease if it has a guid; otherwise create it atomically, or raise `Conflict`."""

    def delete_lease(self, lease: Lease) -> None: ...

    def logs(self, query: Query) -> Sequence[LogRecord]:
        """Oldest first."""

    def traces(self, query: Query) -> Sequence[Span]:
        """One span that sums up each trace, oldest first."""

    def spans(self, trace_id: str) -> Sequence[Span]: ...

    def close(self) -> None: ...


@runtime_checkable
class Creates(Protocol):
    """Optional in a backend. Without it, a create is a `save` between two `find`s."""

    def create(self, address: Address, spec: Spec, stamp: Stamp | None) -> Live | None:
        """Return the object as the cluster shows it, if it does. A taken name must be refused."""


@runtime_checkable
class DeletesSecrets(Protocol):
    """Optional in a backend. Without it, `destroy` lists the secrets that it leaves."""

    def delete_secret(self, place: Place, name: str) -> None:
        """A secret that is already gone is no error."""


class Users(NamedTuple):
    """The pipelines that use a function or trigger. `hidden` if some are not shown to this user."""

    pipelines: frozenset[Address] = frozenset()
    hidden: bool = False


@runtime_checkable
class KnowsUsers(Protocol):
    """Optional in a backend. Without it, only the visible manifests tell what is in use."""

    def users(self, live: Live) -> Users: ...


@runtime_checkable
class Verifies(Protocol):
    """Optional in a backend, unless `rollout.verify` is set. Without it, no events are judged.

    With it, `observe` returns every owner's record, and gives `unverified_since` to each pipeline
    that its owner's record calls unverified.
    """

    def cluster_time(self) -> float:
        """Seconds since the epoch at the cluster's last answer; up to a second early."""

    def latest_cluster_time(self) -> float:
        """The latest that the cluster's clock can read now."""

    def window(self, pipeline: str, after: float, until: float, most: int | None) -> Window:
        """Read the newest traces of that time: `most` events, or a bounded number of pages."""

    def spans(self, trace_id: str) -> Sequence[Span]: ...

    def read_record(self, owner: Owner) -> Record | None: ...

    def write_record(self, record: Record) -> None:
        """Replace the record if it has a guid; otherwise create it, or raise `Conflict`."""

    def delete_record(self, record: Record) -> None: ...


@runtime_checkable
class FollowsEvents(Verifies, Protocol):
    """Optional in a backend. Only `redrive` needs it."""

    def calls(self, pipeline: str, event_id: str, first_sent: float) -> Sequence[Call]:
        """A pipeline's attempts at one event, in every trace that the event has; oldest first."""


@runtime_checkable
class KeepsRevisions(Protocol):
    """Optional in a backend. Without it, a run restores only what it has moved itself."""

    def revision(self, pipeline: Live, number: int) -> Spec:
        """Read the pipeline with the manifest of an earlier revision."""


@runtime_checkable
class ListsRevisions(Protocol):
    """Optional in a backend. Only `history --cluster` needs it."""

    def revisions(self, live: Live, limit: int) -> Sequence[Revision]:
        """The newest, newest first; of a kind that has none, the object itself."""


@runtime_checkable
class FollowsLogs(Protocol):
    """Optional in a backend. Only `logs --follow` needs it."""

    def cluster_time(self) -> float: ...

    def logs_between(self, query: Query, start: int, end: int) -> Iterable[tuple[str, LogRecord]]:
        """Every line from `start` and before `end`, oldest first.

        Each comes with an id that is the same in every read. The query's `since` and `limit` do not
        apply.
        """


@runtime_checkable
class Measures(Protocol):
    """Optional in a backend. Only `metrics` needs it."""

    def metrics(self, pipeline: str) -> Sequence[Metric]: ...

    def series(self, query: MetricQuery, metrics: Sequence[Metric]) -> Sequence[Series]:
        """One for each metric, in that order, even if it has no data."""


@runtime_checkable
class KnowsTopics(Protocol):
    """Optional in a backend. `redrive` needs it.

    `dead-letters` needs it for the address and the topic, unless `kafka` gives them.
    """

    def topics(self) -> Topics: ...
