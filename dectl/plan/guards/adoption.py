"""The guard against an adoption that would change the image that a pipeline runs."""

from collections.abc import Iterator, Mapping

from dectl.model.address import Address
from dectl.model.cluster.observed import Live
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.forms.shapes import Spec
from dectl.model.quantity import in_utc
from dectl.model.record import image_key
from dectl.plan.change import Block, Change
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context

_MOST_LISTED = 5


def unpinned(change: Change, context: Context) -> Block | None:
    """Block an adoption if a deployment that its file does not pin may get another image."""
    facts, attempt = context.facts, change.attempt
    live = attempt.predecessor if attempt else None
    if not (attempt and live and live.deployed) or live.address in facts.owned:
        return None
    declared = deployments(facts.declarations.specs[change.address])
    for name, running in _counterparts(declared, deployments(live.deployed)):
        if declared[name].keys() & {"revision", "image_tag"}:
            continue
        if "revision" in running and facts.options.overwrite_drift:
            continue  # the plan shows both images, and the flag chooses Git's
        function = function_of(declared[name])
        candidates = _possible_images(live, running, facts)
        wanted = deployments(attempt.form)[name].get("revision") or _default_image(function, facts)
        if any(image_key(image) != wanted for image in candidates.values()):
            return _block(change.address, name, candidates, facts)
    return None


def _counterparts(
    declared: Mapping[str, Spec], running: Mapping[str, Spec]
) -> Iterator[tuple[str, Spec]]:
    """Yield the name of each declared deployment, with each running one whose place it may take.

    They are matched by function. They are matched by name if several share a function, or if the
    function is new.
    """
    for name, deployment in declared.items():
        function = function_of(deployment)
        same = {old: spec for old, spec in running.items() if function_of(spec) == function}
        renamed = [
            spec
            for old, spec in same.items()
            if old not in declared or function_of(declared[old]) != function
        ]
        if name in same or (name in running and not renamed):
            yield name, running[name]
        else:
            yield from ((name, spec) for spec in renamed)


def _possible_images(pipeline: Live, deployment: Spec, facts: Facts) -> dict[int, Spec]:
    """Return the revisions that a deployment may be running, by their numbers.

    An unpinned one took its function's revision of the moment when it was deployed. The cluster
    does not say when that was, only that it was after the pipeline's last save.
    """
    function = facts.observed.objects.get(function_of(deployment))
    if function is None:
        return {}
    revisions = {
        pin.revision: image
        for pin, image in facts.observed.images.items()
        if pin.function == function.address
    } or {function.revision: function.spec}
    if number := deployment.get("revision"):
        return {number: revisions[number]} if number in revisions else {}
    saved_at = (pipeline.saved_at or 0) if pipeline.deployed_revision == pipeline.revision else 0
    older = (n for n, r in revisions.items() if r["publish"] and r.get("created_at", 0) < saved_at)
    first, default = max(older, default=1), function.spec.get("default_revision_number")
    return {n: image for n, image in revisions.items() if n >= first or n == default}


def _default_image(function: Address, facts: Facts) -> str | None:
    """Return the key of the image that an unpinned deployment of an undeclared function gets."""
    if not (live := facts.observed.objects.get(function)):
        return None
    image = facts.image(function, live.spec.get("default_revision_number", live.revision))
    return image_key(image) if image else None


def _block(pipeline: Address, deployment: str, candidates: dict[int, Spec], facts: Facts) -> Block:
    newest = sorted(candidates.items(), reverse=True)[:_MOST_LISTED]
    listed = "; ".join(
        f"{image_name(image)} (revision {number}{_since(image)})" for number, image in newest
    )
    if len(set(map(image_key, candidates.values()))) > 1:
        more = " or an older one" if len(candidates) > len(newest) else ""
        why = f'dectl cannot tell which image deployment "{deployment}" runs: {listed}{more}'
    else:
        why = f'deployment "{deployment}" runs {listed}, and adopting it would change that'
    file = facts.desired.objects[pipeline].location.file
    return Block(why, f"Give it the `image_tag` or `revision` that it is to run, in {file}.")


def _since(revision: Spec) -> str:
    time = revision.get("created_at")
    return f", added {in_utc(time)}" if time else ""
