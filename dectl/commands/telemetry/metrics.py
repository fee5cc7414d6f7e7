"""A pipeline's metrics over a stretch of time. Never writes."""

from collections.abc import Sequence
from dataclasses import replace

from dectl.backend.protocol import Measures
from dectl.commands.telemetry.telemetry import find_pipeline, function_name
from dectl.model.address import Kind
from dectl.model.diagnostics import DectlError, did_you_mean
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
    deployed = {each for version in live.versions for each in deployments(version)}
    functions = {each.name for each in live.uses if each.kind is Kind.FUNCTION}
    if name in deployed:
        return replace(query, function=None, deployment=name)
    if name in functions:
        return replace(query, function=name)
    message = f'{live.address} has no function or deployment "{name}"'
    hint = did_you_mean(name, deployed | functions) or f"It has {', '.join(sorted(deployed))}."
    raise DectlError.of("unknown-function", message, hint=hint)
