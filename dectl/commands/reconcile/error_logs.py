"""What the pipelines that failed in an apply logged."""

from contextlib import suppress
from dataclasses import replace

from dectl.apply.applied import Applied
from dectl.model.address import Kind
from dectl.model.diagnostics import DectlError
from dectl.model.masking import sensitive_values
from dectl.model.redaction import redact
from dectl.model.telemetry import Query
from dectl.workspace.workspace import Workspace

ERROR_LOGS_SHOWN = 5

_CLOCK_SLACK_SECONDS = 5


def with_error_logs(workspace: Workspace, applied: Applied, seconds: float) -> Applied:
    """Add what each failed pipeline logged in the last `seconds`, if the cluster will say."""
    desired, options, found = applied.plan.desired, applied.plan.options, {}
    for change, outcome in zip(applied.plan.changes, applied.outcomes, strict=False):
        if not (change.rolls and change.write) or not outcome.is_failure:
            continue
        hidden = sensitive_values(desired.objects[change.address].document)
        for need in change.needs if options.sends_secrets else ():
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
