"""Element triggers whose `source_types` the cluster does not show. Every update sets them anew."""

from collections.abc import Sequence

from dectl.model.canonical import Spec, with_ignored_from
from dectl.model.desired import Document
from dectl.model.kinds.trigger import hides_source_types
from dectl.model.observed import Live
from dectl.plan.change import Block, Guard, PlanOptions, Write
from dectl.plan.edits import live_form

UNKNOWN = "the cluster does not say which `source_types` it has"
STATE_THEM = "Look them up in the Web UI, and write `source_types` in its file"


def known_spec(live: Live, ignored: Sequence[str]) -> Spec | None:
    """The live object, completed from its stamp; None if that cannot tell either."""
    if not hides_source_types(live.spec):
        return live.spec
    form = live_form(live, live.spec, ignored)
    digested = with_ignored_from(live.spec, {"source_types": ()}, ignored)
    if not form.untouched or "source_types" not in digested:
        return None
    return live.spec | {"source_types": form.before["source_types"]}


def guard_source_types(
    live: Live, write: Write, document: Document, options: PlanOptions
) -> Block | None:
    """The default, S3, is not sent on a guess."""
    is_stated = "source_types" in write.spec and document.get("source_types")
    if is_stated or options.overwrite_drift or known_spec(live, write.ignored):
        return None
    return Block(
        Guard.DRIFT,
        f"{UNKNOWN}, and this would reset them to S3",
        f"{STATE_THEM} and not in `ignore`, or accept S3 with --overwrite-drift.",
    )
