"""The commits behind a project folder."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from dectl.git.repository import FETCH_HISTORY, Repository
from dectl.model.diagnostics import DectlError

_LOG = ("log", "--first-parent", "--no-show-signature", "--no-follow", "--encoding=UTF-8", "-z")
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
    """The first-parent commits that touched the folder, newest first."""
    # --ignore-missing: before the first commit there is no HEAD, and the log is empty.
    records = Repository.require(root).records(
        *_LOG, _FORMAT, f"--max-count={limit}", "--ignore-missing", "HEAD", "--", "."
    )
    return [_parse_entry(record) for record in records]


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
    date = datetime.fromtimestamp(int(seconds), UTC)
    return LogEntry(sha, parents.partition(" ")[0] or None, author, date, subject)
