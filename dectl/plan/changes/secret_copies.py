"""The secrets of destroyed pipelines: which copies go with them, and which stay."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.forms.pipeline import Place, place
from dectl.plan.change import Action, Change, Reason, Why
from dectl.plan.changes.secrets import has_sent
from dectl.plan.facts import Facts


class _Kept(NamedTuple):
    why: str
    hint: str | None = None
    """Advice to delete it, only if this environment sent it and no other pipeline names it."""


def secret_deletes(facts: Facts, changes: Sequence[Change]) -> list[Change]:
    why = Why(Reason.DESTROY, "sent by this environment, and no other pipeline names it")
    return [Change(secret, Action.DELETE, why) for secret in copies_to_delete(facts, changes)]


def copies_to_delete(facts: Facts, changes: Sequence[Change]) -> dict[Address, set[Place]]:
    """Return each secret that is deleted, with the namespaces that it is deleted from."""
    copies = defaultdict(set)
    for secret, where, kept in _copies(facts, changes):
        if kept is None:
            copies[secret].add(where)
    return dict(copies)


def secrets_left(facts: Facts, changes: Sequence[Change]) -> Iterator[Diagnostic]:
    for secret, where, kept in _copies(facts, changes):
        if kept:
            message = f"{secret} stays in namespace {where.namespace}: {kept.why}"
            yield warning("secret-left", message, hint=kept.hint)


def _copies(
    facts: Facts, changes: Sequence[Change]
) -> Iterator[tuple[Address, Place, _Kept | None]]:
    """Yield each copy of a secret that a destroyed pipeline names, and why it stays, if it does."""
    if not facts.desired.lifecycle.destroys_all:
        return
    deletes = (change for change in changes if change.action is Action.DELETE and not change.block)
    going = {change.address: change.live for change in deletes if change.live}
    users: dict[tuple[Address, Place], list[Live]] = defaultdict(list)
    for live in {**(facts.tenant.observed.objects if facts.tenant else {}), **going}.values():
        if live.address.kind is Kind.PIPELINE:
            for secret in (used for used in live.uses if used.kind is Kind.SECRET):
                users[secret, place(live.spec)].append(live)
    for secret, where in sorted(users):
        named_by = users[secret, where]
        others = [live.address for live in named_by if live.address not in going]
        if len(others) < len(named_by):
            yield secret, where, _kept(secret, named_by, others, facts)


def _kept(
    secret: Address, users: Sequence[Live], others: Sequence[Address], facts: Facts
) -> _Kept | None:
    desired = facts.desired
    if others:
        return _Kept(f"{min(others)} names it")
    was_sent = any(has_sent(live, secret, desired.owner) for live in users)
    is_spare = was_sent and not desired.protects(secret)
    hint = "Delete it by hand once nothing needs it." if is_spare else None
    if secret.name not in desired.secrets:
        return _Kept("dectl.yaml does not declare it", hint)
    if not desired.owner.prefix:
        return _Kept("without a name_prefix, it may not be this environment's alone", hint)
    if not was_sent:
        return _Kept("no pipeline shows that dectl sent it")
    if desired.protects(secret):
        return _Kept("it is protected")
    if facts.tenant is None or not desired.lifecycle.deletes_secrets:
        return _Kept("this backend cannot delete a secret", hint)
    return None
