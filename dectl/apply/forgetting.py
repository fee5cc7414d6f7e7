"""Giving up an object while it stays on the cluster."""

from contextlib import suppress

from dectl.apply.marks import Marks
from dectl.apply.writer import Writer
from dectl.model.canonical import Spec
from dectl.model.diagnostics import DectlError
from dectl.model.observed import Live


def unstamp(writer: Writer, marks: Marks, live: Live, spec: Spec) -> None:
    """Save `spec`, which is the object as it is, without stamps.

    This is the one save that no deploy follows: a deploy could move an unpinned deployment or
    ship someone's draft, and the point is to leave what runs alone.
    """
    writer.replace(live.address, spec, None, live)
    with suppress(DectlError):  # an entry for what is not ours means nothing
        marks.clear(live)
