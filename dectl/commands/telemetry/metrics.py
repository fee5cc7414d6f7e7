"""A pipeline's metrics over a stretch of time. Never writes."""

from collections.abc import Sequence
from dataclasses import replace

from dectl.backend.protocol import Measures
from dectl.commands.telemetry.telemetry import find_pipeline, function_name, unknown_function
from dectl.model.diagnostics import DectlError, Severity, did_you_mean
from dectl.model.metrics import RUNTIME_METRICS, MetricQuery, Series
from dectl.model.observed import Live
from dectl.model.pipeline import deployments
from dectl.workspace.workspace import Workspace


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
    return backend.series(query, [known[name] for name in dict.fromkeys(names or known)])


def _narrowed(query: MetricQuery, live: Live, workspace: Workspace) -> MetricQuery:
    """The API has one filter for a deployment and another for a function."""
    if not query.function:
        return query
    name = function_name(workspace, live, query.function)
    if unknown := unknown_function(live, name):
        raise DectlError([replace(unknown, severity=Severity.ERROR)])
    if any(name in deployments(version) for version in live.versions):
        return replace(query, function=None, deployment=name)
    return replace(query, function=name)
