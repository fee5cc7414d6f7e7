"""After a failed apply: the commands that edit the files so that they ask for nothing held.

A rollback changes only the cluster. These edits take the release back in Git, for everyone. They
set a variable to the last good tag where one gives the tag, and otherwise restore files.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from dectl.apply.values import Applied
from dectl.backend.protocol import KeepsRevisions
from dectl.engine.gathering import with_images
from dectl.engine.git_edits import (
    TAKE_BACK,
    Objects,
    as_named_today,
    command_options,
    declared_deployments,
    declared_images,
    earlier_commits,
    edits_back_to,
    tag_variable,
)
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, Observed, Pin
from dectl.model.command import APPLY_AGAIN, Command, dectl
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.record import image_key
from dectl.model.stamp import Commit
from dectl.plan.holds import ActiveHold
from dectl.plan.plan import Plan
from dectl.workspace.past import desired_at
from dectl.workspace.workspace import Workspace

APPLY_GOOD_TAG = "Apply the last good tag"


class KeepBehind(NamedTuple):
    """The line that keeps one deployment on an older image, and the command that writes it."""

    address: Address
    deployment: str
    file: str
    line: str
    command: Command


class ImagesLeft(NamedTuple):
    """The images that a rollback did not change, and the rollback that would, if one is known."""

    pipelines: tuple[Address, ...]
    images: tuple[str, ...]
    command: Command | None


@dataclass(frozen=True)
class Advice:
    """What to tell the user after an apply or a rollback has left something held."""

    edits: Sequence[Command] = ()
    """The commands that take the release back for everyone."""
    pins: Sequence[KeepBehind] = ()
    images_left: Sequence[ImagesLeft] = ()


def next_step(applied: Applied, advice: Advice) -> Sequence[Command]:
    """Return the commands to run first: a rollback, or else the edits, or else another apply."""
    commands = applied.next_commands
    is_urgent = any(command.label != APPLY_AGAIN for command in commands)
    return commands if is_urgent else advice.edits or commands


def advice_after(workspace: Workspace, applied: Applied) -> Advice:
    """Work out the edit for what is held after an apply. There is none if Git cannot tell."""
    if applied.holds and not (applied.succeeded or applied.interrupted):
        with suppress(DectlError):
            return Advice(_edits(workspace, applied.plan, applied.holds))
    return Advice()


def edits_for_holds(workspace: Workspace, plan: Plan) -> list[Command]:
    """Return the edits after which Git asks for nothing that is held, whoever made the holds."""
    return _edits(workspace, plan, plan.holds)


def good_tag_variables(workspace: Workspace, applied: Applied, now: Observed) -> dict[str, str]:
    """Return the values that turn held images into the last good ones, where variables do that."""
    values: dict[str, str] = {}
    for hold in applied.holds:
        values |= _variables_for(workspace, applied.plan, hold, now)
    return values


def _edits(workspace: Workspace, plan: Plan, holds: Sequence[ActiveHold]) -> list[Command]:
    today = workspace.load().desired
    involved: set[Address | None] = set()
    for hold in holds:
        involved |= {hold.address, hold.image.function if hold.image else None}
        involved.update(_functions_with(hold, today.objects))
    now = workspace.backend.observe(lambda address, _: address in involved)
    held = {hold.image for hold in now.record_of(today.owner).holds}
    values: dict[str, str] = {}
    back_to: dict[str, set[Address]] = defaultdict(set)
    for hold in holds:
        requesters = _requesters(plan, hold, today.objects)
        if variables := _variables_for(workspace, plan, hold, now):
            values |= variables
            edited = _objects_with(workspace, variables)
            requesters = {address for address in requesters if _asks_for(hold, edited, address)}
        if today.commit and requesters:
            live = now.objects.get(hold.address) if hold.address else None
            last_good, functions = _last_good_commit(plan, live), _functions_among(requesters, now)
            if sha := _commit_to_restore(workspace, today, requesters, held, last_good, functions):
                back_to[sha] |= requesters
    commands = []
    for sha, requesters in back_to.items():
        old = as_named_today(workspace, desired_at(workspace, sha), today.objects).objects
        differing = [a for a in requesters if a in old and old[a] != today.objects[a]]
        commands += edits_back_to(workspace, sha, old, today.objects, differing)
    # A value that came from --var is in no file, so it is changed by applying with another.
    from_flags = {name: value for name, value in values.items() if name in workspace.variables}
    options = command_options(workspace, from_flags)
    if assignments := [
        f"{name}={value}" for name, value in values.items() if name not in from_flags
    ]:
        commands.append(dectl(TAKE_BACK, "set", *options, *assignments))
    if from_flags:
        commands.append(dectl(APPLY_GOOD_TAG, "apply", *options))
    return commands


def _variables_for(
    workspace: Workspace, plan: Plan, hold: ActiveHold, now: Observed
) -> dict[str, str]:
    """Return the variables, with their values, that replace a held image by the last good one.

    They cover the failed pipeline, and every function whose file names the image.
    """
    if hold.image is None:
        return {}
    objects, values = plan.desired.objects, dict[str, str]()
    good = _last_good_image(workspace, plan, hold, hold.image.function, now)
    wanted = {hold.address: good} if hold.address else {}
    for function in _functions_with(hold, objects):
        wanted[function] = _last_good_image(workspace, plan, hold, function, now) or good
    for address, image in wanted.items():
        if image and _asks_for(hold, objects, address):
            variable = tag_variable(workspace, workspace.project, address, hold.image.name, image)
            if variable:
                values |= variable
                objects = _objects_with(workspace, values)
    return values


def _objects_with(workspace: Workspace, values: Mapping[str, str]) -> Objects:
    """Return what the files would declare if the variables had these values."""
    project, variables = workspace.project, {**workspace.variables, **values}
    return project.load(project.environment(workspace.environment.name, variables)).desired.objects


def _asks_for(hold: ActiveHold, objects: Objects, address: Address) -> bool:
    return hold.image is not None and hold.image.name in declared_images(objects, address).values()


def _functions_with(hold: ActiveHold, objects: Objects) -> list[Address]:
    """Return the functions whose files name the held image."""
    return sorted(a for a in objects if a.kind is Kind.FUNCTION and _asks_for(hold, objects, a))


def _last_good_image(
    workspace: Workspace, plan: Plan, hold: ActiveHold, address: Address, now: Observed
) -> str | None:
    """Name a function's last good image: what the failed pipeline ran before, or its latest."""
    assert hold.image
    backend, function = workspace.backend, now.objects.get(address)
    if function is None:
        return None
    live = now.objects.get(hold.address) if hold.address else None
    if live and not _asks_for(hold, plan.desired.objects, live.address):
        live = None  # it is pinned to another image, which may be older than the function's
    specs = [live.spec] if live else []
    if live and live.stamp and live.stamp.fallback and isinstance(backend, KeepsRevisions):
        specs.append(backend.revision(live, live.stamp.fallback))
    pins = [
        Pin(function.address, deployment["revision"])
        for spec in specs
        for deployment in deployments(spec).values()
        if function_of(deployment) == function.address and "revision" in deployment
    ]
    images = filter(None, map(with_images(backend, now, pins).image, pins))
    held = {stored.image for stored in now.record_of(plan.desired.owner).holds}
    names = (image_name(spec) for spec in (*images, function.spec) if image_key(spec) not in held)
    return next((name for name in names if name != hold.image.name), None)


def _requesters(plan: Plan, hold: ActiveHold, objects: Objects) -> set[Address]:
    """Return the objects whose files ask for what is held."""
    if hold.image is None:
        needs = plan.facts.declarations.needs
        users = needs.keys() & {hold.address}
        return objects.keys() & users.union(*(needs[user] for user in users))
    requesters = {a for a in objects if _asks_for(hold, objects, a)}
    if functions := _functions_with(hold, objects):
        # A pipeline that only follows such a function needs no edit. One with its own tag does.
        pinned = (
            a for a in requesters if any("image_tag" in d for d in declared_deployments(objects[a]))
        )
        return {*functions, *pinned}
    return requesters or objects.keys() & {hold.address}


def _functions_among(addresses: Collection[Address], now: Observed) -> list[Live]:
    return [now.objects[a] for a in addresses if a.kind is Kind.FUNCTION and a in now.objects]


def _last_good_commit(plan: Plan, live: Live | None) -> Commit | None:
    """Return the commit that a pipeline last ran well, unless it had uncommitted changes."""
    if not (live and live.stamp):
        return None
    is_restored = live.stamp.held or live.stamp.attempt
    commit = live.stamp.commit if is_restored or _has_moved_on(plan, live) else live.stamp.previous
    return commit if commit and not commit.dirty else None


def _has_moved_on(plan: Plan, live: Live) -> bool:
    """Whether a pipeline that failed in an earlier run has had a release since that did not."""
    facts, before = plan.facts, plan.facts.owned.get(live.address)
    if before is None or before.revision != live.revision or not facts.holds_on(live.address):
        return False
    return facts.failure_of(before) is None


def _commit_to_restore(
    workspace: Workspace,
    today: Desired,
    requesters: Collection[Address],
    held: Collection[str],
    last_good: Commit | None,
    functions: Collection[Live],
) -> str | None:
    """Return the commit to take the `requesters` back to.

    That is the failed pipeline's `last_good` commit, unless going back so far would undo a good
    release of one of `functions`. Otherwise it is the newest commit in which the requesters differ
    from today and ask for no held image, if possible with the functions' latest images.
    """

    def has_latest_images(old: Desired) -> bool:
        latest = ((live.address, image_key(live.spec)) for live in functions)
        return all(key in held or key in declared_images(old.objects, a) for a, key in latest)

    def is_way_back(old: Desired) -> bool:
        images = {key for address in requesters for key in declared_images(old.objects, address)}
        differs = any(a in old.objects and old.objects[a] != today.objects[a] for a in requesters)
        return differs and images.isdisjoint(held)

    with suppress(DectlError):  # a shallow clone may lack the commit
        if last_good:
            then = as_named_today(workspace, desired_at(workspace, last_good.sha), today.objects)
            if is_way_back(then) and has_latest_images(then):
                return last_good.sha
    assert today.commit
    newest = None
    for sha, old in earlier_commits(workspace, today.commit.sha):
        if is_way_back(old):
            if has_latest_images(old):
                return sha
            newest = newest or sha
    return newest
