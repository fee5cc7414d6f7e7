"""The commits behind a project folder."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dectl.git.moves import folder_at
from dectl.git.repository import FETCH_HISTORY, Repository
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError

_LOG = ("log", "--first-parent", "--no-show-signature", "--no-follow", "--encoding=UTF-8", "-z")
_LAST_SECOND = 253_370_764_800  # Git takes any date, and Python none after the year 9999
_FORMAT = "--format=%H%n%P%n%an%n%at%n%s"


@dataclass(frozen=True)
class LogEntry:
    sha: str
    parent: str | None
    """The first parent; None for the first commit, and where a shallow clone ends."""
    author: str
    date: datetime
    subject: str


def log(root: Path, limit: int) -> list[LogEntry]:
    """The first-parent commits that touched the project's folder, wherever it was, newest first."""
    repository = Repository.require(root)
    whole = Repository(repository.top, repository.top)

    def touching(path: str, *options: str) -> list[LogEntry]:
        records = whole.records(*_LOG, _FORMAT, *options, "--", f":(literal)./{path}")
        return [_parse_entry(record) for record in records]

    entries: list[LogEntry] = []
    newest = repository.ask("rev-parse", "--verify", "HEAD")
    while newest and len(entries) < limit:
        folder = folder_at(repository, newest)
        arrivals = touching(folder + CONFIG_FILE, "--diff-filter=A", "--no-patch", newest)
        parents = (arrival.parent for arrival in arrivals if arrival.parent)
        before = next((sha for sha in parents if folder_at(repository, sha) != folder), None)
        span = f"{before}..{newest}" if before else newest
        entries += touching(folder, f"--max-count={limit - len(entries)}", span)
        newest = before
    return entries


def lineage(root: Path, ref: str, limit: int) -> list[LogEntry]:
    """A commit and its first parents, newest first."""
    repository = Repository.require(root)
    options = (_FORMAT, f"--max-count={limit}", repository.resolve(ref), "--")
    return [_parse_entry(record) for record in repository.records(*_LOG, *options)]


def is_shallow(root: Path) -> bool:
    return Repository.require(root).is_shallow()


def merge_base(root: Path, ref: str) -> str:
    """The commit at which the current branch left `ref`."""
    repository = Repository.require(root)
    if base := repository.ask("merge-base", "HEAD", repository.resolve(ref)):
        return base
    if repository.is_shallow():
        raise DectlError.of(
            "shallow-clone",
            f'This shallow clone does not reach back to where HEAD left "{ref}".',
            hint=FETCH_HISTORY,
        )
    raise DectlError.of(
        "no-merge-base",
        f'HEAD and "{ref}" have no commit in common.',
        hint="Name the branch that this one started from.",
    )


def _parse_entry(record: str) -> LogEntry:
    sha, parents, author, seconds, subject = record.split("\n", 4)
    date = datetime.fromtimestamp(min(int(seconds or 0), _LAST_SECOND), UTC)
    return LogEntry(sha, parents.partition(" ")[0] or None, author, date, subject)
