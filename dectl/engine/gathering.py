"""All the reading that a plan needs: the cluster, secret values, Git and other owners' objects."""

from collections.abc import Collection
from dataclasses import replace

from dectl.backend.parallel import in_parallel
from dectl.backend.protocol import Backend, KnowsUsers, Verifies
from dectl.backend.serving import with_earlier_versions
from dectl.engine.traffic import read_traffic
from dectl.git.ancestry import commit_time, commits_missing_from, is_on_default_branch, why_behind
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, Observed, Pin
from dectl.model.files.settings import WhyMissing
from dectl.model.stamp import Owner, Stamp
from dectl.plan.change import Action, Change, PlanOptions
from dectl.plan.changes.secrets import declared_secrets, fingerprints
from dectl.plan.compare.written import commits_to_read
from dectl.plan.facts import Declarations, Facts, Tenant, Traffic
from dectl.plan.guards.events import gained_triggers, has_unread_neighbours
from dectl.plan.guards.older_commit import stamped_commits
from dectl.plan.guards.usage import depends_on_tenant
from dectl.plan.order.waves import releases_of
from dectl.plan.planner import Draft, draft_changes
from dectl.plan.twins import may_have_twins_elsewhere, rewired_pipelines
from dectl.plan.users import pins_in
from dectl.workspace.neighbours import declared_by_neighbours
from dectl.workspace.past import commit_reader
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace


def read_cluster(backend: Backend, declarations: Declarations, options: PlanOptions) -> Observed:
    """Read the objects that the files name or that we own, and the images that they pin."""
    passed_over: set[Kind] = set()
    other_owners: set[Owner | None] = set()

    def matters(address: Address, stamp: Stamp | None) -> bool:
        if address in declarations.mentioned or (stamp and stamp.is_of(declarations.desired.owner)):
            return True
        passed_over.add(address.kind)
        other_owners.add(stamp.owner if stamp else None)
        return False

    observed = backend.observe(matters)
    has_holds = any(hold.image for hold in observed.record_of(declarations.desired.owner).holds)
    pins = declarations.pins(observed, any_revision=options.rollback or has_holds)
    observed = with_images(backend, observed, pins)
    has_all = Kind.PIPELINE not in passed_over
    return replace(observed, has_every_pipeline=has_all, other_owners=frozenset(other_owners))


def with_images(backend: Backend, observed: Observed, pins: Collection[Pin]) -> Observed:
    """Add the images of all revisions of each function that is pinned to an older revision."""
    behind = {pin.function for pin in pins if observed.image(pin) is None}
    functions = [observed.objects[address] for address in behind if address in observed.objects]
    return replace(observed, images=backend.images(functions))


def gather(
    workspace: Workspace, declarations: Declarations, observed: Observed, options: PlanOptions
) -> Draft:
    """Draft the changes, reading what that takes: secret values, and edited objects' commits."""
    desired = declarations.desired
    in_use = declared_secrets(desired, declarations.mentioned) if options.sends_secrets else {}
    values = {address: secret.values for address, secret in in_use.items()}
    workspace.host.mask.learn(
        (value for secret in values.values() for value in (secret.entries or {}).values()),
        [
            *map(str, desired.addresses),
            *(declared.document for declared in desired.objects.values()),
        ],
    )
    facts = Facts(
        declarations,
        observed,
        options,
        values,
        fingerprints(desired, values),
        workspace.identity,
        shared_options(workspace, desired=desired),
        workspace.has_many_prefixes,
        workspace.environment.has_templated_prefix,
        workspace.project.environment_names,
    )
    draft, read_commit = draft_changes(facts), commit_reader(workspace, ())
    # Repeat, because reading a commit can unblock an input and so change more edited pipelines.
    while unread := _commits_of_edited(draft.changes) - facts.declared_at.keys():
        read = {sha: read_commit(sha) for sha in unread}
        facts = replace(facts, declared_at={**facts.declared_at, **read})
        draft = draft_changes(facts)
    return draft


def gather_for_guards(workspace: Workspace, draft: Draft) -> Draft:
    """Add the facts that only guards need, as far as the drafted changes depend on them."""
    facts, changes, desired = draft.facts, draft.changes, draft.facts.desired
    deleted = (change.address for change in changes if change.action is Action.DELETE)
    skipped = {a: file for a in deleted if (file := desired.skipped_file_with(a.name))}
    facts = replace(facts, skipped_files=skipped)
    if changes and not facts.options.rollback:
        missing = _missing_commits(workspace, facts, changes)
        time = commit_time(workspace.root, desired.commit.sha) if desired.commit else 0
        facts = replace(facts, missing_commits=missing, commit_time=time)
    facts = _with_neighbours_if_needed(workspace, facts, changes)
    if any(depends_on_tenant(change, facts) for change in changes):
        facts = replace(facts, tenant=_read_tenant(workspace.backend, facts.observed, changes))
    return replace(draft, facts=facts)


def _with_neighbours_if_needed(
    workspace: Workspace, facts: Facts, changes: Collection[Change]
) -> Facts:
    """Add the project's other environments, if a change may share their events or their work."""
    may_share = any(gained_triggers(change, facts) for change in changes)
    if may_share and facts.relatives.is_preview:
        # The preview's own environment counts only if it has also been applied with no prefix.
        owner, applied = facts.desired.owner, facts.observed.other_owners
        declared = tuple(
            Declarations(desired)
            for desired in declared_by_neighbours(workspace)
            if desired.owner.environment != owner.environment or desired.owner in applied
        )
        facts = replace(facts, declared_by_neighbours=declared)
    needs_neighbours = may_share and has_unread_neighbours(facts)
    if needs_neighbours or may_have_twins_elsewhere(facts, rewired_pipelines(changes, facts)):
        facts = with_neighbours(workspace.backend, facts)
    return facts


def with_neighbours(backend: Backend, facts: Facts) -> Facts:
    """Add the whole tenant, in which other prefixes and environments of this project live."""
    return replace(facts, neighbours=backend.observe(lambda address, stamp: True))


def gather_for_waves(backend: Backend, draft: Draft, traffic: Traffic | None) -> Draft:
    """Add which pipelines have traffic. Given an earlier plan's `traffic`, nothing is read."""
    facts = draft.facts
    has_waves = facts.desired.rollout.waves != () and facts.desired.rollout.is_checked
    if traffic is None and has_waves and draft.changes and isinstance(backend, Verifies):
        traffic = read_traffic(backend, releases_of(facts, draft.changes))
    return replace(draft, facts=replace(facts, traffic=traffic)) if traffic else draft


def _missing_commits(
    workspace: Workspace, facts: Facts, changes: Collection[Change]
) -> dict[str, WhyMissing]:
    if workspace.is_embedded:  # it serves whatever is checked out, and nobody else applies to it
        return {}
    desired, last = facts.desired, facts.last_applied
    if desired.commit is None:
        return {last.sha: WhyMissing.NO_GIT} if last and desired.objects else {}
    head = desired.commit.sha
    if last:
        why = None if head.startswith(last.sha) else why_behind(workspace.root, head, last)
        return {last.sha: why} if why and not _is_branch_preview(workspace, facts, head) else {}
    stamped = set(stamped_commits(facts, changes).values())
    return commits_missing_from(workspace.root, head, stamped) if stamped else {}


def _is_branch_preview(workspace: Workspace, facts: Facts, head: str) -> bool:
    """Whether this is a preview of a branch, which follows the branch even after a force-push."""
    is_free = facts.has_many_prefixes and not facts.desired.require
    return is_free and not is_on_default_branch(workspace.root, head)


def _commits_of_edited(changes: Collection[Change]) -> set[str]:
    edited = (change.live for change in changes if change.edited and change.live)
    return set[str]().union(*map(commits_to_read, edited))


def _read_tenant(backend: Backend, observed: Observed, changes: Collection[Change]) -> Tenant:
    deleted = [
        c.live for c in changes if c.deletes and c.live and c.address.kind is not Kind.PIPELINE
    ]
    needs_all = any(live.address.kind is Kind.REGISTRY for live in deleted)
    if needs_all or not observed.has_every_pipeline:
        observed = backend.observe(lambda address, _: needs_all or address.kind is Kind.PIPELINE)
    if deleted:
        observed = replace(observed, objects=with_earlier_versions(backend, observed.objects))
    if needs_all:
        forms = [(a, spec) for a, live in observed.objects.items() for spec in live.versions]
        forms += [(change.address, change.write.spec) for change in changes if change.write]
        observed = with_images(backend, observed, {pin for f in forms for pin in pins_in(*f)})
    return _with_reported_users(backend, observed, deleted)


def _with_reported_users(backend: Backend, observed: Observed, deleted: list[Live]) -> Tenant:
    """Add the users that the cluster reports, which may include pipelines hidden from us."""
    if not isinstance(backend, KnowsUsers):
        return Tenant(observed)
    answers = dict(in_parallel(lambda live: (live.address, backend.users(live)), deleted))
    named = {address: users.pipelines for address, users in answers.items()}
    return Tenant(observed, named, frozenset(a for a, users in answers.items() if users.hidden))
