"""The guard that keeps a registry's login from reaching another host than its own."""

from dectl.model.address import Kind
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.registry import host_of
from dectl.plan.change import Block, Change
from dectl.plan.guards.context import Context


def login_to_other_host(change: Change, context: Context) -> Block | None:
    """Block a write that would pair a login with a host that it was not given for.

    A login that is sent belongs to the `url` in its file. One that the cluster keeps belongs to
    the `url` that the cluster has.
    """
    facts, address = context.facts, change.address
    if address.kind is not Kind.REGISTRY or change.write is None:
        return None
    if facts.options.sends_secrets and address in facts.desired.credentials:
        given_for = facts.declarations.specs[address]
        way_out = "Write that url in its file, or take `url` out of `ignore`."
    elif change.existing and not change.deletes and KINDS[address.kind].sources(change.write.spec):
        given_for = change.existing.spec
        way_out = (
            "Put that url and its username and password in the file, "
            "and run `dectl apply` with their values and without --skip-secrets."
        )
    else:
        return None
    url = change.write.spec["url"]
    if host_of(url) == host_of(given_for["url"]):
        return None
    return Block(f"its login is for {given_for['url']}, and would go to {url}", way_out)
