"""The secrets whose first send replaces a value that someone else put on the cluster."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from dectl.model.address import Address, Kind, listed
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.forms.pipeline import place
from dectl.plan.change import Action, Change
from dectl.plan.changes.secrets import has_sent, places_not_yet_sent_to, places_sent_to
from dectl.plan.facts import Facts

_REPLACES = "replaces the value on the cluster, which cannot be read back"


def with_replacements_named(facts: Facts, changes: Sequence[Change]) -> Iterator[Change]:
    """Yield the changes, giving a secret's create another reason if the secret already exists."""
    for change in changes:
        is_new_secret = change.address.kind is Kind.SECRET and change.action is Action.CREATE
        if is_new_secret and _earlier_users(change.address, facts, changes):
            yield replace(change, why=change.why._replace(sentence=_REPLACES))
        else:
            yield change


def replaced_secrets(
    facts: Facts, selected: Collection[Address], changes: Sequence[Change]
) -> Iterator[Diagnostic]:
    """Warn of each such secret, even in a plan that lacks its values, as for a pull request."""
    blocked = {change.address for change in changes if change.block}
    for secret in sorted(facts.secret_values.keys() - blocked):
        if secret in selected and (users := _earlier_users(secret, facts, changes)):
            yield warning(
                "secret-replaced",
                f"{secret} is already used by {listed(users)}, so an apply {_REPLACES}",
                hint="Check that yours is the right value. "
                "To keep the cluster's, take the secret out of `secrets` in dectl.yaml.",
            )


def _earlier_users(secret: Address, facts: Facts, changes: Sequence[Change]) -> list[Address]:
    """Return the live pipelines that list a secret where we are about to send it the first time."""
    if secret.kind is not Kind.SECRET:
        return []
    tenant = facts.tenant.observed if facts.tenant else facts.observed
    pipelines = (live for live in tenant.objects.values() if live.address.kind is Kind.PIPELINE)
    users = [live for live in pipelines if secret in live.uses]
    places = places_sent_to(secret, changes) | places_not_yet_sent_to(secret, facts)
    places -= {place(live.spec) for live in users if has_sent(live, secret, facts.desired.owner)}
    return sorted(live.address for live in users if place(live.spec) in places)
