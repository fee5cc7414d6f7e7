"""Taking from an `Overview` the parts that are safe to show."""

from contextlib import suppress
from dataclasses import replace

from dectl.api import DectlError, Follower
from dectl.commands.drift.findings import DriftFinding
from dectl.commands.drift.remedies import Remedies
from dectl.commands.status.view import next_commands
from dectl.engine.status import ObjectStatus
from dectl.engine.taking_back import edits_for_holds
from dectl.model.command import Command
from dectl.overview import Overview
from dectl.plan.change import Change
from dectl.plan.holds import ActiveHold
from dectl.plan.plan import Plan
from dectl.report.plan import summary
from dectl.watch.origins import Origins
from dectl.watch.reading import (
    CommitInfo,
    FieldValues,
    Finding,
    ObjectState,
    PlannedChange,
    Reading,
)


class Reader:
    """Makes readings. The edits that end the holds are cached per commit and set of holds."""

    def __init__(self, workspace: Follower) -> None:
        self._workspace = workspace
        self._take_back_key: tuple[CommitInfo, tuple[ActiveHold, ...]] | None = None
        self._origins = Origins(workspace)
        self._take_back: tuple[Command, ...] = ()

    def reading_of(self, overview: Overview, commit: CommitInfo) -> Reading:
        plan = overview.drift.plan
        if self._take_back_key != (commit, plan.holds):
            self._take_back = ()
            with suppress(DectlError):  # the next round tries again
                if plan.holds:
                    self._take_back = tuple(edits_for_holds(self._workspace, plan))
                self._take_back_key = commit, plan.holds
        reading = _reading(overview, commit, self._workspace.host.clock.wall())
        holds, commits = self._origins.of_holds(plan, plan.holds)
        return replace(reading, holds=holds, hold_commits=commits, take_back=self._take_back)


def _reading(overview: Overview, commit: CommitInfo, read_at: float) -> Reading:
    plan, remedies = overview.plan, Remedies(overview.drift, overview.command_options)
    return Reading(
        read_at,
        commit,
        objects=tuple(_object(status, overview) for status in overview.objects),
        findings=tuple(_finding(finding, remedies) for finding in overview.drift.findings),
        changes=_changes(plan) if plan else (),
        plan_summary=summary(plan) if plan else None,
        command_options=overview.command_options,
        overview_json=overview.json(),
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
    edits = (
        FieldValues(".".join(field.path), field.wanted, field.after, field.deployed, field.reach)
        for field in finding.fields
    )
    differences = (
        FieldValues(".".join(field.path), field.after, field.before)
        for field in finding.differences
    )
    return Finding(
        finding.address,
        finding.problem,
        finding.detail,
        tuple(edits),
        tuple(differences),
        remedies.of(finding),
        finding.reach,
    )


def _new_images(change: Change) -> tuple[str, ...]:
    if not (attempt := change.attempt):
        return ()
    return tuple(image.name for key, image in attempt.images.items() if key in attempt.arriving)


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
            plan.waves.number.get(change.address),
            _new_images(change),
            tuple(change.to_be_built),
        )
        for change in plan.changes
    )
