"""The commits that changed what a project renders, and their view. Needs Git, but no cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, tee

from dectl.commands.history.related import RelatedObjects
from dectl.git import LogEntry, is_shallow
from dectl.model.address import Address
from dectl.model.diagnostics import DectlError, Diagnostic, warning
from dectl.model.files.desired import Desired
from dectl.model.naming import check_address, resolve
from dectl.plan.between import changes_between
from dectl.plan.change import Action, Change
from dectl.report.fields import field_lines
from dectl.report.lines import Line, PlainView, Style, View
from dectl.report.plan import change_json
from dectl.workspace.past import commit_reader, project_log
from dectl.workspace.workspace import Workspace

COMMITS_SEARCHED = 5_000


@dataclass(frozen=True)
class Release:
    commit: LogEntry
    changes: tuple[Change, ...] | None
    """None if the commit's files have errors."""


def history(
    workspace: Workspace, address: str | None = None, limit: int = 20
) -> tuple[list[Release], list[Diagnostic]]:
    entries = project_log(workspace, COMMITS_SEARCHED)
    if address:
        check_address(address)
    releases = list(islice(_releases(workspace, entries, address), limit))
    diagnostics = []
    if len(releases) < limit and is_shallow(workspace.root):
        hint = "Fetch the rest with `git fetch --unshallow`."
        diagnostics.append(warning("shallow-clone", "this clone's history is cut short", hint=hint))
    elif len(releases) < limit and len(entries) == COMMITS_SEARCHED and entries[-1].parent:
        message = f"only the last {COMMITS_SEARCHED:,} commits to this folder were searched"
        diagnostics.append(warning("history-cut", message))
    elif address and not releases:
        hint = "Check the name; `dectl history` alone lists every change."
        raise DectlError.of("unknown-address", f"no commit has declared {address}", hint=hint)
    return releases, diagnostics


def _releases(
    workspace: Workspace, entries: list[LogEntry], typed: str | None
) -> Iterator[Release]:
    nothing = Desired(workspace.environment.owner, {})
    shas = [entry.sha for entry in entries]
    if entries and entries[-1].parent:
        shas.append(entries[-1].parent)
    versions, ahead = tee(map(commit_reader(workspace, shas), shas))
    # Compare with the last commit that loaded, so that a repair shows what it really changes.
    earlier, related = islice(filter(None, ahead), 1, None), RelatedObjects()
    for entry, desired in zip(entries, versions, strict=False):
        if desired is None:
            yield Release(entry, None)
            continue
        before = next(earlier, nothing)
        changes = (
            _changes_to(typed, before, desired, related)
            if typed
            else changes_between(before, desired)
        )
        if changes:
            yield Release(entry, changes)


def _changes_to(
    typed: str, before: Desired, after: Desired, related: RelatedObjects
) -> tuple[Change, ...]:
    """The changes to what `typed` means, after those to the inputs that it follows."""
    wanted = _meant(typed, frozenset(before.addresses | after.addresses), after.owner.prefix)
    changes = changes_between(*related.narrowed(wanted, before, after))
    own = tuple(change for change in changes if change.address in wanted)
    followed = {address for change in own for address in change.needs} - wanted
    return (*(change for change in changes if change.address in followed), *own)


@lru_cache(maxsize=1)  # most commits add and remove nothing
def _meant(typed: str, known: frozenset[Address], prefix: str) -> frozenset[Address]:
    return frozenset(resolve([typed], known, prefix))


def history_view(releases: Sequence[Release]) -> View:
    lines = [line for release in releases for line in _lines(release)]
    commits = [
        {
            "commit": release.commit.sha,
            "date": release.commit.date.isoformat(),
            "author": release.commit.author,
            "subject": release.commit.subject,
            "changes": release.changes and [change_json(change) for change in release.changes],
        }
        for release in releases
    ]
    return PlainView(lines or [Line("No commit changed it.")], {"commits": commits})


def _lines(release: Release) -> Iterator[Line]:
    commit = release.commit
    about = f"{commit.date:%Y-%m-%d %H:%M} UTC  {commit.author}  {commit.subject}"
    yield Line(f"{commit.sha[:12]}  {about}", Style.BOLD)
    if release.changes is None:
        yield Line("  its files have errors, so it cannot be applied", Style.RED)
    for change in release.changes or ():
        yield Line(f"  {change.address}: {change.reason}")
        if change.action is Action.UPDATE:
            for field in change.fields:
                yield from field_lines(field)
