"""What a rollback undid, which Git must agree with before the hold on an object clears."""

from itertools import accumulate

from dectl.model.forms.shapes import Spec, leaves
from dectl.model.stamp import Stamp, short_hash
from dectl.plan.compare.diff import differing_paths

_MAX_FIELDS = 22
"""How many field hashes fit in a tag. With more, Git must agree with the whole object."""


def undone_fields(old: Stamp | None, before: Spec, restored: Spec) -> tuple[str, ...]:
    """Return hashes of the fields that this rollback and earlier ones of the same hold undo.

    An empty result stands for the whole object.
    """
    if old and old.held and not old.undone:
        return ()
    hashes = {_hash(".".join(path)) for path in differing_paths(before, restored)}
    hashes.update(old.undone if old else ())
    return tuple(sorted(hashes)) if len(hashes) <= _MAX_FIELDS else ()


def touches_undone(stamp: Stamp, held: Spec, wanted: Spec) -> bool:
    """Whether writing `wanted` changes a field that was rolled back, or a part of one."""
    if not stamp.undone:
        return True
    changed = {path for path, _ in leaves(held).items() ^ leaves(wanted).items()}
    return any(
        _hash(field) in stamp.undone
        for path in changed
        for field in accumulate(path.split("."), "{}.{}".format)
    )


def agreeing(stamp: Stamp, in_git: Spec, held: Spec, prefix: str = "") -> Spec:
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
            merged[key] = agreeing(stamp, ours, theirs, f"{field}.")
        else:
            merged[key] = ours
    return {key: value for key, value in merged.items() if value is not None}


def _hash(field: str) -> str:
    return short_hash(field, 4)
