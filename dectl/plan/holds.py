"""The holds that are in force, with the names that output shows.

A stored `Hold` has only hashes. It is in force for as long as Git asks for what it forbids.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dectl.model.address import Address, Kind
from dectl.model.quantity import in_utc
from dectl.model.record import Cause, Hold
from dectl.model.stamp import Commit
from dectl.plan.attempts import UsedImage, images_of
from dectl.plan.change import Change
from dectl.plan.facts import Facts

_REASONS = {
    Cause.CRASH: "its rollout failed",
    Cause.INIT: "its init failed",
    Cause.EVENTS: "its events failed",
    Cause.ROLLBACK: "it was rolled back",
}


@dataclass(frozen=True)
class ActiveHold:
    address: Address | None
    """The object that failed or was rolled back. None if it is gone, in Git too."""
    image: UsedImage | None
    """The image that is held for everyone. Without one, only the object's content is held."""
    cause: Cause
    since: float | None
    commit: Commit | None
    """The commit that brought what is held."""

    @property
    def what(self) -> str:
        return f"image {self.image.name}" if self.image else f"the new content of {self.address}"

    @property
    def why(self) -> str:
        where = f" on {self.address or 'a pipeline that is gone'}" if self.image else ""
        return _REASONS[self.cause] + where

    def __str__(self) -> str:
        since = f" since {in_utc(self.since)}" if self.since else ""
        origin = f" (from commit {self.commit})" if self.commit else ""
        return f"{self.what}{origin} is held{since}: {self.why}"


def with_names(hold: Hold, facts: Facts, image: UsedImage | None = None) -> ActiveHold:
    """Give a stored hold the names that its hashes stand for."""
    address = facts.pipelines_by_key.get(hold.pipeline)
    live = facts.observed.objects.get(address) if address else None
    since = hold.since or (live.saved_at if live else None)
    return ActiveHold(address, image, hold.cause, since, hold.commit)


def active_holds(facts: Facts, changes: Sequence[Change]) -> tuple[ActiveHold, ...]:
    """Return each held image that Git asks for, and then each other object whose content is held.

    `changes` must be guarded already, and include those that --target or --exclude leaves out.
    """
    images = dict(_wanted_images(facts, changes)) if facts.record.holds else {}
    holds = [
        with_names(of_image[0], facts, image)
        for key, image in sorted(images.items(), key=lambda item: item[1])
        if (of_image := facts.record.holds_of_image(key))
    ]
    listed = {hold.address for hold in holds} | {h.image.function for h in holds if h.image}
    contents = (_content_hold(facts, change) for change in changes if change.address not in listed)
    return (*holds, *filter(None, contents))


def _wanted_images(facts: Facts, changes: Sequence[Change]) -> Iterator[tuple[str, UsedImage]]:
    """Yield each image that a declared pipeline or function has or is to get, with its key."""
    attempts = {change.address: change.attempt for change in changes}
    for address in facts.declarations.uses:
        live = facts.observed.objects.get(address)
        if attempt := attempts.get(address):
            yield from attempt.images.items()
        elif live:
            yield from images_of(live.spec, facts.image).items()
    for change in changes:
        if change.address.kind is Kind.FUNCTION and change.write:
            yield UsedImage.of(change.address, change.write.spec)


def _content_hold(facts: Facts, change: Change) -> ActiveHold | None:
    """Return the hold that forbids this change's content, if there is one."""
    if change.attempt:
        for hold in facts.holds_on(change.address):
            if change.attempt.is_held_by(hold):
                return with_names(hold, facts)
    live = change.existing
    if live and live.is_held and change.block and change.block.guard == "hold":
        return ActiveHold(change.address, None, Cause.ROLLBACK, live.saved_at, None)
    return None
