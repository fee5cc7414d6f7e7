"""A reference or a pin that stays as it is written, and would come to mean something else."""

from collections.abc import Iterable, Iterator

from dectl.model.address import Address
from dectl.model.canonical import Spec
from dectl.model.desired import Declared, Desired
from dectl.model.diagnostics import Diagnostic, error, warning
from dectl.model.observed import Live, Observed, Pin
from dectl.model.pipeline import deployments, function_of, references
from dectl.plan.change import Action, Change
from dectl.plan.inputs import Inputs


def rebindings(changes: Iterable[Change], inputs: Inputs) -> Iterator[Diagnostic]:
    desired, before = inputs.desired, inputs.before or inputs.observed
    moves = desired.lifecycle.successors.items()
    former = {new: before.objects[old] for old, new in moves if old in before.objects}
    for change in changes:
        live = change.live or former.get(change.address)
        if not (change.rolls and change.write and live) or live.is_deleting:
            continue
        declared, wanted = desired.objects[change.address], change.write.spec
        yield from _lost_prefixes(declared, live, wanted, desired)
        yield from _renumbered_pins(declared, live, inputs, before)
        if change.action is not Action.CREATE:
            yield from _pins_that_may_move(live, wanted, inputs)


def _lost_prefixes(
    declared: Declared, live: Live, wanted: Spec, desired: Desired
) -> Iterator[Diagnostic]:
    """Only what a project declares gets its prefix, so a handover could join two environments."""
    prefix, uses = desired.owner.prefix, references(wanted)
    for shared in sorted(uses - live.uses):
        own = Address(shared.kind, prefix + shared.name)
        is_handover = desired.lifecycle.keeps.get(own) or not live.is_owned_by(desired.owner)
        if is_handover and own in live.uses - uses:
            yield error(
                "lost-prefix",
                f"{declared.address} would use {shared} in place of {own}, "
                "since a name that this project does not declare gets no prefix",
                declared.location,
                f"Write the prefix yourself, with a variable that is {prefix} here.",
            )


def _renumbered_pins(
    declared: Declared, live: Live, inputs: Inputs, before: Observed
) -> Iterator[Diagnostic]:
    """A function that is moved or replaced counts its revisions from 1 again."""
    successors, running = inputs.desired.lifecycle.successors, deployments(live.spec)
    for index, entry in enumerate(declared.document["manifest"].get("function_deployments", ())):
        earlier, number = running.get(entry["name"], {}), entry.get("revision")
        if number is None or earlier.get("revision") != number:
            continue
        source, function = function_of(earlier), function_of(entry)
        old, new = before.image(Pin(source, number)), inputs.image(function, number)
        is_same_function = successors.get(source, source) == function
        if is_same_function and old and new and old.get("image_tag") != new.get("image_tag"):
            yield error(
                "renumbered-pin",
                f'deployment "{entry["name"]}" is pinned to {old.get("image_tag")}, '
                f"but revision {number} of the new {function} is {new.get('image_tag')}",
                declared.locate(("manifest", "function_deployments", index, "revision")),
                "Replace `revision` with the `image_tag` that it is to run.",
            )


def _pins_that_may_move(live: Live, pipeline: Spec, inputs: Inputs) -> Iterator[Diagnostic]:
    """The cluster does not say which revision an unpinned deployment runs."""
    wanted = deployments(pipeline)
    for name, running in deployments(live.deployed).items() if live.deployed else ():
        function, pin = function_of(running), running.get("revision")
        if name not in wanted or inputs.latest_revision(function) <= 1:
            continue
        if pin is None:
            state = f"runs an unpinned revision of {function}"
        elif function_of(wanted[name]) == function and "revision" not in wanted[name]:
            state = f"loses its pin to revision {pin} of {function}"
        else:
            continue
        yield warning(
            "unpinned-may-move",
            f'deployment "{name}" of {live.address} {state}, '
            "so this deploy may move it to another image",
            hint="Set its `revision` to the one that runs now to rule that out.",
        )
