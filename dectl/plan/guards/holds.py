"""Guards against repeating an attempt that failed, or that was rolled back."""

from dectl.model.address import Kind
from dectl.model.canonical import as_asked
from dectl.model.record import Cause, Hold
from dectl.plan.attempts import UsedImage, attempt_of
from dectl.plan.change import Action, Block, Change
from dectl.plan.compare.undone import redoes
from dectl.plan.facts import Facts
from dectl.plan.guards.context import Context
from dectl.plan.holds import with_names


def rolled_back(change: Change, context: Context) -> Block | None:
    """Block a change that redoes what someone rolled back by hand.

    If dectl saw that content fail too, `undone_attempt` decides instead.
    """
    live, facts = change.existing, context.facts
    if not (live and live.stamp and live.stamp.held) or change.action is Action.FORGET:
        return None
    if change.write is None:
        # A rollback with no undone fields created the object again, so a delete would redo it.
        is_redone = not live.stamp.undone
    elif not change.overwrites or _had_a_fault(live.stamp.attempt):
        is_redone = False
    else:
        saved, wanted = as_asked(live.address.kind, live.spec, change.write.spec), change.write.spec
        if change.attempt:
            saved, wanted = attempt_of(saved, facts.image).form, change.attempt.form
        is_redone = redoes(live.stamp, saved, wanted)
    if not is_redone:
        return None
    return Block(
        f"it is held by a rollback to {live.stamp.commit}",
        "Revert the bad change in Git, or give it a new value. "
        "If the differences above are wanted, use --release-hold.",
    )


def undone_attempt(change: Change, context: Context) -> Block | None:
    """Block content that failed on this pipeline and has been taken off it since."""
    if change.attempt is None or change.attempt.is_repeat:
        return None
    for hold in context.facts.holds_on(change.address):
        if change.attempt.is_held_by(hold):
            return Block(
                str(with_names(hold, context.facts, change.attempt.images.get(hold.image))),
                "Revert it or fix it in Git: any other change to this pipeline is tried. "
                "To try the same again, use --release-hold.",
            )
    return None


def held_image(change: Change, context: Context) -> Block | None:
    """Block a held image in its function, and in every pipeline but those that it failed on."""
    for key, image in _arriving(change).items():
        holds = context.facts.record.holds_of_image(key)
        if holds and not any(hold.is_on(change.address) for hold in holds):
            why = str(with_names(holds[0], context.facts, image))
            return Block(why, _way_out(key, context.facts))
    return None


def _arriving(change: Change) -> dict[str, UsedImage]:
    """Return the images that a change gives to a pipeline or a function, by their keys."""
    if change.attempt:
        return {key: change.attempt.images[key] for key in sorted(change.attempt.arriving)}
    # A new function has no users yet, and the failed pipeline may need it in order to try again.
    if change.address.kind is not Kind.FUNCTION or not (change.write and change.live):
        return {}
    key, image = UsedImage.of(change.address, change.write.spec)
    is_latest = UsedImage.of(change.address, change.live.spec)[0] == key
    return {} if is_latest else {key: image}


def _way_out(image: str, facts: Facts) -> str:
    failed = (facts.pipelines_by_key.get(h.pipeline) for h in facts.record.holds_of_image(image))
    if declared := sorted(a for a in failed if a and a in facts.desired.objects):
        return (
            "If the image is at fault, fix or revert it in Git. If not, this change follows once "
            f"{declared[0]} passes with the image. --release-hold deploys the held image anyway."
        )
    return "Put another image in Git. Only --release-hold tries this one on another pipeline."


def _had_a_fault(attempt: str) -> bool:
    hold = Hold.parse(attempt)
    return hold is not None and hold.cause is not Cause.ROLLBACK
