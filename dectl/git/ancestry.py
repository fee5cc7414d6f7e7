"""Where commits stand towards one another, in a fixed number of Git commands."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from dectl.git.repository import Checkout, Repository
from dectl.model.requirements import WhyMissing

_HASH = re.compile(r"[0-9a-f]{4,64}")
_LIST = ("rev-list", "--topo-order", "--reverse", "--format=%T %P", "--stdin")


def branch_tips(root: Path, branch: str) -> dict[str, str]:
    """The commit of the local branch and of each remote-tracking one, by their short names."""
    listing = ("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes")
    line = rf"^(\w+) refs/(?:heads/|remotes/([^/\n]+/)){re.escape(branch)}$"
    found = re.findall(line, Repository.require(root).ask(*listing) or "", re.MULTILINE)
    return {remote + branch: sha for sha, remote in found}


def commits_missing_from(root: Path, head: str, hashes: Collection[str]) -> dict[str, WhyMissing]:
    """Those of the abbreviated `hashes` whose work is not in the history of `head`."""
    repository = Checkout.require(root)
    full = _resolved(repository, hashes)
    lacked = {short: WhyMissing.NOT_IN_CLONE for short in hashes if short not in full}
    beyond = _commits(repository, [*full.values(), f"^{head}"]) if full else {}
    descendants = {head}
    for sha, (_, *parents) in beyond.items():
        if descendants.intersection(parents):
            descendants.add(sha)
    diverged = {short for short, sha in full.items() if sha in beyond and sha not in descendants}
    if diverged:
        # A squash merge or a reworded commit has the same files under another hash.
        trees = {tree for tree, *_ in _commits(repository, [head]).values()}
        lacked |= {s: WhyMissing.DIVERGED for s in diverged if beyond[full[s]][0] not in trees}
    if lacked and repository.is_shallow():
        lacked = dict.fromkeys(lacked, WhyMissing.SHALLOW)
    return lacked | {
        short: WhyMissing.NEWER for short in full if full[short] in descendants - {head}
    }


def subjects(root: Path, hashes: Collection[str]) -> dict[str, str]:
    """The subject of each of the abbreviated `hashes` that this clone has."""
    repository = Repository.find(root)
    if not (repository and hashes and (full := _resolved(repository, hashes))):
        return {}
    listing = ("rev-list", "--no-walk", "--encoding=UTF-8", "--format=%s", "--stdin")
    text = repository.run(*listing, lines=full.values()).decode(errors="replace")
    found = dict(re.findall(r"^commit (\w+)\n(.*)$", text, re.MULTILINE))
    return {short: found[sha] for short, sha in full.items() if sha in found}


def _resolved(repository: Repository, hashes: Iterable[str]) -> dict[str, str]:
    asked = list(filter(_HASH.fullmatch, hashes))  # anyone can edit a stamp
    names = (f"{short}^{{commit}}" for short in asked)
    answers = repository.run("cat-file", "--batch-check=%(objectname)", lines=names)
    pairs = zip(asked, answers.decode().splitlines(), strict=True)
    return {short: sha for short, sha in pairs if _HASH.fullmatch(sha)}


def _commits(repository: Repository, revisions: Iterable[str]) -> dict[str, list[str]]:
    """Each commit's tree and then its parents; parents are listed before their children."""
    records = repository.run(*_LIST, lines=revisions).decode().split("commit ")[1:]
    return {sha: facts for sha, *facts in map(str.split, records)}
