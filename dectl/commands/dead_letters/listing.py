"""`dectl dead-letters`: what failed, from one reading of the topic. Never writes or marks."""

import glob
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from dectl.backend.protocol import Verifies
from dectl.commands.dead_letters.attribution import Routes
from dectl.commands.dead_letters.grouping import Group, Groups
from dectl.commands.dead_letters.opening import open_broker
from dectl.commands.dead_letters.pipelines import choose, former_names, observe_links
from dectl.commands.dead_letters.waiting import Backlog, Letter
from dectl.model.command import Command, dectl
from dectl.model.diagnostics import DectlError, Diagnostic, warning
from dectl.report.lines import counted
from dectl.workspace.host import Host
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace

_SECONDS_BETWEEN_REPORTS = 2
_MOST_PIPELINES_ADVISED = 3


@dataclass(frozen=True)
class Selection:
    pipelines: Sequence[str] = ()
    """Names or patterns, as typed. With none, all that the environment owns."""
    since: float | None = None
    """In seconds before now."""
    with_dealt_with: bool = False


@dataclass(frozen=True)
class Listing:
    selection: Selection
    now: float
    """By the cluster's clock."""
    groups: Sequence[Group]
    older: int
    """Letters that wait, but that `since` left out."""
    unreadable: Counter[str]
    """By their problem. Those that are known to be a chosen pipeline's are also in its groups."""
    unclaimed: int
    removed: int

    @property
    def total(self) -> int:
        return sum(group.count for group in self.groups)

    @property
    def waiting(self) -> int:
        return sum(group.waiting for group in self.groups)


def list_letters(
    workspace: Workspace, selection: Selection, show: Callable[[Letter], None] | None = None
) -> Listing:
    """`show` is given each letter as it is read."""
    host, owner = workspace.host, workspace.environment.owner
    observed = observe_links(workspace)
    pipelines = choose(observed, owner, selection.pipelines)
    if not pipelines:
        host.warn([warning("no-pipelines", f"{owner} has no pipeline on the cluster")])
    backend = workspace.backend
    now = backend.cluster_time() if isinstance(backend, Verifies) else host.clock.wall()
    earliest = -math.inf if selection.since is None else now - selection.since
    groups, older, unreadable = Groups(), 0, Counter[str]()
    with open_broker(workspace) as broker:
        backlog = Backlog(broker, Routes(observed), pipelines, former_names(workspace, observed))
        letters = backlog.letters(with_dealt_with=selection.with_dealt_with, report=progress(host))
        for letter in letters:
            if letter.stored.time < earliest:
                older += letter.is_waiting
                continue
            groups.add(letter)
            if letter.record.problem:
                unreadable[letter.record.problem] += 1
            if show:
                show(letter)
    unreadable += backlog.unreadable
    listing = Listing(
        selection, now, groups.in_order(), older, unreadable, backlog.unclaimed, backlog.removed
    )
    host.warn(findings(unreadable, backlog.unclaimed, backlog.removed))
    return listing


def progress(host: Host) -> Callable[[int, int], None]:
    """Return a function that says how far a read has come, once the read proves to be long."""
    told_at = host.clock.now()

    def report(count: int, total: int) -> None:
        nonlocal told_at
        if host.clock.now() - told_at >= _SECONDS_BETWEEN_REPORTS:
            told_at = host.clock.now()
            host.tell(f"Read {count:,} of {total:,} records")

    return report


def next_commands(workspace: Workspace, listing: Listing) -> list[Command]:
    """What to do about the pipelines for which most letters wait."""
    waiting, sendable = Counter[str](), set()
    for group in (group for group in listing.groups if group.waiting):
        letter = group.newest
        waiting[letter.pipeline] += group.waiting
        if group.is_mixed or not letter.obstacle:
            sendable.add(letter.pipeline)
    commands = []
    with suppress(DectlError):  # broken files hide which --var is a credential
        options = shared_options(workspace) if waiting else ()
        for name, _ in waiting.most_common(_MOST_PIPELINES_ADVISED):
            aim = glob.escape(name), *options
            if name in sendable:
                save = "--save", f"tests/{name}-failures.test.yaml"
                commands.append(dectl("Keep one as a test", "dead-letters", *aim, *save))
                commands.append(dectl("Once it is fixed, send them again", "redrive", *aim))
            else:
                commands.append(dectl("Mark them as dealt with", "redrive", *aim, "--discard"))
    return commands


def findings(unreadable: Counter[str], unclaimed: int, removed: int) -> Iterator[Diagnostic]:
    """Warn of the records that a reading of the topic could not use, or did not find."""
    for problem, count in unreadable.items():
        yield warning("unreadable-record", f"{counted(count, 'record')} cannot be used: {problem}")
    if unclaimed:
        yield warning(
            "unclaimed-letters",
            f"no pipeline of today fits {counted(unclaimed, 'dead letter')} "
            "with the namespace or the source of a listed one",
            hint="Their pipeline was deleted or rebuilt, or this login may not see it.",
        )
    if removed:
        yield warning(
            "removed-by-retention",
            f"retention removed {counted(removed, 'record')} that nobody had dealt with "
            "for these pipelines",
            hint="The whole tenant shares the topic, so dectl cannot tell whose they were.",
        )
