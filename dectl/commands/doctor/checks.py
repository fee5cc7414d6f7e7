"""Checks, by reading only, everything that dectl relies on in a cluster.

A check never quotes the cluster or an error: no redaction could know every private name.
"""

from collections.abc import Callable, Iterator
from functools import partial

from dectl.backend.protocol import Backend, BackendError
from dectl.backend.rest import RestBackend
from dectl.backend.rest.errors import NoTenant
from dectl.backend.rest.session import Row, Session
from dectl.commands.doctor import openapi
from dectl.commands.doctor.broker import check_broker
from dectl.commands.doctor.checkup import Check, Finding, Grade
from dectl.commands.doctor.traces import TraceSample
from dectl.model.diagnostics import DectlError
from dectl.workspace.workspace import Workspace

OPENAPI = "/api/latest/dataengine/openapi.json"

_OBJECTS = ("pipelines", "functions", "triggers")
_LISTS = (*_OBJECTS, "pipeline-revisions", "kubernetes-clusters", "container-registries", "topics")
_SETUP_STATES = ("not_started", "in_progress", "failed", "error")
_NO_SAMPLE = "the tenant holds too little to tell"
_REASONS = {
    "credentials": "no usable credentials; set DECTL_USERNAME and DECTL_PASSWORD, or DECTL_TOKEN",
    "url-mismatch": "DECTL_URL is not the environment's `url`",
    "bad-url": "the environment's `url` cannot be used",
    "certificate": "the certificate is not trusted; check `ca_file`",
    "client-certificate": "check `client_cert` and `client_key`",
    "no-tenant": "set `tenant` for this environment",
    "proxy": "a proxy variable cannot be used",
    "cluster-unavailable": "no usable answer",
    "unauthorized": "the credentials or the tenant were refused",
    "permission-denied": "this user's role does not allow it",
    "redirect": "redirected to another address",
    "refused": "refused",
    "paging": "the list's pages go in a circle",
    "unexpected-answer": "the answer is not what DataEngine's API sends",
}


def examine(workspace: Workspace) -> Iterator[Check]:
    """Run every check against the environment's cluster. Reads no object files."""
    try:
        backend = workspace.backend
    except DectlError as failure:
        yield _failed("connection settings", failure)
        return
    if isinstance(backend, RestBackend):
        access = list(_access(backend.session))
        yield from access
        if access[0].outcome is Grade.FAILED:
            return
        yield from _reads(backend.session)
        yield from _traces(backend.session)
        yield from _description(backend.session)
    yield _attempt("read every object", partial(_observe, backend))
    if not workspace.is_embedded:
        yield check_broker(workspace)


def _failed(name: str, failure: DectlError, outcome: Grade = Grade.FAILED) -> Check:
    code = failure.diagnostics[0].code
    detail = _REASONS.get(code, f"error {code}")
    if isinstance(failure, BackendError) and failure.http_status:
        detail += f" (HTTP {failure.http_status})"
    return Check(name, outcome, detail, failure.diagnostics)


def _attempt(name: str, probe: Callable[[], Finding], worst: Grade = Grade.FAILED) -> Check:
    try:
        return Check(name, *probe())
    except BackendError as failure:
        return _failed(name, failure, worst)
    except (KeyError, TypeError, ValueError, AttributeError):
        return Check(name, worst, _REASONS["unexpected-answer"])


def _access(session: Session) -> Iterator[Check]:
    """Check the login, the tenant and DataEngine's setup, all with one request."""
    try:
        settings = session.get("data-engine", "read the settings")
    except BackendError as failure:
        turned_away = failure.diagnostics[0].code in ("unauthorized", "redirect")
        if turned_away or failure.at_login or not failure.http_status:
            yield _failed("login", failure)
            return
        yield Check("login", Grade.OK)
        if isinstance(failure, NoTenant):
            yield Check("tenant", Grade.FAILED, "set `tenant` for this environment")
        else:
            yield Check("tenant", Grade.UNKNOWN, "its settings cannot be read")
        yield _failed("DataEngine enabled", failure, Grade.UNKNOWN)
    else:
        yield Check("login", Grade.OK)
        yield Check("tenant", Grade.OK)
        yield _attempt("DataEngine enabled", partial(_enabled, settings))


def _enabled(settings: Row) -> Finding:
    status = (settings.get("setup") or {}).get("status")
    if status == "completed":
        return Grade.OK, ""
    state = status if status in _SETUP_STATES else "not completed"
    return Grade.FAILED, f"its setup is {state}; ask an administrator to enable it"


def _reads(session: Session) -> Iterator[Check]:
    lists: dict[str, list[Row]] = {}

    def read(path: str) -> Finding:
        lists[path] = session.rows(path, f"list {path}")
        return Grade.OK, ""

    for path in _LISTS:
        yield _attempt(f"GET {path}", partial(read, path))
    yield _attempt("GET function-revisions", partial(read, "function-revisions"), Grade.NOTE)
    yield _attempt("GET triggers/all", partial(_source_types, session), Grade.NOTE)
    for path in _OBJECTS:
        if path in lists:
            yield _attempt(f"GET {path}/{{guid}}", partial(_item, session, path, lists[path]))
    if "functions" in lists:
        probe = partial(_item, session, "functions", lists["functions"], "/revisions")
        yield _attempt("GET functions/{guid}/revisions", probe)
        probe = partial(_item, session, "functions", lists["functions"], "/linked")
        yield _attempt("GET functions/{guid}/linked", probe, Grade.NOTE)
        probe = partial(_latest_of_one_function, session, lists["functions"])
        yield _attempt("filter functions/{guid}/revisions?is_latest", probe)
    for path, key, matching, worst in _FILTERS:
        if path in lists:
            probe = partial(_filter, session, path, lists[path], key, matching, worst)
            yield _attempt(f"filter {path}?{key}", probe, worst)
    if lists:
        longest = max(lists, key=lambda path: len(lists[path]))
        yield _attempt("paging", partial(_paging, session, longest, lists[longest]))


def _item(session: Session, path: str, rows: list[Row], suffix: str = "") -> Finding:
    if not rows:
        return Grade.UNKNOWN, _NO_SAMPLE
    session.get(f"{path}/{rows[0]['guid']}{suffix}", f"read one of the {path}")
    return Grade.OK, ""


def _source_types(session: Session) -> Finding:
    rows = session.rows("triggers/all", "list triggers/all")
    elements = [row for row in rows if row.get("type") == "Element"]
    if not elements:
        return Grade.UNKNOWN, _NO_SAMPLE
    if any("source_types" not in row for row in elements):
        return Grade.NOTE, "no `source_types`; an edit to them goes unreported"
    return Grade.OK, ""


_Matching = Callable[[list[Row]], tuple[str, list[Row]]]
"""From a whole list, a value to filter by and the rows that it should select."""


def _like_first(field: str) -> _Matching:
    return lambda rows: (rows[0][field], [row for row in rows if row[field] == rows[0][field]])


def _flagged(field: str) -> _Matching:
    return lambda rows: ("true", [row for row in rows if row.get(field)])


def _latest_by(parent: str) -> _Matching:
    def matching(rows: list[Row]) -> tuple[str, list[Row]]:
        ordered = sorted(rows, key=lambda row: row["revision_number"])
        return "true", list({row.get(parent): row for row in ordered}.values())

    return matching


_FILTERS: tuple[tuple[str, str, _Matching, Grade], ...] = (
    *((path, "name", _like_first("name"), Grade.FAILED) for path in _OBJECTS),
    ("pipeline-revisions", "pipeline_guid", _like_first("pipeline_guid"), Grade.FAILED),
    ("pipeline-revisions", "is_deployed", _flagged("deployed"), Grade.FAILED),
    ("pipeline-revisions", "is_latest", _latest_by("pipeline_guid"), Grade.FAILED),
    ("function-revisions", "is_latest", _latest_by("function_guid"), Grade.NOTE),
    ("topics", "deadletter", _flagged("deadletter"), Grade.FAILED),
)


def _filter(
    session: Session, path: str, rows: list[Row], key: str, matching: _Matching, worst: Grade
) -> Finding:
    """A filter is proved only by a row that it keeps and a row that it drops."""
    if not rows:
        return Grade.UNKNOWN, _NO_SAMPLE
    value, selected = matching(rows)
    doing, query = f"filter {path}", {key: value}
    if key == "is_latest":  # cannot be paged
        answer, _ = session.page(path, doing, **query)
    else:
        answer = session.rows(path, doing, **query)
    expected, got = ({row["guid"] for row in listed} for listed in (selected, answer))
    if expected and not got:
        return worst, "hides rows that match"
    if got - expected:
        return Grade.NOTE, "ignored or inexact; dectl checks each row itself"
    if not 0 < len(selected) < len(rows):
        return Grade.UNKNOWN, _NO_SAMPLE
    return Grade.OK, ""


def _latest_of_one_function(session: Session, functions: list[Row]) -> Finding:
    if not functions:
        return Grade.UNKNOWN, _NO_SAMPLE
    function = max(functions, key=lambda row: row.get("last_revision_number") or 0)
    path = f"functions/{function['guid']}/revisions"
    rows = session.rows(path, "list a function's revisions")
    return _filter(session, path, rows, "is_latest", _latest_by("function_guid"), Grade.NOTE)


def _paging(session: Session, path: str, rows: list[Row]) -> Finding:
    if len(rows) < 2:
        return Grade.UNKNOWN, _NO_SAMPLE
    first, cursor = session.page(path, f"page {path}", limit=1)
    if len(first) > 1:
        return Grade.NOTE, "`limit` is ignored"
    second = session.page(path, f"page {path}", limit=1, cursor=cursor)[0] if cursor else []
    if not second or second == first:
        return Grade.FAILED, "the cursor does not lead to the next page"
    return Grade.OK, ""


def _traces(session: Session) -> Iterator[Check]:
    sample = TraceSample(session)
    # Without traces dectl still releases, and says that the release is not verified.
    yield _attempt("GET telemetries/traces", sample.read, Grade.NOTE)
    for name, probe in sample.checks().items():
        yield _attempt(name, probe, Grade.NOTE if name == "trace tree" else Grade.FAILED)


def _description(session: Session) -> list[Check]:
    try:
        return [*openapi.compare(session.get(OPENAPI, "read openapi.json"))]
    except BackendError as failure:
        return [_failed("openapi.json", failure, Grade.UNKNOWN)]
    except (LookupError, TypeError, AttributeError, RecursionError):
        return [Check("openapi.json", Grade.UNKNOWN, "not an OpenAPI document that dectl reads")]


def _observe(backend: Backend) -> Finding:
    if backend.observe(lambda address, stamp: True).objects:
        return Grade.OK, ""
    return Grade.UNKNOWN, _NO_SAMPLE
