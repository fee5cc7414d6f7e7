"""Finding the commit that brought a failure, since one apply may carry several commits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from dectl.api import DectlError, Follower, Plan
from dectl.engine.git_edits import COMMITS_SEARCHED, Objects, declared_images, earlier_commits
from dectl.git.graph import LogEntry
from dectl.git.history import first_parents
from dectl.model.address import Address
from dectl.model.stamp import Commit
from dectl.plan.holds import ActiveHold
from dectl.watch.reading import CommitInfo


def commit_info(entry: LogEntry) -> CommitInfo:
    return CommitInfo(entry.sha, entry.subject, entry.author, entry.date.timestamp())


class Origins:
    def __init__(self, workspace: Follower) -> None:
        self._workspace = workspace
        self._of_holds: dict[ActiveHold, CommitInfo | None] = {}

    def of_holds(
        self, plan: Plan, holds: Sequence[ActiveHold]
    ) -> tuple[tuple[ActiveHold, ...], dict[str, CommitInfo]]:
        """Return the holds, each naming the commit that brought it, and those commits by sha."""
        known = self._of_holds
        self._of_holds = {h: known.get(h) or self._of_hold(plan, h) for h in holds}
        traced, commits = [], {}
        for hold, origin in self._of_holds.items():
            if hold.commit and origin:
                commit = Commit(origin.sha[:12], hold.commit.dirty)
                commits[commit.sha] = origin
                traced.append(replace(hold, commit=commit))
            else:
                traced.append(hold)
        return tuple(traced), commits

    def of_object(self, plan: Plan, address: Address, sha: str) -> CommitInfo | None:
        """Return the last commit up to `sha` that changed an object, or something that it uses."""
        parts = (address, *plan.facts.declarations.needs.get(address, ()))
        return self._find(plan, address, sha, lambda objects: list(map(objects.get, parts)))

    def _of_hold(self, plan: Plan, hold: ActiveHold) -> CommitInfo | None:
        if hold.commit is None:
            return None
        if hold.commit.dirty:
            return self._described(hold.commit.sha)
        if hold.image:
            address = hold.address or hold.image.function
            asks = partial(_asks_for_image, address, hold.image.name)
            return self._find(plan, address, hold.commit.sha, asks)
        return self.of_object(plan, hold.address, hold.commit.sha) if hold.address else None

    def _find(
        self, plan: Plan, address: Address, sha: str, part_of: Callable[[Objects], object]
    ) -> CommitInfo | None:
        """Go back from `sha` to the commit that changed `part_of`. If none is found, keep `sha`."""
        live = plan.facts.owned.get(address)
        stamped = (live.stamp.commit, live.stamp.previous) if live and live.stamp else ()
        applied_before = tuple(commit.sha for commit in stamped if commit)
        alike: list[str] = []
        wanted: object = None
        with suppress(DectlError):
            for earlier, desired in earlier_commits(self._workspace, sha):
                if not alike:
                    wanted = part_of(desired.objects)
                elif part_of(desired.objects) != wanted:
                    break
                elif earlier.startswith(applied_before):
                    return self._described(sha)  # the same has been applied, so no edit is at fault
                alike.append(earlier)
        return self._described(alike[-1] if 0 < len(alike) < COMMITS_SEARCHED else sha)

    def _described(self, sha: str) -> CommitInfo | None:
        with suppress(DectlError):  # a force push may have dropped it
            return commit_info(first_parents(self._workspace.root, sha, 1)[0])
        return None


def _asks_for_image(address: Address, image: str, objects: Objects) -> bool:
    return image in declared_images(objects, address).values()
