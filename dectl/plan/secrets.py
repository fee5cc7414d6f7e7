"""Secrets in a plan. They cannot be read back, so pipelines' fingerprints speak for them."""

from collections.abc import Collection, Iterator, Mapping
from math import inf

from dectl.model.address import Address, Kind
from dectl.model.desired import DeclaredSecret, Desired
from dectl.model.diagnostics import Diagnostic, error, warning
from dectl.model.kinds import KINDS
from dectl.model.observed import Live
from dectl.model.pipeline import place, references
from dectl.plan.change import Action, Change, Plan, PlanOptions
from dectl.plan.inputs import Inputs, secret_fingerprint
from dectl.plan.reasons import Reason, Why


def fingerprints(
    desired: Desired, used: Collection[Address], options: PlanOptions
) -> dict[Address, str]:
    if not options.sends_secrets:
        return {}
    return {
        address: secret_fingerprint(desired.owner, secret.name, entries)
        for address, secret in _among(desired, used)
        if (entries := secret.values.entries) is not None
    }


def plan_secret(secret: Address, fingerprint: str, owned: Collection[Live]) -> Change | None:
    """`owned` holds our pipelines, whose deployed fingerprints tell what was last sent."""
    sent = {live.deployed["inputs"].get(str(secret)) for live in owned if live.deployed} - {None}
    if not sent:
        return Change(secret, Action.CREATE, Why(Reason.NEW, "not yet sent by this environment"))
    if sent != {fingerprint}:
        return Change(
            secret, Action.UPDATE, Why(Reason.CHANGED, "its value is not the one deployed")
        )
    return None


def to_resend(inputs: Inputs, changes: Mapping[Address, Change]) -> list[tuple[Address, Why]]:
    """A pipeline to roll for each secret that an undeclared one was the last to send."""
    found = []
    for secret, old, senders in _contested(inputs):
        is_last = all((live.saved_at or inf) < (old.saved_at or 0) for live in senders)
        idle = [live.address for live in senders if live.address not in changes]
        is_sent = any(
            not changes[each.address].block for each in senders if each.address in changes
        )
        if is_last and idle and not is_sent:
            why = f"sends {secret} again, as undeclared {old.address} sent another value since"
            found.append((min(idle), Why(Reason.FOLLOWS, why)))
    return found


def in_doubt(
    inputs: Inputs, selected: Collection[Address], writes: Collection[Change]
) -> Iterator[Diagnostic]:
    """A later save proves nothing, since it may not have sent the secret."""
    rolling = {change.address for change in writes if change.rolls}
    for secret, old, beside in _contested(inputs):
        senders = {live.address for live in beside}.intersection(selected)
        if senders and senders.isdisjoint(rolling):
            yield warning(
                "secret-in-doubt",
                f"{secret} may still hold the value that undeclared {old.address} sent",
                hint=f"If that was applied last, apply once with --redeploy {min(senders)}.",
            )


def _contested(inputs: Inputs) -> Iterator[tuple[Address, Live, list[Live]]]:
    """Each secret, an undeclared pipeline with another value of it, and its declared neighbours."""
    owned, declared = inputs.observed.pipelines_of(inputs.desired.owner), inputs.desired.objects
    for secret, fingerprint in inputs.secret_fingerprints.items():
        users = [live for live in owned.values() if str(secret) in live.spec["inputs"]]
        for old in (live for live in users if live.address not in declared):
            if old.spec["inputs"][str(secret)] != fingerprint:
                beside = (live for live in users if place(live.spec) == place(old.spec))
                yield secret, old, [live for live in beside if live.address in declared]


def not_compared(
    desired: Desired, used: Collection[Address], options: PlanOptions
) -> Iterator[Diagnostic]:
    """Say which secrets the plan is blind to, and what is doubtful in the values of the rest."""
    for address, secret in [] if options.rollback else _among(desired, used):
        if options.skip_secrets:
            yield warning("secret-not-compared", f"{address} is not compared (--skip-secrets)")
        elif secret.values.missing:
            message = f"{address} is not compared {_lack(secret)}"
            yield warning("secret-not-compared", message, secret.location)
        else:
            yield from secret.values.warnings


def missing_values(plan: Plan) -> list[Diagnostic]:
    """Without them, an apply could neither send a secret nor say that it matches."""
    if not plan.options.sends_secrets:
        return list(_nothing_to_keep(plan))
    needed = {need for change in plan.changes for need in (change.address, *change.needs)}
    hint = "Nothing was changed. Supply the values, or keep the cluster's with --skip-secrets."
    return [
        error("secret-missing", f"{address} cannot be sent {_lack(secret)}", secret.location, hint)
        for address, secret in _among(plan.desired, plan.selected | needed)
        if secret.values.missing
    ] + list(_unfilled(plan.desired, needed))


def _nothing_to_keep(plan: Plan) -> Iterator[Diagnostic]:
    """A run that sends no credentials cannot give an object its first ones."""
    for change in plan.changes:
        secret = plan.desired.credentials.get(change.address)
        live = None if change.deletes else change.live
        has_some = live and KINDS[change.address.kind].sources(live.spec)
        if secret and not (has_some or change.block):
            message = f"{change.address} needs its credentials, and this run sends none"
            hint = "Nothing was changed. Apply it with its values, and without --skip-secrets."
            yield error("secret-missing", message, secret.location, hint)


def _among(desired: Desired, used: Collection[Address]) -> list[tuple[Address, DeclaredSecret]]:
    declared = ((Address(Kind.SECRET, name), each) for name, each in desired.secrets.items())
    sent_along = ((a, each) for a, each in desired.credentials.items() if a in desired.objects)
    every = (*declared, *sent_along)
    return [(address, secret) for address, secret in every if address in used]


def _lack(secret: DeclaredSecret) -> str:
    return f"(no {', no '.join(secret.values.missing)})"


def _unfilled(desired: Desired, needed: Collection[Address]) -> Iterator[Diagnostic]:
    hint = (
        "Nothing was changed. Fill in the values, or keep the cluster's with --skip-secrets.\n"
        "A real value that holds such signs can be given under `entries` in dectl.yaml."
    )
    for address, secret in _among(desired, needed):
        if secret.values.unfilled:
            keys = ", ".join(secret.values.unfilled)
            message = f"{address} cannot be sent with an unfilled placeholder for {keys}"
            yield error("placeholder", message, secret.location, hint)


def detached(change: Change) -> list[Address]:
    """The secrets that a pipeline has on the cluster, not sent by dectl, and would lose."""
    if not (change.rolls and change.live and change.write) or change.live.is_deleting:
        return []
    lost = set(change.live.uses) - references(change.write.spec)
    from_git = {name for version in change.live.versions for name in version["inputs"]}
    return sorted(a for a in lost if a.kind is Kind.SECRET and str(a) not in from_git)


def detachments(change: Change) -> Iterator[Diagnostic]:
    """People attach secrets in the Web UI and leave them out of the file, which would undo that."""
    for secret in detached(change):
        yield warning(
            "secret-detached",
            f"{secret} would be detached from {change.address}, whose file does not list it",
            hint=f"To keep it, add it to config.secrets, or run `dectl import {change.address}`.",
        )
