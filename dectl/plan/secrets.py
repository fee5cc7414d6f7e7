"""Secrets in a plan. They cannot be read back, so pipelines' fingerprints speak for them."""

from collections.abc import Collection, Iterator, Mapping

from dectl.model.address import Address, Kind
from dectl.model.desired import Desired
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.observed import Live, Observed
from dectl.plan.change import Action, Change, PlanOptions
from dectl.plan.inputs import secret_fingerprint


def fingerprints(
    desired: Desired, used: Collection[Address], options: PlanOptions
) -> dict[Address, str]:
    if options.skip_secrets or options.rollback:
        return {}
    return {
        address: secret_fingerprint(desired.owner, name, secret.entries)
        for name, secret in desired.secrets.items()
        if secret.entries is not None and (address := Address(Kind.SECRET, name)) in used
    }


def plan_secret(secret: Address, fingerprint: str, owned: Collection[Live]) -> Change | None:
    """`owned` holds our pipelines, whose deployed fingerprints tell what was last sent."""
    sent = {live.deployed["inputs"].get(str(secret)) for live in owned if live.deployed} - {None}
    if not sent:
        return Change(secret, Action.CREATE, "not yet sent by this environment")
    if sent != {fingerprint}:
        return Change(secret, Action.UPDATE, "its value is not the one deployed")
    return None


def not_compared(
    desired: Desired, used: Collection[Address], options: PlanOptions
) -> Iterator[Diagnostic]:
    for name, secret in desired.secrets.items():
        address = Address(Kind.SECRET, name)
        if address in used and not options.rollback and (secret.missing or options.skip_secrets):
            why = "--skip-secrets" if options.skip_secrets else f"no {', '.join(secret.missing)}"
            yield warning("secret-not-compared", f"{address} is not compared ({why})")


def owned_pipelines(desired: Desired, observed: Observed) -> Mapping[Address, Live]:
    return {
        address: live
        for address, live in observed.objects.items()
        if address.kind is Kind.PIPELINE and live.is_owned_by(desired.owner)
    }
