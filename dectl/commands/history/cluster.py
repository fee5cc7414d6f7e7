"""The revisions that the cluster keeps of one object. Never writes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from dectl.backend.protocol import ListsRevisions
from dectl.commands.history.origins import Origin, Origins
from dectl.git import LogEntry
from dectl.git.ancestry import subjects
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, Observed, Pin, Revision
from dectl.model.diagnostics import DectlError
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.naming import check_address, require
from dectl.model.results import FieldChange
from dectl.plan.change import PendingPin
from dectl.plan.compare.diff import field_changes
from dectl.workspace.past import cached_commit_reader, project_log
from dectl.workspace.workspace import Workspace

_COMMITS_COMPARED = 200


@dataclass(frozen=True)
class Entry:
    revision: Revision
    origin: Origin
    subject: str | None
    deployed_in: Sequence[Address]
    changes: tuple[FieldChange, ...] | None
    """Since the revision before; None if the cluster has none."""


@dataclass(frozen=True)
class ClusterHistory:
    live: Live
    entries: Sequence[Entry]
    has_more: bool
    unpinned_in: Sequence[Address]
    """The pipelines whose manifests do not tell which revision of this function they run."""


def cluster_history(workspace: Workspace, typed: str, limit: int) -> ClusterHistory:
    check_address(typed)
    if typed.startswith(f"{Kind.SECRET}/"):
        hint = "A new value shows in the history of each pipeline that uses it."
        raise DectlError.of("no-history", "the API tells nothing about a secret", hint=hint)
    backend = workspace.backend
    if not isinstance(backend, ListsRevisions):
        hint = "Leave out --cluster, or ask the plug-in's author for `revisions`."
        raise DectlError.of("unsupported", "this backend cannot list revisions", hint=hint)
    observed = backend.observe(lambda *_: True)
    live = _single_match(typed, observed, workspace.environment.owner.prefix)
    revisions = backend.revisions(live, limit + 1)  # one more, to tell what the oldest changed
    images = backend.images(_functions_in(revisions, observed))

    def tag_of(function: Address, number: int | PendingPin) -> str | None:
        image = images.get(Pin(function, number), {}) if isinstance(number, int) else {}
        return image.get("image_tag")

    def changes(index: int) -> tuple[FieldChange, ...] | None:
        if index + 1 == len(revisions):
            return None
        before, after = revisions[index + 1].spec, revisions[index].spec
        return field_changes(live.address.kind, before, after, tag_of)

    ignored = _ignored(workspace, live.address)
    commits = _commits(workspace)
    past = cached_commit_reader(workspace, [each.sha for each in commits])
    tracer = Origins(live, revisions, commits, past, images, ignored)
    origins = [tracer.of(index) for index in range(len(revisions[:limit]))]
    subject_of = subjects(workspace.root, {each.commit.sha for each in origins if each.commit})
    users = _deployed(live, observed)
    entries = [
        Entry(
            revision,
            origin,
            subject_of.get(origin.commit.sha) if origin.commit else None,
            users.get(revision.number, ()),
            changes(index),
        )
        for index, (revision, origin) in enumerate(zip(revisions, origins, strict=False))
    ]
    return ClusterHistory(live, entries, len(revisions) > limit, users.get(None, ()))


def _single_match(typed: str, observed: Observed, prefix: str) -> Live:
    missing = f"there is no {typed} on the cluster"
    hint = "`dectl status` lists this environment's objects."
    first, *others = require(typed, observed.objects, prefix, missing, hint=hint)
    if others:
        message = f"{typed} matches {len(others) + 1} objects, and --cluster takes one"
        raise DectlError.of("ambiguous-address", message, hint=f"Name one, such as {first}.")
    return observed.objects[first]


def _functions_in(revisions: Sequence[Revision], observed: Observed) -> list[Live]:
    manifests = (each.spec for each in revisions if "manifest" in each.spec)
    used = {function_of(each) for spec in manifests for each in deployments(spec).values()}
    return [observed.objects[address] for address in sorted(used & observed.objects.keys())]


def _deployed(live: Live, observed: Observed) -> Mapping[int | None, list[Address]]:
    """By revision of `live`, the pipelines that have it deployed."""
    if live.deployed_revision:
        return {live.deployed_revision: [live.address]}
    users: dict[int | None, list[Address]] = {}
    for address, pipeline in sorted(observed.objects.items()):
        deployed = deployments(pipeline.deployed).values() if pipeline.deployed else ()
        for pin in {each.get("revision") for each in deployed if function_of(each) == live.address}:
            users.setdefault(pin, []).append(address)
    return users


def _ignored(workspace: Workspace, address: Address) -> Sequence[str]:
    """The object's ignored fields. Errors in today's files are not raised."""
    return workspace.project.load(workspace.environment).desired.ignored_fields(address)


def _commits(workspace: Workspace) -> list[LogEntry]:
    with suppress(DectlError):  # without Git, the stamp still tells
        return project_log(workspace, _COMMITS_COMPARED)
    return []
