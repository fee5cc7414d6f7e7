"""Where the branches are, and how other commits relate to the one that is being applied."""

from collections.abc import Collection, Mapping
from pathlib import Path

from dectl.git.graph import open_graph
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
    """The branch that `origin` starts clones on; else main or master; else the current branch."""
    with open_graph(repository) as graph:
        if of_origin := graph.target_of("refs/remotes/origin/HEAD"):
            return of_origin.removeprefix("refs/remotes/origin/")
        for name in ("main", "master"):
            if f"refs/heads/{name}" in graph.branches(name):
                return name
        return (graph.target_of("HEAD") or "main").removeprefix("refs/heads/")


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
    diverged = _with_new_content(repository, head, outside - newer)

    missing = {short: WhyMissing.NOT_IN_CLONE for short in hashes if short not in full}
    missing |= {short: WhyMissing.DIVERGED for short, sha in full.items() if sha in diverged}
    if missing and repository.is_shallow():
        missing = dict.fromkeys(missing, WhyMissing.SHALLOW)
    return missing | {short: WhyMissing.NEWER for short, sha in full.items() if sha in newer}


def commit_time(root: Path, sha: str) -> int:
    with open_graph(Repository.require(root)) as graph:
        return graph.commit_time(sha)


def why_behind(root: Path, head: str, applied: DatedCommit) -> WhyMissing | None:
    """Say why `head` is behind the commit that was applied last, or None if it is not.

    A stale clone, a shallow tip, a squash merge and a force push all lack that commit, so time
    tells them apart: only the stale clone left its upstream before the commit was made.
    """
    why = commits_missing_from(root, head, [applied.sha]).get(applied.sha)
    if why in (None, WhyMissing.NEWER):
        return why
    repository = Repository.require(root)
    full = _full_hashes(repository, [applied.sha]).get(applied.sha)
    with open_graph(repository) as graph:
        upstream = graph.upstream() if graph.head() == head else None
        if full and not graph.is_on_a_branch(full):
            upstream = None  # it was amended or rebased away in this very clone
        base = (upstream and graph.merge_base(head, upstream)) or head
        return why if applied.time > graph.commit_time(base) else None


def subjects(root: Path, hashes: Collection[str]) -> dict[str, str]:
    """The subject of each of the abbreviated `hashes` that this clone has."""
    repository = Repository.find(root)
    if not (repository and (full := _full_hashes(repository, hashes))):
        return {}
    with open_graph(repository) as graph:
        by_sha = {entry.sha: entry.subject for entry in graph.log([*full.values()], no_walk=True)}
    return {short: by_sha[sha] for short, sha in full.items()}


def _full_hashes(repository: Repository, hashes: Collection[str]) -> Mapping[str, str]:
    """Expand the hashes that this clone has. They come from stamps, which may hold any text."""
    return repository.look_up(filter(HASH.fullmatch, hashes), "commit")


def _with_new_content(repository: Repository, head: str, shas: Collection[str]) -> set[str]:
    """Those of `shas` whose files are not exactly those of any commit in the history of `head`.

    A squash merge or a reworded commit has the same files under another hash.
    """
    if not shas:
        return set()
    trees_of_head = set(repository.run("rev-list", "--format=%T", head, "--").decode().split())
    trees = repository.look_up(shas, "tree")
    return {sha for sha in shas if trees.get(sha) not in trees_of_head}
