"""Taking from an `Overview` the parts that are safe to show."""

from dectl.commands.drift.findings import DriftFinding
from dectl.commands.drift.remedies import Remedies
from dectl.commands.status.view import next_commands
from dectl.engine.status import ObjectStatus
from dectl.overview import Overview
from dectl.plan.plan import Plan
from dectl.report.plan import summary
from dectl.watch.reading import (
    CommitInfo,
    FieldValues,
    Finding,
    ObjectState,
    PlannedChange,
    Reading,
)


def reading_of(overview: Overview, commit: CommitInfo, read_at: float) -> Reading:
    plan, remedies = overview.plan, Remedies(overview.drift, overview.command_options)
    return Reading(
        read_at,
        commit,
        objects=tuple(_object(status, overview) for status in overview.objects),
        findings=tuple(_finding(finding, remedies) for finding in overview.drift.findings),
        changes=_changes(plan) if plan else (),
        plan_summary=summary(plan) if plan else None,
        holds=overview.drift.plan.holds,
        published=overview.json(),
    )


def _object(status: ObjectStatus, overview: Overview) -> ObjectState:
    live = status.live
    stamp = live.stamp if live else None
    commands = next_commands(status, overview.command_options) if status.is_unhealthy else ()
    return ObjectState(
        status.address,
        is_declared=status.declared,
        exists=live is not None,
        status=live.status.state if live else "",
        commit=str(stamp.commit) if stamp and stamp.commit else None,
        deployed_revision=live.deployed_revision if live else None,
        images=status.images,
        is_held=bool(stamp and stamp.held),
        is_protected=bool(stamp and stamp.protected),
        has_pending_change=status.pending is not None,
        health=status.health,
        next_commands=tuple(commands),
        flow=overview.flow_of(status),
    )


def _finding(finding: DriftFinding, remedies: Remedies) -> Finding:
    edits = (FieldValues(".".join(each.path), each.wanted, each.after) for each in finding.fields)
    differences = (
        FieldValues(".".join(each.path), each.after, each.before) for each in finding.differences
    )
    return Finding(
        finding.address,
        finding.problem,
        finding.detail,
        tuple(edits),
        tuple(differences),
        remedies.of(finding),
    )


def _changes(plan: Plan) -> tuple[PlannedChange, ...]:
    stopped_by = plan.stopped_by()
    return tuple(
        PlannedChange(
            change.address,
            change.action,
            change.reason,
            change.fields,
            change.block,
            stopped_by.get(change.address),
        )
        for change in plan.changes
    )
