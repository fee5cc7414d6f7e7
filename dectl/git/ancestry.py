"""Where the branches are, and how other commits relate to the one that is being applied."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path

from dectl.git.graph import CommitGraph, open_graph
from dectl.git.repository import FETCH_HISTORY, HASH, Repository
from dectl.model.diagnostics import DectlError
from dectl.model.files.settings import WhyMissing
from dectl.model.stamp import DatedCommit


def branch_tips(root: Path, branch: str) -> dict[str, str]:
    """The commit of the local branch and of each remote-tracking one, by their short names."""
    with open_graph(Repository.require(root)) as graph:
        return {ref.split("/", 2)[2]: sha for ref, sha in graph.branches(branch).items()}


def branch_names(repository: Repository) -> set[str]:
    """The plain names of the local and the remote-tracking branches."""
    listing = repository.ask("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes")
    refs = (listing or "").splitlines()
    return {ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1] for ref in refs}


def commits_before_edits(repository: Repository, word: str) -> list[str]:
    """HEAD, and the parents of the latest commits that changed a line with this identifier."""
    edge = "[^[:alnum:]_]"
    search = ("-n20", "--format=%P", f"-G(^|{edge}){word}({edge}|$)")
    parents = repository.ask("log", "--no-show-signature", *search, "--", str(repository.folder))
    return ["HEAD", *(parents or "").split()]


def default_branch(repository: Repository) -> str:
    """`origin`'s default branch, or else main or master, or else the current branch."""
    with open_graph(repository) as graph:
        return _default_branch(graph)


def is_on_default_branch(root: Path, sha: str) -> bool:
    with open_graph(Repository.require(root)) as graph:
        return graph.is_on_branch(sha, _default_branch(graph))


def merge_base(root: Path, ref: str) -> str:
    """The commit at which the current branch left `ref`."""
    repository = Repository.require(root)
    other = repository.resolve(ref)
    with open_graph(repository) as graph:
        head = graph.head()
        if head and (base := graph.merge_base(head, other)):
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


def commits_missing_from(root: Path, head: str, hashes: Collection[str]) -> dict[str, WhyMissing]:
    """Those of the abbreviated `hashes` whose work is not in the history of `head`, and why."""
    repository = Repository.require(root)
    full = _full_hashes(repository, hashes)
    with open_graph(repository) as graph:
        outside = graph.outside_history(head, list(full.values()))
        newer = {sha for sha in outside if graph.is_ancestor(head, sha)}
    diverged = {sha for sha in outside - newer if not _was_copied(repository, sha, head)}

    missing = {short: WhyMissing.NOT_IN_CLONE for short in hashes if short not in full}
    missing |= {short: WhyMissing.DIVERGED for short, sha in full.items() if sha in diverged}
    if missing and repository.is_shallow():
        missing = dict.fromkeys(missing, WhyMissing.SHALLOW)
    return missing | {short: WhyMissing.NEWER for short, sha in full.items() if sha in newer}


@lru_cache(maxsize=16)  # a commit never changes, and every plan of a run asks
def commit_time(root: Path, sha: str) -> int:
    with open_graph(Repository.require(root)) as graph:
        return graph.commit_time(sha)


def why_behind(root: Path, head: str, applied: DatedCommit) -> WhyMissing | None:
    """Say why `head` is behind the commit that was applied last, or None if it is not.

    A stale clone lacks that commit, but so does a clone after a squash merge or a force push, or a
    shallow one. Commit times tell them apart: only a stale clone was last level with its upstream
    before the applied commit was made.
    """
    repository = Repository.require(root)
    if _is_in_history(repository, applied.sha, head):  # the usual case needs only one command
        return None
    why = commits_missing_from(root, head, [applied.sha]).get(applied.sha)
    if why in (None, WhyMissing.NEWER):
        return why
    full = _full_hashes(repository, [applied.sha]).get(applied.sha)
    with open_graph(repository) as graph:
        default = _default_branch(graph)
        is_side_branch = graph.target_of("HEAD") != f"refs/heads/{default}"
        if full and is_side_branch and graph.is_on_branch(full, default):
            return why  # the default branch has moved on since this branch left it
        was_rewritten_here = full and graph.was_checked_out(full)
        up_to_date_at = head if was_rewritten_here else _last_shared_commit(graph, head, default)
        return why if applied.time > graph.commit_time(up_to_date_at) else None


def subjects(root: Path, hashes: Collection[str]) -> dict[str, str]:
    """The subject of each of the abbreviated `hashes` that this clone has."""
    repository = Repository.find(root)
    if not (repository and (full := _full_hashes(repository, hashes))):
        return {}
    with open_graph(repository) as graph:
        by_sha = {entry.sha: entry.subject for entry in graph.log([*full.values()], no_walk=True)}
    return {short: by_sha[sha] for short, sha in full.items()}


def _default_branch(graph: CommitGraph) -> str:
    if of_origin := graph.target_of("refs/remotes/origin/HEAD"):
        return of_origin.removeprefix("refs/remotes/origin/")
    for name in ("main", "master"):
        if f"refs/heads/{name}" in graph.branches(name):
            return name
    return (graph.target_of("HEAD") or "main").removeprefix("refs/heads/")


def _last_shared_commit(graph: CommitGraph, head: str, default: str) -> str:
    """Where `head` left its upstream. A branch that was never pushed left the default branch."""
    upstream = graph.upstream() if graph.head() == head else None
    if upstream is None and not graph.is_pushed(head):
        upstream = graph.branches(default).get(f"refs/remotes/origin/{default}")
    return (upstream and graph.merge_base(head, upstream)) or head


def _full_hashes(repository: Repository, hashes: Collection[str]) -> Mapping[str, str]:
    """Expand the hashes that this clone has. They come from stamps, which may hold any text."""
    return repository.look_up(filter(HASH.fullmatch, hashes), "commit")


def _is_in_history(repository: Repository, short: str, head: str) -> bool:
    """Whether this clone has the commit of an abbreviated hash, and `head` descends from it."""
    question = ("merge-base", "--is-ancestor", short, head)
    return bool(HASH.fullmatch(short)) and repository.ask(*question) is not None


def _was_copied(repository: Repository, sha: str, head: str) -> bool:
    """Whether `head` got the work of `sha` under other hashes, since the two parted.

    A squash merge or a reworded commit has the same files, and a cherry-pick the same patches.
    """
    trees = repository.run("rev-list", "--format=%T", head, f"^{sha}", "--").decode().split()
    if repository.look_up([sha], "tree").get(sha) in trees:
        return True
    not_picked = ("--cherry-pick", "--right-only", "--no-merges", f"{head}...{sha}")
    return not repository.run("rev-list", *not_picked, "--")
