"""A pipeline's logs and traces, from any backend. Never writes."""

from collections.abc import Sequence
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError
from dectl.model.pipeline import deployments
from dectl.model.telemetry import LogRecord, Query, Span
from dectl.workspace.workspace import Workspace


def logs(workspace: Workspace, query: Query) -> Sequence[LogRecord]:
    return workspace.backend.logs(_resolved(workspace, query))


def traces(workspace: Workspace, query: Query) -> Sequence[Span]:
    return workspace.backend.traces(_resolved(workspace, query))


def trace(workspace: Workspace, trace_id: str) -> Sequence[Span]:
    spans = workspace.backend.spans(trace_id)
    if not spans:
        hint = "`dectl traces PIPELINE` lists them."
        raise DectlError.of("unknown-trace", f"there is no trace {trace_id}", hint=hint)
    return spans


def _resolved(workspace: Workspace, query: Query) -> Query:
    """Accept the name as the file has it, as the cluster has it, or as an address."""
    name = query.pipeline.removeprefix(f"{Kind.PIPELINE}/")
    prefix, function = workspace.environment.owner.prefix, query.function
    for candidate in dict.fromkeys((prefix + name, name)):
        live = workspace.backend.find(Address(Kind.PIPELINE, candidate))
        # A preview that lacks a pipeline must not show production's instead.
        if live and (candidate.startswith(prefix) or not live.stamp):
            is_function = function and function not in deployments(live.spec)
            if is_function and Address(Kind.FUNCTION, f"{prefix}{function}") in live.uses:
                function = f"{prefix}{function}"
            return replace(query, pipeline=candidate, function=function)
    hint = "`dectl status` lists this environment's pipelines."
    message = f"there is no pipeline/{workspace.environment.owner.prefixed(name)} on the cluster"
    raise DectlError.of("unknown-address", message, hint=hint)
