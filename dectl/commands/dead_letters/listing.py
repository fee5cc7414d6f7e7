"""`dectl dead-letters`: what failed, from one reading of the topic. Never writes or marks."""

import glob
import math
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from dectl.backend.protocol import Verifies
from dectl.commands.dead_letters.attribution import Routes
from dectl.commands.dead_letters.backlog import Backlog, Letter, backlog_warnings, progress_reporter
from dectl.commands.dead_letters.case_names import free_name
from dectl.commands.dead_letters.grouping import LetterGroup, LetterGroups
from dectl.commands.dead_letters.opening import open_broker
from dectl.commands.dead_letters.pipelines import choose_to_list, former_names, observe_links
from dectl.model.command import Command, dectl
from dectl.model.diagnostics import DectlError, warning
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace

_MOST_PIPELINES_ADVISED = 3


@dataclass(frozen=True)
class ListingOptions:
    pipelines: Sequence[str] = ()
    """Names or patterns, as typed. With none, all that the environment owns."""
    since: float | None = None
    """In seconds before now."""
    with_dealt_with: bool = False


@dataclass(frozen=True)
class Listing:
    options: ListingOptions
    now: float
    """By the cluster's clock."""
    groups: Sequence[LetterGroup]
    older: int
    """Letters that wait, but that `since` left out."""
    unreadable: Counter[str]
    """Records that cannot be used, by problem. Those of a chosen pipeline are in `groups` too."""
    unclaimed: int
    removed: int

    @property
    def total(self) -> int:
        return sum(group.count for group in self.groups)

    @property
    def waiting(self) -> int:
        return sum(group.waiting for group in self.groups)


def list_letters(
    workspace: Workspace, options: ListingOptions, show: Callable[[Letter], None] | None = None
) -> Listing:
    """Read the topic once and group its letters. `show` is given each letter as it is read."""
    host, owner = workspace.host, workspace.environment.owner
    observed = observe_links(workspace)
    pipelines = choose_to_list(observed, owner, options.pipelines)
    if not pipelines:
        host.warn([warning("no-pipelines", f"{owner} has no pipeline on the cluster")])
    backend = workspace.backend
    now = backend.cluster_time() if isinstance(backend, Verifies) else host.clock.wall()
    earliest = -math.inf if options.since is None else now - options.since
    groups, older, unreadable = LetterGroups(), 0, Counter[str]()
    with open_broker(workspace) as broker:
        backlog = Backlog(broker, Routes(observed), pipelines, former_names(workspace, observed))
        report = progress_reporter(host)
        letters = backlog.letters(with_dealt_with=options.with_dealt_with, report=report)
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
    host.warn(backlog_warnings(unreadable, backlog.unclaimed, backlog.removed))
    return Listing(
        options, now, groups.in_order(), older, unreadable, backlog.unclaimed, backlog.removed
    )


def next_commands(workspace: Workspace, listing: Listing) -> list[Command]:
    """Suggest commands for the pipelines with the most waiting letters."""
    waiting, sendable = Counter[str](), set()
    for group in listing.groups:
        if not group.waiting:
            continue
        letter = group.newest
        waiting[letter.pipeline] += group.waiting
        if group.is_mixed or not letter.obstacle:
            sendable.add(letter.pipeline)
    commands = []
    with suppress(DectlError):  # with broken files, a suggested --var could be a credential
        shared = shared_options(workspace) if waiting else ()
        for name, _ in waiting.most_common(_MOST_PIPELINES_ADVISED):
            arguments = glob.escape(name), *shared
            if name in sendable:
                save = "--save", free_name(workspace.directory, f"tests/{name}-failures.test.yaml")
                commands.append(dectl("Keep one as a test", "dead-letters", *arguments, *save))
                commands.append(dectl("Once it is fixed, send them again", "redrive", *arguments))
            else:
                commands.append(
                    dectl("Mark them as dealt with", "redrive", *arguments, "--discard")
                )
    return commands
