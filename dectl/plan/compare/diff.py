"""Field-level differences between two canonical forms, with credentials masked."""

from collections.abc import Callable
from typing import Any

from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical, without_defaults
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.forms.shapes import Spec, leaves, value_at
from dectl.model.masking import map_leaves, masked
from dectl.model.results import FieldChange
from dectl.plan.change import PendingPin

PENDING = "(known after apply)"
OLD_FINGERPRINT, NEW_FINGERPRINT = "(old fingerprint)", "(new fingerprint)"

TagLookup = Callable[[Address, int | PendingPin], str | None]

_SHOWN_IN_THE_PATH = frozenset({"name", "source", "destination"})


def field_changes(
    kind: Kind, before: Spec | None, after: Spec, tag_of: TagLookup = lambda *_: None
) -> tuple[FieldChange, ...]:
    """Compare two forms; with no `before`, list what is not a default."""
    is_new = before is None
    if before is None:
        before = canonical(kind, {"name": after["name"], "type": after.get("type")})
        before.pop("type", None)
        after = after | {"inputs": {}} if kind is Kind.PIPELINE else after
    if before == after:
        return ()
    sides = [(spec, without_defaults(kind, spec)) for spec in (before, after)]
    changes = []
    for path in differing_paths(before, after):
        old, new = (_shown(path, spec, short, tag_of) for spec, short in sides)
        old_tag, new_tag = (_pinned_tag(path, spec, tag_of) for spec in (before, after))
        if path[0] == "inputs":
            old, new = old and OLD_FINGERPRINT, new and NEW_FINGERPRINT
        changes.append(FieldChange(path, None if is_new else old, new, old_tag, new_tag))
    return tuple(changes)


def shown_at(kind: Kind, spec: Spec, path: tuple[str, ...]) -> Any:
    """Return one value as a plan would show it."""
    return _shown(path, spec, without_defaults(kind, spec), lambda *_: None)


def differing_paths(before: Spec, after: Spec) -> list[tuple[str, ...]]:
    """Return the paths at which two forms differ, in the order a file would list them."""
    if before == after:
        return []
    from deepdiff import DeepDiff  # slow to import, and most runs find no difference

    differences = DeepDiff(
        before,
        after,
        view="tree",
        threshold_to_diff_deeper=0,
        ignore_private_variables=False,
    )
    levels = (level for of_one_kind in differences.values() for level in of_one_kind)
    paths = {_whole_value(level.path(output_format="list"), before) for level in levels}
    return sorted(paths, key=lambda path: _position(path, before, after))


def count_unchanged(before: Spec, after: Spec) -> int:
    return len(leaves(before).items() & leaves(after).items())


def _whole_value(steps: list[Any], spec: Spec) -> tuple[str, ...]:
    """Shorten a path that leads into a set or a pin, since those are shown as a whole."""
    path = tuple(steps)
    while not isinstance(value_at(spec, path[:-1]), dict):
        path = path[:-1]
    return path


def _position(path: tuple[str, ...], before: Spec, after: Spec) -> list[int]:
    return [
        list(value_at(after, path[:depth]) | value_at(before, path[:depth])).index(key)
        for depth, key in enumerate(path)
    ]


def _shown(path: tuple[str, ...], spec: Spec, short: Spec, tag_of: TagLookup) -> Any:
    value = value_at(spec, path)
    if isinstance(value, dict):  # a whole item comes or goes; its defaults are noise
        value = value_at(short, path) or value
        if path[-2:-1] != ("resources",):
            value = {key: part for key, part in value.items() if key not in _SHOWN_IN_THE_PATH}
        if tag := _pinned_tag((*path, "revision"), spec, tag_of):
            value["image_tag"] = tag
    return map_leaves(value, _shown_leaf, path)


def _shown_leaf(path: tuple[str, ...], value: Any) -> Any:
    if isinstance(value, tuple):
        return [masked(path, part) for part in value]
    return PENDING if isinstance(value, PendingPin) else masked(path, value)


def _pinned_tag(path: tuple[str, ...], pipeline: Spec, tag_of: TagLookup) -> str | None:
    match path:
        case ("manifest", "function_deployments", name, "revision"):
            deployment = deployments(pipeline).get(name, {})
            if "revision" in deployment:
                return tag_of(function_of(deployment), deployment["revision"])
    return None
