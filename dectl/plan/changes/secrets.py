"""Secrets in a plan. They cannot be read back, so pipelines carry a fingerprint of each."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from math import inf

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.files.desired import DeclaredSecret, Desired, SecretValues
from dectl.model.forms.pipeline import Place, place, references
from dectl.model.naming import file_address
from dectl.model.stamp import Owner
from dectl.plan.change import Action, Change, Reason, Why
from dectl.plan.compare.fingerprints import secret_fingerprint
from dectl.plan.facts import Facts


def declared_secrets(desired: Desired, among: Collection[Address]) -> dict[Address, DeclaredSecret]:
    """Return the secrets, and the objects' own credentials, that have one of these addresses."""
    secrets = ((Address(Kind.SECRET, name), secret) for name, secret in desired.secrets.items())
    credentials = ((a, secret) for a, secret in desired.credentials.items() if a in desired.objects)
    return {address: secret for address, secret in (*secrets, *credentials) if address in among}


def fingerprints(desired: Desired, values: Mapping[Address, SecretValues]) -> dict[Address, str]:
    """Return the fingerprint of each secret or credential whose values are available."""
    return {
        address: secret_fingerprint(desired.owner, secret.name, entries)
        for address, secret in declared_secrets(desired, values).items()
        if (entries := values[address].entries) is not None
    }


def plan_secrets(facts: Facts) -> Iterator[Change]:
    """Compare each secret's value with the fingerprints that our pipelines were deployed with."""
    deployed = [live.deployed for live in facts.owned.values() if live.deployed]
    for secret, fingerprint in facts.fingerprints.items():
        if secret.kind is not Kind.SECRET:
            continue
        sent = {spec.get("inputs", {}).get(str(secret)) for spec in deployed} - {None}
        if not sent:
            yield Change(secret, Action.CREATE, Why(Reason.NEW, "not yet sent by this environment"))
        elif sent != {fingerprint}:
            why = Why(Reason.CHANGED, "its value is not the one deployed")
            yield Change(secret, Action.UPDATE, why)


def first_sends_without_values(facts: Facts, selected: Collection[Address]) -> Iterator[Change]:
    """Yield a create for each secret that was never sent, and whose values this plan lacks.

    The guards can then judge what an apply would do. The change stays in the plan only if they
    block it.
    """
    for secret in facts.secret_values:
        if secret in selected and places_not_yet_sent_to(secret, facts):
            yield Change(secret, Action.CREATE, Why(Reason.NEW, "not yet sent by this environment"))


def places_not_yet_sent_to(secret: Address, facts: Facts) -> set[Place]:
    """For a secret whose values are missing, return where our pipelines run without it sent."""
    values, owner = facts.secret_values.get(secret), facts.desired.owner
    if secret.kind is not Kind.SECRET or not (values and values.missing):
        return set()
    users = (facts.owned.get(a) for a, uses in facts.declarations.uses.items() if secret in uses)
    return {place(live.spec) for live in users if live and not has_sent(live, secret, owner)}


def secrets_to_send(changes: Mapping[Address, Change], facts: Facts) -> dict[Address, Change]:
    """Return the changes with exactly those secrets that their unblocked pipelines will send.

    Each namespace has its own copy of a secret, so one that was sent elsewhere may still be new.
    """
    needed = {need for change in changes.values() if not change.block for need in change.needs}
    needed |= {address for address in changes if places_not_yet_sent_to(address, facts)}
    kept = {a: change for a, change in changes.items() if a.kind is not Kind.SECRET or a in needed}
    if facts.tenant is None:
        return kept
    sent = {
        (secret, place(live.spec))
        for live in facts.observed.pipelines_of(facts.desired.owner).values()
        for secret in live.uses
        if has_sent(live, secret, facts.desired.owner)
    }
    return kept | {
        secret: Change(
            secret, Action.CREATE, Why(Reason.NEW, f"not yet sent to namespace {where.namespace}")
        )
        for change in kept.values()
        for secret in newly_sent(change, facts) - kept.keys()
        for where in places_sent_to(secret, [change])
        if (secret, where) not in sent
    }


def newly_sent(change: Change, facts: Facts) -> set[Address]:
    """Return the secrets that a pipeline will send for the first time."""
    if change.block or not facts.options.sends_secrets:
        return set()
    sender = None if change.deletes else change.live  # its successor may run in another namespace
    return {
        need
        for need in change.needs
        if need.kind is Kind.SECRET and not (sender and has_sent(sender, need, facts.desired.owner))
    }


def places_sent_to(secret: Address, changes: Iterable[Change]) -> set[Place]:
    return {place(c.write.spec) for c in changes if c.write and not c.block and secret in c.needs}


def has_sent(pipeline: Live, secret: Address, owner: Owner) -> bool:
    """Whether a pipeline is ours, and its fingerprints show that dectl sent the secret with it."""
    is_fingerprinted = any(str(secret) in spec["inputs"] for spec in pipeline.versions)
    return pipeline.is_owned_by(owner) and is_fingerprinted


def to_resend(facts: Facts, changes: Mapping[Address, Change]) -> list[tuple[Address, Why]]:
    """Choose a pipeline to redeploy for each secret that an undeclared pipeline overwrote."""
    chosen = []
    for secret, old, senders in _conflicting_sends(facts):
        is_last = all((live.saved_at or inf) < (old.saved_at or 0) for live in senders)
        idle = [live.address for live in senders if live.address not in changes]
        is_sent = any(not changes[s.address].block for s in senders if s.address in changes)
        if is_last and idle and not is_sent:
            why = f"sends {secret} again, as undeclared {old.address} sent another value since"
            chosen.append((min(idle), Why(Reason.FOLLOWS, why)))
    return chosen


def overwritten_secrets(
    facts: Facts, selected: Collection[Address], writes: Collection[Change]
) -> Iterator[Diagnostic]:
    """Warn of a secret that may hold an undeclared pipeline's value, and that nothing resends.

    A later save of a declared pipeline does not rule this out, because that run may have skipped
    the secret.
    """
    rolling = {change.address for change in writes if change.rolls}
    for secret, old, neighbours in _conflicting_sends(facts):
        senders = {live.address for live in neighbours}.intersection(selected)
        if senders and senders.isdisjoint(rolling):
            yield warning(
                "secret-in-doubt",
                f"{secret} may still hold the value that undeclared {old.address} sent",
                hint=f"If that was applied last, apply once with --redeploy {min(senders)}.",
            )


def _conflicting_sends(facts: Facts) -> Iterator[tuple[Address, Live, list[Live]]]:
    """Yield each secret that an undeclared pipeline has sent with another value than Git's.

    Each item is the secret, that pipeline, and the secret's declared users in the same namespace.
    """
    owned, declared = facts.observed.pipelines_of(facts.desired.owner), facts.desired.objects
    for secret, fingerprint in facts.fingerprints.items():
        users = [live for live in owned.values() if str(secret) in live.spec["inputs"]]
        for old in (live for live in users if live.address not in declared):
            if old.spec["inputs"][str(secret)] != fingerprint:
                neighbours = (live for live in users if place(live.spec) == place(old.spec))
                yield secret, old, [live for live in neighbours if live.address in declared]


def not_compared(facts: Facts, selected: Collection[Address]) -> Iterator[Diagnostic]:
    """Say which secrets the plan cannot compare, and what is doubtful in the others' values."""
    for address, secret in declared_secrets(facts.desired, selected).items():
        values = facts.secret_values.get(address)
        if facts.options.skip_secrets:
            yield warning("secret-not-compared", f"{address} is not compared (--skip-secrets)")
        elif values and values.missing:
            message = f"{address} is not compared {values.missing_note}"
            yield warning("secret-not-compared", message, secret.location)
        elif values:
            yield from values.warnings


def detachments(facts: Facts, changes: Iterable[Change]) -> Iterator[Diagnostic]:
    """Warn of each secret that was attached in the Web UI, and that a pipeline's file lacks."""
    prefix = facts.desired.owner.prefix
    for change in changes:
        if not (change.rolls and change.existing and change.write):
            continue
        # A secret that the environment now declares is listed under its prefixed name.
        listed = references(change.write.spec)
        lost = change.existing.uses - listed - {file_address(a, prefix) for a in listed}
        from_git = {name for spec in change.existing.versions for name in spec["inputs"]}
        for secret in sorted(a for a in lost if a.kind is Kind.SECRET and str(a) not in from_git):
            yield warning(
                "secret-detached",
                f"{secret} would be detached from {change.address}, whose file does not list it",
                hint="To keep it, add it to config.secrets, "
                f"or run {facts.command('import', change.address)}.",
            )
