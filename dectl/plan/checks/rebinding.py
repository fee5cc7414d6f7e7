"""Checks for a reference or a pin whose text is unchanged, but whose meaning would change."""

from collections.abc import Iterable, Iterator

from dectl.model.address import Address
from dectl.model.cluster.observed import Live, Observed, Pin
from dectl.model.diagnostics import Diagnostic, error, warning
from dectl.model.files.desired import Declared, Desired
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import deployments, function_of, references
from dectl.model.forms.shapes import Spec
from dectl.plan.change import Action, Change
from dectl.plan.changes.inputs import Inputs

_DEFAULT = "default_revision_number"


def rebindings(changes: Iterable[Change], inputs: Inputs) -> Iterator[Diagnostic]:
    """Report references and pins that would point to something else after these changes."""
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
            yield from _image_may_change(live, wanted, inputs)


def _lost_prefixes(
    declared: Declared, live: Live, wanted: Spec, desired: Desired
) -> Iterator[Diagnostic]:
    """Refuse a reference that loses its prefix, and so would point into another environment.

    Only declared names get the prefix, so this happens when an object is handed over.
    """
    prefix, uses = desired.owner.prefix, references(wanted)
    dropped = {desired.lifecycle.successors.get(used, used) for used in live.uses} - uses
    for shared in sorted(uses - live.uses):
        own = Address(shared.kind, prefix + shared.name)
        is_handover = desired.lifecycle.keeps.get(own) or not live.is_owned_by(desired.owner)
        if is_handover and own in dropped:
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
    """Refuse a pin whose number now means another image: a new function counts from 1 again."""
    entries = declared.document["manifest"].get("function_deployments", ())
    for index, entry in enumerate(entries):
        function = function_of(entry)
        for earlier in _continued_by(entry, entries, live, inputs.desired):
            source = function_of(earlier)
            if number := _unchanged("revision", earlier, entry):
                key = "revision"
                at = declared.locate(("manifest", "function_deployments", index, key))
            elif number := _unchanged_default(entry, before.objects.get(source), inputs):
                key = _DEFAULT
                at = inputs.desired.objects[function].locate((key,))
            else:
                continue
            old, new = before.image(Pin(source, number)), inputs.image(function, number)
            if old and new and image_name(old) != image_name(new):
                yield error(
                    "renumbered-pin",
                    f'deployment "{entry["name"]}" is pinned to {image_name(old)}, '
                    f"but revision {number} of the new {function} is {image_name(new)}",
                    at,
                    f"Remove `{key}`, and give the deployment the `image_tag` that it is to run.",
                )


def _unchanged(key: str, was: Spec, now: Spec) -> int | None:
    return now.get(key) if was.get(key) == now.get(key) else None


def _unchanged_default(entry: Spec, source: Live | None, inputs: Inputs) -> int | None:
    """Return the function's default revision, if it is unchanged and pins this deployment."""
    if "revision" in entry or "image_tag" in entry or source is None:
        return None
    return _unchanged(_DEFAULT, source.spec, inputs.wanted.get(function_of(entry), {}))


def _continued_by(entry: Spec, entries: list[Spec], live: Live, desired: Desired) -> list[Spec]:
    """Return the live deployments that `entry` continues, allowing for renames."""
    running, successors = deployments(live.spec), desired.lifecycle.successors
    names = running.keys() & {entry["name"]} or running.keys() - {e["name"] for e in entries}
    sources = {name: function_of(running[name]) for name in sorted(names)}
    return [running[n] for n, f in sources.items() if successors.get(f, f) == function_of(entry)]


def _image_may_change(live: Live, pipeline: Spec, inputs: Inputs) -> Iterator[Diagnostic]:
    """Warn of each unpinned deployment whose image this deploy may change.

    The cluster does not say which image an unpinned deployment runs.
    """
    if not live.deployed:
        return
    wanted = deployments(pipeline)
    for name, running in deployments(live.deployed).items():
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
            hint="To rule that out, its `revision` must be the one that runs now. Without a pin, "
            "that is the one that was the latest when the pipeline was last deployed.",
        )
