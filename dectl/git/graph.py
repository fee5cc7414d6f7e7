"""A repository's branches, its commits, and how they descend from one another.

GitPython's objects give the answers. They cannot read a repository with SHA-256 hashes or with its
refs in a reftable, so there Git's own commands give the same answers.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dectl.git.repository import Repository
from dectl.model.diagnostics import DectlError

if TYPE_CHECKING:
    from git import Commit, Repo

_LAST_SECOND = 253_370_764_800  # Git takes any date, and Python none after the year 9999


@dataclass(frozen=True)
class LogEntry:
    sha: str
    parent: str | None
    """The first parent; None for the first commit, and where a shallow clone ends."""
    author: str
    date: datetime
    subject: str


@contextmanager
def open_graph(repository: Repository) -> Iterator["CommitGraph"]:
    """Open the repository with GitPython, whose Git processes end with the `with` block."""
    from git import GitError, Repo  # the import fails where Git is not installed

    try:
        with Repo(repository.top, search_parent_directories=True, expand_vars=False) as repo:
            # GitPython would expand a `$NAME` in the path of the folder that it runs Git in.
            repo.git.set_persistent_git_options(C=str(repository.top))
            yield _CommandGraph(repo) if _may_have_newer_format(repo) else CommitGraph(repo)
    except GitError as failure:
        reason = " ".join(str(failure).split())
        message = f"cannot read the Git repository at {repository.top}: {reason}"
        raise DectlError.of("git-failed", message, hint="Try `git status` there.") from None


def _may_have_newer_format(repo: "Repo") -> bool:
    """Whether the repository may have SHA-256 hashes or a reftable. Its config names either."""
    config = Path(repo.common_dir, "config")
    settings = config.read_bytes() if config.is_file() else b""
    return b"sha256" in settings or b"reftable" in settings


class CommitGraph:
    """Takes and returns commits as full hashes, and refs by their full names."""

    def __init__(self, repo: "Repo") -> None:
        self._repo = repo

    def head(self) -> str | None:
        """The commit that is checked out; None before the first commit."""
        try:
            return self._repo.head.dereference_recursive(self._repo, "HEAD")
        except ValueError:  # there is no commit yet, or some ref's name is not UTF-8
            return _CommandGraph(self._repo).head()

    def branches(self, name: str) -> dict[str, str]:
        """The commit of the local branch `name`, and of each remote-tracking one of that name."""
        from git import RemoteReference

        try:
            refs = (*self._repo.heads, *RemoteReference.iter_items(self._repo))
        except UnicodeDecodeError:  # some ref's name is not UTF-8
            return _CommandGraph(self._repo).branches(name)
        return {
            str(ref.path): ref.commit.hexsha
            for ref in refs
            if _branch_name(str(ref.path)) == name and ref.is_valid()
        }

    def target_of(self, symbolic_ref: str) -> str | None:
        """The ref that a name such as HEAD points at; None if it is absent or detached."""
        from git import SymbolicReference

        try:
            return str(SymbolicReference(self._repo, symbolic_ref).reference.path)
        except (TypeError, ValueError):  # detached, absent
            return None

    def log(
        self, revisions: Sequence[str], paths: Sequence[str] = (), **options: Any
    ) -> list[LogEntry]:
        """The commits that `git rev-list` selects with these arguments, newest first."""
        try:
            return [self._entry(commit) for commit in self._commits(revisions, paths, **options)]
        except LookupError:  # a commit names an encoding that Git knows and Python does not
            return _CommandGraph(self._repo).log(revisions, paths, **options)

    def outside_history(self, head: str, shas: Sequence[str]) -> set[str]:
        """Those of `shas` that are neither `head` nor one of its ancestors."""
        return {commit.hexsha for commit in self._commits([*shas, f"^{head}"])}.intersection(shas)

    def upstream(self) -> str | None:
        """The commit of the branch that the current one tracks, if there is one."""
        try:
            tracked = self._repo.active_branch.tracking_branch()
        except (TypeError, ValueError):  # HEAD is detached
            return None
        return tracked.commit.hexsha if tracked and tracked.is_valid() else None

    def commit_time(self, sha: str) -> int:
        from git import Commit

        return min(Commit(self._repo, bytes.fromhex(sha)).committed_date, _LAST_SECOND)

    def was_checked_out(self, sha: str) -> bool:
        """Whether HEAD has pointed at this commit, as far as the reflog goes back."""
        return sha in self._repo.git.rev_list("HEAD", "--", walk_reflogs=True).split()

    def is_pushed(self, sha: str) -> bool:
        """Whether some remote-tracking branch has this commit in its history."""
        return not self._repo.git.rev_list("-1", sha, "--not", "--remotes")

    def is_on_branch(self, sha: str, name: str) -> bool:
        """Whether a local or remote-tracking branch of that name has this commit in its history."""
        return any(self.is_ancestor(sha, tip) for tip in set(self.branches(name).values()))

    def merge_base(self, one: str, other: str) -> str | None:
        """The newest commit that both descend from, if there is one."""
        return next((base.hexsha for base in self._repo.merge_base(one, other)), None)

    def is_ancestor(self, ancestor: str, descendant: str) -> bool:
        return self._repo.is_ancestor(ancestor, descendant)  # type: ignore[arg-type]

    def _commits(
        self, revisions: Sequence[str], paths: Sequence[str] = (), **options: Any
    ) -> Iterator["Commit"]:
        # GitPython passes a list of revisions on to Git, though its annotation names only one.
        return self._repo.iter_commits(list(revisions), paths, **options)  # type: ignore[arg-type]

    def _entry(self, commit: "Commit") -> LogEntry:
        has_parent = commit.parents and commit.hexsha not in self._shallow_ends
        # As in Git, the subject is the whole first paragraph on one line.
        lines = (line.rstrip() for line in str(commit.message).lstrip("\n").split("\n"))
        return LogEntry(
            sha=commit.hexsha,
            parent=commit.parents[0].hexsha if has_parent else None,
            author=commit.author.name or "",
            date=_date(commit.authored_date),
            subject=" ".join(takewhile(bool, lines)),
        )

    @cached_property
    def _shallow_ends(self) -> set[str]:
        """The commits whose parents a shallow clone has left out."""
        file = Path(self._repo.common_dir, "shallow")
        return set(file.read_text("ascii").split()) if file.is_file() else set()


class _CommandGraph(CommitGraph):
    """Answers with Git's commands, for a repository that GitPython's objects cannot read."""

    def head(self) -> str | None:
        return self._repo.git.rev_parse("HEAD", verify=True, with_exceptions=False) or None

    def branches(self, name: str) -> dict[str, str]:
        listing = self._repo.git.for_each_ref(
            "refs/heads", "refs/remotes", format="%(refname) %(objectname)"
        )
        tips = (line.rsplit(" ", 1) for line in listing.split("\n") if line)
        return {ref: sha for ref, sha in tips if _branch_name(ref) == name}

    def target_of(self, symbolic_ref: str) -> str | None:
        return self._repo.git.symbolic_ref(symbolic_ref, with_exceptions=False) or None

    def log(
        self, revisions: Sequence[str], paths: Sequence[str] = (), **options: Any
    ) -> list[LogEntry]:
        options |= {"format": "%P%n%an%n%at%n%s%x00", "encoding": "UTF-8"}
        listing = self._repo.git.rev_list(*revisions, "--", *paths, **options)
        entries = []
        for record in listing.split("\0")[:-1]:
            header, parents, author, seconds, subject = record.lstrip("\n").split("\n", 4)
            sha, parent = header.removeprefix("commit "), parents.partition(" ")[0] or None
            entries.append(LogEntry(sha, parent, author, _date(int(seconds or 0)), subject))
        return entries

    def outside_history(self, head: str, shas: Sequence[str]) -> set[str]:
        return set(self._repo.git.rev_list(*shas, f"^{head}", "--").split()).intersection(shas)

    def upstream(self) -> str | None:
        return self._repo.git.rev_parse("@{upstream}", verify=True, with_exceptions=False) or None

    def commit_time(self, sha: str) -> int:
        listing = self._repo.git.rev_list("-1", sha, "--", format="%ct")
        return min(int(listing.rpartition("\n")[2] or 0), _LAST_SECOND)

    def merge_base(self, one: str, other: str) -> str | None:
        return self._repo.git.merge_base(one, other, with_exceptions=False) or None


def _branch_name(ref: str) -> str:
    """`main` for both refs/heads/main and refs/remotes/origin/main."""
    if ref.startswith("refs/remotes/"):
        return ref.removeprefix("refs/remotes/").partition("/")[2]
    return ref.removeprefix("refs/heads/")


def _date(seconds: int) -> datetime:
    return datetime.fromtimestamp(min(seconds, _LAST_SECOND), UTC)
