"""A pipeline's logs and traces, from any backend. Never writes."""

from collections.abc import Sequence
from dataclasses import replace

from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError
from dectl.model.naming import require, resolve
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
    prefix = workspace.environment.owner.prefix
    name = query.pipeline.removeprefix(f"{Kind.PIPELINE}/")
    spellings = (Address(Kind.PIPELINE, each) for each in dict.fromkeys((prefix + name, name)))
    pipelines = {
        live.address: live
        for live in map(workspace.backend.find, spellings)
        # A preview that lacks a pipeline must not show production's instead.
        if live and (live.address.name.startswith(prefix) or not live.stamp)
    }
    missing = f"there is no pipeline/{workspace.environment.owner.prefixed(name)} on the cluster"
    hint = "`dectl status` lists this environment's pipelines."
    live = pipelines[require(f"pipeline/{name}", pipelines, prefix, missing, hint=hint)[0]]
    function = query.function
    if function and function not in deployments(live.spec):
        used = resolve([f"function/{function.removeprefix('function/')}"], live.uses, prefix)
        function = used.pop().name if len(used) == 1 else function
    return replace(query, pipeline=live.address.name, function=function)
