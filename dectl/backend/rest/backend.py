"""The `Backend` for DataEngine's REST API."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from wsgiref.types import WSGIApplication

from dectl.backend.connection import Connection, Login, check_http_url, find_login
from dectl.backend.parallel import in_background
from dectl.backend.protocol import BackendError, Conflict, Filter, Lease, Users
from dectl.backend.rest import history, observing, revisions, telemetry, wire
from dectl.backend.rest import lease as leases
from dectl.backend.rest import metrics as measurements
from dectl.backend.rest import record as records
from dectl.backend.rest.errors import BeingDeleted, NotFound, unconfirmed, unexpected
from dectl.backend.rest.session import Row, Session
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, Observed, Pin, Revision, Status
from dectl.model.cluster.telemetry import Call, LogRecord, Metric, MetricQuery, Query, Series, Span
from dectl.model.cluster.topics import Topics
from dectl.model.cluster.window import Window
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import Place
from dectl.model.forms.shapes import Spec
from dectl.model.masking import sensitive_values
from dectl.model.record import Record, record_name
from dectl.model.stamp import Owner, Stamp

_POLLED_ONE_BY_ONE = 2
_SAVE_SECONDS = 1
"""How much older a pipeline's `updated_at` may be than that of the revision saved with it."""
_OWN_FIELDS = {
    Kind.PIPELINE: ("kubernetes_cluster_vrn", "namespace", "status"),
    Kind.FUNCTION: ("default_revision_number",),
}
"""The fields that a whole row has besides the common ones, for each kind that has revisions."""


class RestBackend:
    def __init__(
        self, connection: Connection, app: WSGIApplication | None = None, login: Login | None = None
    ) -> None:
        """With `app`, requests go to that WSGI application instead of the network."""
        if app is None:
            check_http_url(connection.url)
        self.session = Session(connection, login or find_login(connection), app)
        self._ahead: list[observing.Read] = []

    def read_ahead(self, owner: Owner) -> None:
        """Start the requests of the next `observe` in the background.

        The number of objects that `owner` has decides whether revisions are read in bulk.
        """
        reads = observing.reads(self.session, lambda _, stamp: bool(stamp and stamp.is_of(owner)))
        self._ahead = [in_background(read).result for read in reads]

    def observe(self, wanted: Filter) -> Observed:
        reads, self._ahead = self._ahead or observing.reads(self.session), []
        with _expecting_known_shapes("read the cluster"):
            return observing.observe(self.session, reads, wanted)

    def images(self, functions: Collection[Live]) -> Mapping[Pin, Spec]:
        def read(function: Live) -> dict[Pin, Spec]:
            with _expecting_known_shapes(f"read {function.address}"):
                rows = revisions.function_revisions(
                    self.session, function.address.name, function.guid
                )
                return {
                    Pin(function.address, row["revision_number"]): wire.to_image(row)
                    | {"created_at": wire.time_of(row, "created_at") or 0}
                    for row in rows
                }

        return {
            pin: image
            for images in self.session.read_all(read, functions)
            for pin, image in images.items()
        }

    def revision(self, pipeline: Live, number: int) -> Spec:
        doing = f"read revision {number} of {pipeline.address}"
        with _expecting_known_shapes(doing):
            row = self._row(pipeline.address, pipeline.guid, doing)
            revision = revisions.pipeline_revision(self.session, pipeline.guid, number, doing)
            if not (row and revision):
                raise BackendError.of("not-found", f"cannot {doing}: the cluster does not list it")
            return wire.to_pipeline(row, revision, None).spec

    def revisions(self, live: Live, limit: int) -> list[Revision]:
        kind, doing = live.address.kind, f"read the history of {live.address}"
        with _expecting_known_shapes(doing):
            if not (row := self._find_row(live.address, live.guid, doing)):
                raise BackendError.of("not-found", f"cannot {doing}: it has just been deleted")
            if kind in (Kind.PIPELINE, Kind.FUNCTION):
                return history.read_history(self.session, kind, row, limit, doing)
            return [history.to_revision(row, live.spec)]

    def topics(self) -> Topics:
        with _expecting_known_shapes("list topics"):
            return Topics(
                [wire.to_topic(row) for row in self.session.rows("topics", "list topics")]
            )

    def find(self, address: Address, guid: str | None = None) -> Live | None:
        with _expecting_known_shapes(f"read {address}"):
            row = self._find_row(address, guid, f"read {address}")
            return self._complete_one(address.kind, row) if row else None

    def statuses(self, pipelines: Collection[Live]) -> Mapping[Address, Status]:
        with _expecting_known_shapes("read pipeline statuses"):
            listed = self._list_for_poll(pipelines) if len(pipelines) > _POLLED_ONE_BY_ONE else {}
            statuses = {}
            for live in pipelines:
                doing = f"read {live.address}"
                row = listed.get(live.guid) or self._find_row(live.address, live.guid, doing)
                if row and row["guid"] == live.guid:
                    statuses[live.address] = wire.status_of(row)
            return statuses

    def create(self, address: Address, spec: Spec, stamp: Stamp | None) -> Live | None:
        row = self._store(address, spec, stamp, None)
        with _expecting_known_shapes(f"read {address}"):
            # A whole answer saves one read. Reading the revision still proves that it was stored.
            if _is_whole_row(row, address):
                return self._complete_one(address.kind, row)
        return self.find(address, row.get("guid"))

    def save(
        self, address: Address, spec: Spec, stamp: Stamp | None, live: Live | None
    ) -> str | None:
        answer = self._store(address, spec, stamp, live)
        if live is None:
            return answer.get("guid")
        if address.kind is Kind.FUNCTION and spec["publish"] and not live.spec["publish"]:
            self._publish(live)
        return live.guid

    def deploy(self, pipeline: Live) -> None:
        doing = f"deploy {pipeline.address}"
        answer = self.session.write("POST", f"pipeline/{pipeline.guid}/deploy", doing)
        # Deploying a revision again changes nothing that can be read back, so the answer itself
        # must show that it came from the API and not from a gateway.
        if answer and pipeline.runs_latest and pipeline.guid not in answer.values():
            raise unconfirmed(doing)

    def users(self, live: Live) -> Users:
        if live.address.kind not in (Kind.FUNCTION, Kind.TRIGGER):
            return Users()
        doing = f"ask what uses {live.address}"
        try:
            answer = self.session.get(f"{live.address.kind}s/{live.guid}/linked", doing)
        except NotFound:  # the route is newer than 5.5
            return Users()
        with _expecting_known_shapes(doing):
            pipelines = (Address(Kind.PIPELINE, row["pipeline_name"]) for row in answer["data"])
            return Users(frozenset(pipelines), bool(answer["linked_to_unknown"]))

    def delete(self, live: Live) -> None:
        # The plan checked for hidden users too, but that may have been minutes ago.
        if self.users(live).hidden:
            message = f"cannot delete {live.address}: a pipeline that this user may not see uses it"
            raise BackendError.of("in-use", message)
        path = f"{wire.collection(live.address.kind)}/{live.guid}"
        with suppress(NotFound):
            self.session.write("DELETE", path, f"delete {live.address}")

    def write_secret(self, place: Place, name: str, entries: Mapping[str, str]) -> None:
        body = {
            **wire.secret_address(place, name),
            "entries": [{"key": key, "value": value} for key, value in entries.items()],
        }
        doing = f"write secret/{name}"
        answer = self.session.write("POST", "kubernetes-secrets", doing, body, entries.values())
        # A secret cannot be read back, so an answer that says anything must be about it.
        if answer and name not in (answer.get("secret_name"), answer.get("name")):
            raise unconfirmed(doing)

    def delete_secret(self, place: Place, name: str) -> None:
        body = wire.secret_address(place, name)
        with suppress(NotFound):
            self.session.write("DELETE", "kubernetes-secrets", f"delete secret/{name}", body)

    def read_lease(self, owner: Owner, guid: str | None = None) -> Lease | None:
        with _expecting_known_shapes("read the lease"):
            row = self._find_row(
                Address(Kind.PIPELINE, leases.lease_name(owner)), guid, "read the lease"
            )
            return leases.to_lease(row, owner, self.session.server_time) if row else None

    def write_lease(self, lease: Lease) -> None:
        body = leases.to_body(lease, self.session.server_time)
        if lease.guid:
            self.session.write("PUT", f"pipelines/{lease.guid}", "renew the lease", body)
        else:
            self.session.write("POST", "pipelines", "take the lease", body)

    def delete_lease(self, lease: Lease) -> None:
        with suppress(NotFound):
            self.session.write("DELETE", f"pipelines/{lease.guid}", "release the lease")

    def read_record(self, owner: Owner) -> Record | None:
        doing = f"read {records.WHAT}"
        with _expecting_known_shapes(doing):
            row = self._find_row(Address(Kind.PIPELINE, record_name(owner)), None, doing)
            return records.to_record(row, owner) if row else None

    def write_record(self, record: Record) -> None:
        method, path = ("PUT", f"pipelines/{record.guid}") if record.guid else ("POST", "pipelines")
        self.session.write(method, path, f"write {records.WHAT}", records.to_body(record))

    def delete_record(self, record: Record) -> None:
        with suppress(NotFound):
            self.session.write("DELETE", f"pipelines/{record.guid}", f"delete {records.WHAT}")

    def cluster_time(self) -> float:
        return self.session.server_time

    def latest_cluster_time(self) -> float:
        return self.session.latest_server_time

    def window(self, pipeline: str, after: float, until: float, most: int | None) -> Window:
        with _expecting_known_shapes(f"read the traces of pipeline/{pipeline}"):
            return telemetry.read_window(self.session, pipeline, after, until, most)

    def logs(self, query: Query) -> list[LogRecord]:
        with _expecting_known_shapes("read logs"):
            return telemetry.read_logs(self.session, query)

    def logs_between(self, query: Query, start: int, end: int) -> Iterator[tuple[str, LogRecord]]:
        with _expecting_known_shapes("read logs"):
            yield from telemetry.read_logs_between(self.session, query, start, end)

    def metrics(self, pipeline: str) -> list[Metric]:
        with _expecting_known_shapes("list metrics"):
            return measurements.read_names(self.session, pipeline)

    def series(self, query: MetricQuery, metrics: Sequence[Metric]) -> list[Series]:
        return measurements.read_series(self.session, query, metrics)

    def traces(self, query: Query) -> list[Span]:
        with _expecting_known_shapes("read traces"):
            return telemetry.read_traces(self.session, query)

    def spans(self, trace_id: str) -> list[Span]:
        with _expecting_known_shapes(f"read trace {trace_id}"):
            return telemetry.read_spans(self.session, trace_id)

    def calls(self, pipeline: str, event_id: str, first_sent: float) -> list[Call]:
        with _expecting_known_shapes(f"read the traces of event {event_id}"):
            return telemetry.read_calls(self.session, pipeline, event_id, first_sent)

    def close(self) -> None:
        self.session.close()

    def _store(self, address: Address, spec: Spec, stamp: Stamp | None, live: Live | None) -> Row:
        body = wire.to_body(address, spec, stamp, live)
        sources = KINDS[address.kind].sources(spec)
        path = (
            f"triggers/{spec['type'].lower()}"
            if address.kind is Kind.TRIGGER
            else wire.collection(address.kind)
        )
        sensitive = [*sensitive_values(body), *filter(None, map(body.get, sources))]
        if live is None:
            with self._explaining_conflict(address):
                return self.session.write("POST", path, f"create {address}", body, sensitive)
        # A PUT needs the credentials. Only the newer PATCH leaves the cluster's alone.
        if body.keys() >= set(sources):
            method, doing = "PUT", f"update {address}"
        else:
            method, doing = "PATCH", f"update {address} without its credentials"
            del body["name"]  # it cannot change, and a cluster may refuse a body that has it
        return self.session.write(method, f"{path}/{live.guid}", doing, body, sensitive)

    @contextmanager
    def _explaining_conflict(self, address: Address) -> Iterator[None]:
        """If a name is taken but no such object is listed, say that it may be a hidden one."""
        try:
            yield
        except BeingDeleted:
            raise
        except Conflict as conflict:
            if self._find_row(address, None, f"read {address}"):
                raise
            raise Conflict.of(
                "refused",
                f"{conflict}; no {address} is listed, so it may be one that this user may not see",
                hint="Choose another name, or ask an administrator for access to it.",
            ) from None

    def _complete_one(self, kind: Kind, row: Row) -> Live | None:
        return next(iter(observing.complete(self.session, kind, [row])), None)

    def _list_for_poll(self, pipelines: Collection[Live]) -> dict[str, Row]:
        """List these pipelines by guid, with as few others as the cluster's filters allow.

        A pipeline that rolls out was usually just saved, so only those saved since are asked for.
        If that leaves out more than a few, all are listed.
        """

        def listed(**filters: int) -> dict[str, Row]:
            rows = self.session.rows("pipelines", "list pipelines", **filters)
            return {row["guid"]: row for row in rows}

        since = min(live.saved_at or 0 for live in pipelines) - _SAVE_SECONDS
        if since > 0:
            recent = listed(updated_after=round(since * 1_000_000))
            if sum(live.guid not in recent for live in pipelines) <= _POLLED_ONE_BY_ONE:
                return recent
        return listed()

    def _find_row(self, address: Address, guid: str | None, doing: str) -> Row | None:
        """Find an object's row by name, or where it was last seen if `guid` is given."""

        def named(rows: Iterable[Row | None]) -> Row | None:
            return next((row for row in rows if row and row["name"] == address.name), None)

        def from_list() -> Row | None:
            return named(observing.list_rows(self.session, address.kind, doing, name=address.name))

        if not guid:
            return from_list()
        if address.kind is Kind.TRIGGER:  # only the list has all of a trigger's fields
            return from_list() or named([self._row(address, guid, doing)])
        row = self._row(address, guid, doing)
        return named([row]) if row else from_list()

    def _row(self, address: Address, guid: str, doing: str) -> Row | None:
        try:
            return dict(self.session.get(f"{wire.collection(address.kind)}/{guid}", doing))
        except NotFound:
            return None

    def _publish(self, function: Live) -> None:
        """Publish the latest revision, unless the PUT did. Whether a PUT does is undocumented."""
        saved = self.find(function.address, function.guid)
        if saved and not saved.spec["publish"]:
            path = f"functions/{saved.guid}/revisions/{saved.revision}/publish"
            self.session.write("POST", path, f"publish {saved.address}")


def _is_whole_row(answer: Row, address: Address) -> bool:
    """Whether the answer to a create is the new object's row, with every field of a read."""
    return (
        address.kind in _OWN_FIELDS
        and answer.keys() >= {"guid", "description", "tags", *_OWN_FIELDS[address.kind]}
        and (answer.get("name"), answer.get("last_revision_number")) == (address.name, 1)
    )


@contextmanager
def _expecting_known_shapes(doing: str) -> Iterator[None]:
    """Turn the exception that a row of an unexpected shape causes into a `BackendError`."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as failure:
        raise unexpected(doing) from failure
