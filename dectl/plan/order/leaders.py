"""Which pipelines lead each new image, so that the others get it only after they have passed.

The leaders of an image are, in this order: the pipelines that have it already, the canaries, and
one more pipeline if none of those has traffic that succeeds.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dectl.model.address import Address, Kind
from dectl.model.cluster.health import health_of
from dectl.model.cluster.observed import Live
from dectl.model.naming import resolve
from dectl.plan.attempts import UsedImage
from dectl.plan.change import Change
from dectl.plan.facts import Facts


@dataclass
class ImageRelease:
    """One image on its way through the pipelines."""

    followers: list[Address] = field(default_factory=list)
    """The running pipelines that are to get it."""
    newcomers: list[Address] = field(default_factory=list)
    """The new pipelines that are to get it."""
    runners: list[Address] = field(default_factory=list)
    """The declared pipelines that have it already, and keep it."""
    refused: list[Address] = field(default_factory=list)
    """The pipelines that a guard keeps it from."""


class Releases:
    """The images that a plan takes to more pipelines, by their keys."""

    def __init__(self, facts: Facts, changes: Sequence[Change], stuck: Collection[Address]) -> None:
        self.facts, self.stuck = facts, stuck
        self.changes = {change.address: change for change in changes}
        self.attempts = {c.address: c.attempt for c in changes if c.attempt}
        self.images: dict[str, ImageRelease] = defaultdict(ImageRelease)
        for address, attempt in self.attempts.items():
            for image in attempt.arriving:
                release = self.images[image]
                if address in stuck:
                    release.refused.append(address)
                elif attempt.is_repeat:
                    release.runners.append(address)  # it is saved there, and goes first again
                else:
                    (release.followers if attempt.predecessor else release.newcomers).append(
                        address
                    )
        for change in changes:  # a held image is judged again even if only its function waits
            if change.address.kind is Kind.FUNCTION and change.block and change.write:
                key, _ = UsedImage.of(change.address, change.write.spec)
                if facts.record.holds_of_image(key):
                    self.images.setdefault(key, ImageRelease())
        if self.images:
            self._find_runners()

    def _find_runners(self) -> None:
        for address in self.facts.declarations.uses:
            live, attempt = self.facts.owned.get(address), self.attempts.get(address)
            if attempt:
                kept = attempt.images.keys() - attempt.arriving
            elif live and not live.is_deleting:
                kept = set(self.facts.images_run_by(live))
            else:
                continue
            for image in kept.intersection(self.images):
                self.images[image].runners.append(address)

    def current(self, address: Address) -> Live | None:
        """The pipeline that handles this one's events now."""
        attempt = self.attempts.get(address)
        return attempt.predecessor if attempt else self.facts.owned[address]

    def is_well(self, address: Address) -> bool:
        live = self.current(address)
        if live is None or live.address in self.facts.traffic.failing:
            return False
        is_checked = self.facts.desired.rollout.is_checked
        return health_of(live, verifying=is_checked).is_well and not self.facts.failure_of(live)

    def is_busy(self, address: Address) -> bool:
        live = self.current(address)
        return live is not None and live.address in self.facts.traffic.busy

    def can_test(self, address: Address) -> bool:
        """Whether its events can show that an image works: it has some, and most succeed."""
        live = self.current(address)
        if live is None or not self.is_busy(address):
            return False
        return live.address not in self.facts.traffic.failing or bool(self.facts.failure_of(live))

    def has_failed_before(self, address: Address) -> bool:
        """Whether a hold forbids this pipeline's attempt, which it does not run any more."""
        attempt = self.attempts.get(address)
        holds = self.facts.holds_on(address)
        return attempt is not None and any(map(attempt.is_held_by, holds))

    def turn(self, address: Address) -> tuple[bool, bool, bool, Address]:
        """A sort key that puts the best first pipeline first. One that is down tells nothing."""
        is_named_later = address in self._named_later
        return not self.is_well(address), not self.is_busy(address), is_named_later, address

    @cached_property
    def _named_later(self) -> set[Address]:
        """The pipelines that a pattern puts in a later wave than the first."""
        desired = self.facts.desired
        patterns = [wave for wave in (desired.rollout.waves or ())[1:] if isinstance(wave, str)]
        return resolve(patterns, self.attempts, desired.owner.prefix)


@dataclass(frozen=True)
class Leaders:
    """For each image, its leaders. Each has to pass before those of a later rank start."""

    witnesses: Mapping[str, list[Address]]
    """They have the image already, or it has failed on them, so dectl looks at them first."""
    canaries: Mapping[str, list[Address]]
    firsts: list[Address]
    """In the order in which they were chosen. Each leads every image that is new to it."""

    @cached_property
    def all_witnesses(self) -> frozenset[Address]:
        return frozenset().union(*self.witnesses.values())


def choose_leaders(releases: Releases) -> Leaders:
    witnesses = {key: _witnesses(key, image, releases) for key, image in releases.images.items()}
    canaries = {key: _canaries(image, releases) for key, image in releases.images.items()}
    firsts: dict[Address, None] = {}
    for key, image in sorted(releases.images.items(), key=lambda item: item[1].followers):
        chosen = [address for address in image.followers if address in firsts]
        retrying = [a for a in image.followers if _was_left_in_a_release(a, releases)][:1]
        leaders = [*witnesses[key], *canaries[key], *chosen]
        if retrying and not (canaries[key] or chosen):
            firsts |= dict.fromkeys(retrying)
            leaders += retrying
        rest = set(image.followers).difference(leaders)
        if rest and not any(map(releases.can_test, leaders)):
            best = min(rest, key=releases.turn)
            if not leaders or releases.can_test(best):
                firsts[best] = None
    return Leaders(witnesses, canaries, list(firsts))


def _witnesses(key: str, image: ImageRelease, releases: Releases) -> list[Address]:
    """Choose those that show whether an image works: all that are unwell, or one that is well."""
    facts = releases.facts
    well = [address for address in image.runners if releases.is_well(address)]
    if (holds := facts.record.holds_of_image(key)) and not facts.options.release_hold:
        # Only a pipeline on which it failed can free it.
        failed = [a for a in image.runners if any(hold.is_on(a) for hold in holds)]
        return [address for address in failed if address in releases.changes] or failed[:1]
    if not (image.followers or (image.newcomers and not well)):
        return []
    unwell = sorted(set(image.runners).difference(well))
    if not well:
        unwell += filter(releases.has_failed_before, image.refused)
    if unwell and not facts.options.release_hold:
        return unwell
    free = [address for address in well if address not in releases.stuck]
    return [min(free, key=releases.turn)] if free and image.followers else []


def _canaries(image: ImageRelease, releases: Releases) -> list[Address]:
    """Return the followers that the first wave names. A pattern that names them all has none."""
    desired = releases.facts.desired
    pattern, *_ = desired.rollout.waves or (None,)
    if not isinstance(pattern, str):
        return []
    named = resolve([pattern], image.followers, desired.owner.prefix)
    return sorted(named) if len(named) < len(image.followers) else []


def _was_left_in_a_release(address: Address, releases: Releases) -> bool:
    """Whether it runs an image that failed here, or whose release stopped before it had passed.

    The fix then comes here first, where it can do no harm.
    """
    live = releases.attempts[address].predecessor
    if live is None:
        return False
    if health_of(live, verifying=releases.facts.desired.rollout.is_checked).is_unverified:
        return True
    running = releases.facts.images_run_by(live, saved_too=True)
    return any(hold.image in running for hold in releases.facts.record.holds if hold.is_on(address))
