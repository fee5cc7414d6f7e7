"""A pipeline's logs, traces and metrics, from any backend. Never writes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from dectl.backend.protocol import Measures
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.cluster.telemetry import (
    RUNTIME_METRICS,
    CutShort,
    Item,
    LogRecord,
    MetricQuery,
    OfPipeline,
    Query,
    Series,
    Span,
)
from dectl.model.diagnostics import DectlError, Diagnostic, Severity, did_you_mean, warning
from dectl.model.forms.pipeline import deployments
from dectl.model.naming import is_pattern, require, resolve
from dectl.workspace.workspace import Workspace, observe_owned

_SCOPES = ("user", "vast-runtime")
_LIST_THEM = "`dectl status` lists this environment's pipelines."


def logs(workspace: Workspace, query: Query) -> list[OfPipeline[LogRecord]]:
    """Read the newest log lines. If there are none, an unknown function or scope is an error."""
    queries, doubts = _with_doubts(workspace, query)
    records = _from_each(workspace, workspace.backend.logs, queries)
    if doubts and not records:
        raise DectlError(replace(doubt, severity=Severity.ERROR) for doubt in doubts)
    workspace.host.warn(doubts)
    return sorted(records, key=lambda line: line.record.time)[-query.limit :]


def traces(workspace: Workspace, query: Query) -> list[OfPipeline[Span]]:
    spans = _from_each(workspace, workspace.backend.traces, resolved(workspace, query))
    # A plug-in's backend may not know the filter.
    wanted = [span for span in spans if query.status in (None, span.record.status)]
    return sorted(wanted, key=lambda span: span.record.start)[-query.limit :]


def _from_each(
    workspace: Workspace, read: Callable[[Query], Sequence[Item]], queries: Sequence[Query]
) -> list[OfPipeline[Item]]:
    return [
        OfPipeline(query.pipeline, record)
        for query in queries
        for record in _saying_if_cut_short(workspace, read(query))
    ]


def _saying_if_cut_short(workspace: Workspace, records: Sequence[Item]) -> Sequence[Item]:
    if isinstance(records, CutShort):
        moment = datetime.fromtimestamp(records.searched_back_to, UTC)
        message = f"the search stopped at {moment:%Y-%m-%d %H:%M:%S} UTC; older rows were not read"
        hint = "Narrow the search, as with --severity or --trace-id for logs."
        workspace.host.warn([warning("search-stopped", message, hint=hint)])
    return records


def trace(workspace: Workspace, trace_id: str) -> Sequence[Span]:
    spans = workspace.backend.spans(trace_id)
    if not spans:
        hint = "`dectl traces PIPELINE` lists them."
        raise DectlError.of("unknown-trace", f"there is no trace {trace_id}", hint=hint)
    return spans


def resolved(workspace: Workspace, query: Query) -> list[Query]:
    queries, doubts = _with_doubts(workspace, query)
    workspace.host.warn(doubts)
    return queries


def _with_doubts(workspace: Workspace, query: Query) -> tuple[list[Query], list[Diagnostic]]:
    """Make one query for each pipeline, in the cluster's names, and list what looks misspelt."""
    queries, unknown = [], []
    for live in _find_pipelines(workspace, query.pipeline):
        function = query.function and function_name(workspace, live, query.function)
        queries.append(replace(query, pipeline=live.address.name, function=function))
        if function and (doubt := unknown_function(live, function)):
            unknown.append(doubt)
    # Only warnings: an earlier revision may have had the name, and a cluster more scopes.
    doubts = unknown[:1] if len(unknown) == len(queries) else []
    if query.scope and query.scope not in _SCOPES:
        message, hint = f'"{query.scope}" is no known scope', f"Use {' or '.join(_SCOPES)}."
        doubts.append(warning("unknown-scope", message, hint=hint))
    return queries, doubts


def unknown_function(pipeline: Live, name: str) -> Diagnostic | None:
    """Warn if the pipeline has no such function: a typo would look like a quiet pipeline."""
    deployed = {each for version in pipeline.versions for each in deployments(version)}
    known = deployed | {each.name for each in pipeline.uses if each.kind is Kind.FUNCTION}
    if name in known:
        return None
    message = f'{pipeline.address} has no function or deployment "{name}"'
    hint = did_you_mean(name, known) or f"It has {', '.join(sorted(deployed))}."
    return warning("unknown-function", message, hint=hint)


def _find_pipelines(workspace: Workspace, typed: str) -> list[Live]:
    """A name may be anyone's pipeline. A pattern matches only the environment's own."""
    if not is_pattern(typed):
        return [find_pipeline(workspace, typed)]
    pattern = f"{Kind.PIPELINE}/{typed.removeprefix(f'{Kind.PIPELINE}/')}"
    owned = observe_owned(workspace, [pattern]).objects
    missing = f"no pipeline of this environment matches {typed}"
    matches = require(pattern, owned, workspace.environment.owner.prefix, missing, hint=_LIST_THEM)
    return [owned[address] for address in matches]


def find_pipeline(workspace: Workspace, typed: str) -> Live:
    prefix = workspace.environment.owner.prefix
    name = typed.removeprefix(f"{Kind.PIPELINE}/")
    spellings = (
        Address(Kind.PIPELINE, spelling) for spelling in dict.fromkeys((prefix + name, name))
    )
    pipelines = {
        live.address: live
        for live in map(workspace.backend.find, spellings)
        # A preview that lacks a pipeline must not show production's instead.
        if live and (live.address.name.startswith(prefix) or not live.stamp)
    }
    missing = f"there is no pipeline/{workspace.environment.owner.prefixed(name)} on the cluster"
    return pipelines[require(f"pipeline/{name}", pipelines, prefix, missing, hint=_LIST_THEM)[0]]


def function_name(workspace: Workspace, pipeline: Live, typed: str) -> str:
    """Return a deployment's name as typed, or a function's name with its prefix."""
    if typed in deployments(pipeline.spec):
        return typed
    address = f"function/{typed.removeprefix('function/')}"
    used = resolve([address], pipeline.uses, workspace.environment.owner.prefix)
    return used.pop().name if len(used) == 1 else typed


def metrics(workspace: Workspace, query: MetricQuery, names: Sequence[str]) -> Sequence[Series]:
    """Without names, the runtime's metrics and then all the pipeline's own."""
    backend = workspace.backend
    if not isinstance(backend, Measures):
        hint = "Ask the plug-in's author for `metrics` and `series`."
        raise DectlError.of("unsupported", "this backend cannot read metrics", hint=hint)
    live = find_pipeline(workspace, query.pipeline)
    query = _narrowed(replace(query, pipeline=live.address.name), live, workspace)
    known = {each.name: each for each in (*RUNTIME_METRICS, *backend.metrics(query.pipeline))}
    for typed in names:
        if typed not in known:
            ending = [each for each in known if each.endswith(f".{typed}")]
            listing = f"`dectl metrics {query.pipeline}` shows those that it has."
            close = did_you_mean(ending[0] if ending else typed, known)
            message = f'{live.address} has no metric "{typed}"'
            raise DectlError.of("unknown-metric", message, hint=close or listing)
    wanted = dict.fromkeys(names or known)
    measured = backend.series(query, [known[name] for name in wanted])
    refused = [
        Diagnostic(
            Severity.ERROR if names else Severity.WARNING,
            "metric-name-refused",
            f'the cluster refuses to look up the metric "{name}"',
            hint="In the function's code, name it with letters, digits, `.`, `:` and `_` only.",
        )
        for name in sorted(wanted.keys() - {series.metric.name for series in measured})
    ]
    if names and refused:
        raise DectlError(refused)
    workspace.host.warn(refused)
    return measured


def _narrowed(query: MetricQuery, live: Live, workspace: Workspace) -> MetricQuery:
    """Turn --function into the API's filter for a deployment, or its filter for a function."""
    if not query.function:
        return query
    name = function_name(workspace, live, query.function)
    if unknown := unknown_function(live, name):
        raise DectlError([replace(unknown, severity=Severity.ERROR)])
    if any(name in deployments(version) for version in live.versions):
        return replace(query, function=None, deployment=name)
    return replace(query, function=name)
