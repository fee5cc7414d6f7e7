"""What a rollback undid, which Git must agree with before the hold on an object clears."""

from itertools import accumulate

from dectl.model.canonical import Spec
from dectl.model.shapes import leaves
from dectl.model.stamp import Stamp, short_hash
from dectl.plan.diff import differing_paths

_MAX_FIELDS = 22
"""As many as fit in a tag. With more, the whole object must agree."""


def undone_fields(old: Stamp | None, before: Spec, restored: Spec) -> tuple[str, ...]:
    """A further rollback adds to what the last one undid."""
    if old and old.held and not old.undone:
        return ()
    marks = {_mark(".".join(path)) for path in differing_paths(before, restored)}
    marks.update(old.undone if old else ())
    return tuple(sorted(marks)) if len(marks) <= _MAX_FIELDS else ()


def touches_undone(stamp: Stamp, held: Spec, wanted: Spec) -> bool:
    """Whether writing `wanted` changes a field that was rolled back, or a part of one."""
    if not stamp.undone:
        return True
    changed = {path for path, _ in leaves(held).items() ^ leaves(wanted).items()}
    return any(
        _mark(field) in stamp.undone
        for path in changed
        for field in accumulate(path.split("."), "{}.{}".format)
    )


def _mark(field: str) -> str:
    return short_hash(field, 4)
