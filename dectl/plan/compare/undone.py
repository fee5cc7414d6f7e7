"""The fields that a rollback undid. They stay held until Git reverts them or gives new values.

A stamp has room only for short hashes of the fields' paths, and of the values that they had.
"""

import json
from itertools import accumulate

from dectl.model.forms.shapes import Spec, leaves, value_at
from dectl.model.stamp import Stamp, short_hash
from dectl.plan.attempts import COSMETIC
from dectl.plan.compare.diff import differing_paths

_MAX_FIELDS = 22
"""How many field hashes fit in a tag. With more, Git must agree with the whole object."""


def undone_fields(
    old: Stamp | None, before: Spec, restored: Spec, values: Spec
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return hashes of the fields that a rollback undoes, and of the values that they had.

    Earlier rollbacks of the same hold count too. No fields at all stand for the whole object.
    `values` is `before` in the form that a later plan compares: with images in the place of pins.
    """
    paths = differing_paths(before, restored)
    fields = {_hash(".".join(path)) for path in paths}.union(old.undone if old else ())
    if len(fields) > _MAX_FIELDS or (old and old.held and not old.undone):
        return (), ()
    had = {_value_hash(values, path) for path in paths}.union(old.undone_values if old else ())
    are_known = len(had) <= _MAX_FIELDS and not (old and old.undone and not old.undone_values)
    return tuple(sorted(fields)), tuple(sorted(had)) if are_known else ()


def redoes(stamp: Stamp, held: Spec, wanted: Spec) -> bool:
    """Whether writing `wanted` brings back what was rolled back, with no new value for any of it.

    If the stamp does not have the undone values, any change to the undone fields counts.
    """
    if not stamp.undone:
        return True
    changed = {path for path, _ in leaves(held).items() ^ leaves(wanted).items()}
    fields = (field for path in changed for field in accumulate(path.split("."), "{}.{}".format))
    if not any(_hash(field) in stamp.undone for field in fields):
        return False
    touched = {
        path[:depth]
        for path in differing_paths(held, wanted)
        for depth in range(1, len(path) + 1)
        if _hash(".".join(path[:depth])) in stamp.undone
    }
    relevant = {path for path in touched if path[0] not in COSMETIC} or touched
    is_old = (_value_hash(wanted, path) in stamp.undone_values for path in relevant)
    return not stamp.undone_values or all(is_old)


def with_undone_fields(stamp: Stamp, in_git: Spec, held: Spec, prefix: str = "") -> Spec:
    """Return a file's form with each field that was rolled back as it is in `held`."""
    if not stamp.undone:
        return held
    merged = {}
    for key in in_git | held:
        field = prefix + ("revision" if key == "image_tag" else key)  # a canary is sent as a pin
        ours, theirs = in_git.get(key), held.get(key)
        if _hash(field) in stamp.undone:
            merged[key] = theirs
        elif isinstance(ours, dict) and isinstance(theirs, dict):
            merged[key] = with_undone_fields(stamp, ours, theirs, f"{field}.")
        else:
            merged[key] = ours
    return {key: value for key, value in merged.items() if value is not None}


def _value_hash(spec: Spec, path: tuple[str, ...]) -> str:
    return _hash(json.dumps([path, value_at(spec, path)], sort_keys=True))


def _hash(field: str) -> str:
    return short_hash(field, 4)
