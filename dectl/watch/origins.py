"""Finding the commit that caused a failure, since one apply may cover several commits."""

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
    """Searches the history for the commit behind a hold or a failed object."""

    def __init__(self, workspace: Follower) -> None:
        self._workspace = workspace
        self._hold_origins: dict[ActiveHold, CommitInfo | None] = {}

    def of_holds(
        self, plan: Plan, holds: Sequence[ActiveHold]
    ) -> tuple[tuple[ActiveHold, ...], dict[str, CommitInfo]]:
        """Return the holds, each naming the commit that caused it, and those commits by sha."""
        known = self._hold_origins
        self._hold_origins = {h: known.get(h) or self._of_hold(plan, h) for h in holds}
        traced, commits = [], {}
        for hold, origin in self._hold_origins.items():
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
            return self._commit_info(hold.commit.sha)
        if hold.image:
            address = hold.address or hold.image.function
            asks = partial(_asks_for_image, address, hold.image.name)
            return self._find(plan, address, hold.commit.sha, asks)
        return self.of_object(plan, hold.address, hold.commit.sha) if hold.address else None

    def _find(
        self, plan: Plan, address: Address, sha: str, part_of: Callable[[Objects], object]
    ) -> CommitInfo | None:
        """Return the last commit up to `sha` that changed the value of `part_of`, or else `sha`."""
        live = plan.facts.owned.get(address)
        stamped = (live.stamp.commit, live.stamp.previous) if live and live.stamp else ()
        applied_before = tuple(commit.sha for commit in stamped if commit)
        unchanged: list[str] = []
        wanted: object = None
        with suppress(DectlError):
            for earlier, desired in earlier_commits(self._workspace, sha):
                if not unchanged:
                    wanted = part_of(desired.objects)
                elif part_of(desired.objects) != wanted:
                    break
                elif earlier.startswith(applied_before):
                    # This content was already applied once, so no edit is at fault.
                    return self._commit_info(sha)
                unchanged.append(earlier)
        has_found_the_edit = 0 < len(unchanged) < COMMITS_SEARCHED
        return self._commit_info(unchanged[-1] if has_found_the_edit else sha)

    def _commit_info(self, sha: str) -> CommitInfo | None:
        with suppress(DectlError):  # a force push may have dropped it
            return commit_info(first_parents(self._workspace.root, sha, 1)[0])
        return None


def _asks_for_image(address: Address, image: str, objects: Objects) -> bool:
    return image in declared_images(objects, address).values()
