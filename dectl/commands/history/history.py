"""The commits that changed what a project renders. Needs Git, but no cluster."""

from collections.abc import Iterator
from itertools import islice

from dectl.commands.history.releases import History, Release
from dectl.git import LogEntry, is_shallow, log
from dectl.model.address import Address
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError, warning
from dectl.plan.between import changes_between
from dectl.workspace.past import past_of
from dectl.workspace.workspace import Workspace

COMMITS_SEARCHED = 200


def history(workspace: Workspace, address: str | None = None, limit: int = 20) -> History:
    entries = log(workspace.root, COMMITS_SEARCHED)
    wanted = _with_prefix(Address.parse(address), workspace) if address else None
    releases = tuple(islice(_releases(workspace, entries, wanted), limit))
    diagnostics = []
    if len(releases) < limit and is_shallow(workspace.root):
        hint = "Fetch the rest with `git fetch --unshallow`."
        diagnostics.append(warning("shallow-clone", "this clone's history is cut short", hint=hint))
    elif len(releases) < limit and len(entries) == COMMITS_SEARCHED:
        message = f"only the last {COMMITS_SEARCHED} commits to this folder were searched"
        diagnostics.append(warning("history-cut", message))
    elif wanted and not releases:
        hint = "Check the name; `dectl history` alone lists every change."
        raise DectlError.of("unknown-address", f"no commit has declared {wanted}", hint=hint)
    return History(releases, tuple(diagnostics))


def _with_prefix(address: Address, workspace: Workspace) -> Address:
    return Address(address.kind, workspace.environment.owner.prefixed(address.name))


def _releases(
    workspace: Workspace, entries: list[LogEntry], wanted: Address | None
) -> Iterator[Release]:
    nothing = Desired(workspace.environment.owner, {})
    desired_at = past_of(workspace)
    for index, entry in enumerate(entries):
        about = (entry.sha, entry.date, entry.author, entry.subject)
        desired = desired_at(entry.sha)
        if desired is None:
            yield Release(*about, None)
            continue
        # Compare with the last commit that loaded, so that a repair shows what it really changes.
        earlier = [each.sha for each in entries[index + 1 :]] + [entries[-1].parent or ""]
        before = next(filter(None, map(desired_at, filter(None, earlier))), nothing)
        changes = changes_between(before, desired)
        if wanted is None and changes:
            yield Release(*about, changes)
        elif own := [change for change in changes if change.address == wanted]:
            followed = [change for change in changes if change.address in own[0].needs]
            yield Release(*about, (*followed, *own))
