"""The guard against an image that the cluster could not pull or run."""

from dectl.model.address import Kind
from dectl.model.cluster.images import ImageCheck, ImageResult
from dectl.plan.change import Block, Change
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context
from dectl.plan.images import checks_of


def missing_image(change: Change, context: Context) -> Block | None:
    facts = context.facts
    for check in checks_of(change, facts):
        if not check.blocks(before_build=facts.before_build):
            continue
        if check.result is not ImageResult.WRONG_ARCHITECTURE:
            return Block(f"the registry has no {check.name}", _way_out(check, change, facts))
        return Block(
            f"{check.name} is built for {', '.join(sorted(check.architectures))}, "
            f"and the function needs {check.platform}",
            f"Correct the function's `architecture`, or build it for {check.platform} "
            "under another tag.",
        )
    return None


def _way_out(check: ImageCheck, change: Change, facts: Facts) -> str:
    if facts.options.rollback:
        return (
            f"Build it again in a checkout of {facts.desired.commit}, "
            "or roll back to another commit with --to."
        )
    if check.is_to_be_built:
        return f"Run {facts.command('build')}, and apply again."
    if change.address.kind is Kind.FUNCTION:
        build = facts.command("build", change.address)
        return f"Correct `image_tag`, push the image, or build it with {build}."
    return "Correct the deployment's `image_tag` or `revision`, or push the image."
