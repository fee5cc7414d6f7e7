"""A pipeline's logs and traces, from any backend. Never writes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from dectl.apply.applied import Applied
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError
from dectl.model.masking import sensitive_values
from dectl.model.pipeline import deployments
from dectl.model.progress import Result
from dectl.model.redaction import redact
from dectl.model.telemetry import LogRecord, Query, Span
from dectl.workspace.workspace import Workspace

ERROR_LOGS_SHOWN = 5

_CLOCK_SLACK_SECONDS = 5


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


def with_error_logs(workspace: Workspace, applied: Applied, seconds: float) -> Applied:
    """Add what each failed pipeline logged in the last `seconds`, if the cluster will say."""
    desired, options, found = applied.plan.desired, applied.plan.options, {}
    sent_secrets = not (options.skip_secrets or options.rollback)
    for change, outcome in zip(applied.plan.changes, applied.outcomes, strict=True):
        if not (change.rolls and change.write) or outcome.result not in (
            Result.FAILED,
            Result.TIMED_OUT,
        ):
            continue
        hidden = sensitive_values(desired.objects[change.address].document)
        for need in change.needs if sent_secrets else ():
            if need.kind is Kind.SECRET:
                hidden += (desired.secrets[need.name].values.entries or {}).values()
        since = seconds + _CLOCK_SLACK_SECONDS
        query = Query(
            pipeline=change.address.name, since=since, limit=ERROR_LOGS_SHOWN, min_severity="ERROR"
        )
        with suppress(DectlError):
            records = workspace.backend.logs(query)
            found[change.address] = [replace(r, message=redact(r.message, hidden)) for r in records]
    return replace(applied, error_logs=found)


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
