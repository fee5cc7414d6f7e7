"""What runs where once a release has stopped halfway, and the way on from there."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from dectl.apply.applied import Applied, Running
from dectl.commands.reconcile.plan import with_images
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError
from dectl.model.kinds.function import image_name
from dectl.model.observed import Live, Observed, Pin, State
from dectl.model.pipeline import deployments, function_of
from dectl.plan.change import Action
from dectl.workspace.workspace import Workspace

_MOST_TYPED = 8


def with_aftermath(workspace: Workspace, applied: Applied) -> Applied:
    """Read afresh, if the cluster will say: the outcomes do not know of earlier runs."""
    plan = applied.plan
    pipelines = {change.address for change in plan.changes if change.rolls} | plan.waves.reached
    if (
        plan.options.rollback
        or len(pipelines) < 2
        or not any(each.is_failure for each in applied.outcomes)
    ):
        return applied
    with suppress(DectlError):
        now = workspace.backend.observe(
            lambda address, _: (
                address in pipelines
                or (address.kind is Kind.FUNCTION and address in plan.desired.objects)
            )
        )
        found = [now.objects[address] for address in sorted(pipelines & now.objects.keys())]
        now = with_images(workspace.backend, now, {pin for live in found for pin in _pins(live)})
        command = _next_command(applied, found, workspace.environment.name)
        return replace(applied, running=_grouped(found, now), next_command=command)
    return applied


def _grouped(pipelines: Iterable[Live], now: Observed) -> tuple[Running, ...]:
    groups: dict[tuple[str, tuple[str, ...]], list[Address]] = defaultdict(list)
    for live in pipelines:
        state = live.status.state
        if state == State.READY and live.unverified_since is not None:
            state = "Ready, not verified"
        images = filter(None, map(now.image, _pins(live)))
        names = set(map(image_name, images))
        groups[state, tuple(sorted(names))].append(live.address)
    running = (Running(state, images, tuple(some)) for (state, images), some in groups.items())
    return tuple(sorted(running, key=lambda each: each.state == State.READY))


def _is_unwell(live: Live) -> bool:
    return not live.runs_latest or live.unverified_since is not None


def _pins(live: Live) -> Iterator[Pin]:
    for deployment in deployments(live.deployed).values() if live.deployed else ():
        if "revision" in deployment:
            yield Pin(function_of(deployment), deployment["revision"])


def _next_command(applied: Applied, pipelines: Iterable[Live], environment: str) -> str:
    """The rollback of what holds this release, if there is one; else the apply after a fix."""
    plan = applied.plan
    # These hold it too, though from an earlier commit.
    failed_again = {each.address for each in applied.outcomes if each.is_failure}.intersection(
        change.address for change in plan.changes if change.action in (Action.DEPLOY, Action.VERIFY)
    )
    moved = {
        str(live.address): live.stamp.previous
        for live in pipelines
        if live.stamp and live.stamp.previous
        if plan.has_stamped(live) or (live.address in failed_again and _is_unwell(live))
    }
    if not moved:
        return shlex.join(["dectl", "apply", "-e", environment])
    by_commit: dict[str, list[str]] = defaultdict(list)
    for address, commit in moved.items():
        by_commit[commit.sha].append(address)
    rollback = ["dectl", "rollback", "-e", environment]
    if len(moved) > _MOST_TYPED and len(by_commit) == 1:
        return shlex.join([*rollback, "--to", *by_commit])
    return " && ".join(shlex.join([*rollback, *some]) for some in by_commit.values())
