"""Chooses the leaders of each new image: the pipelines that must pass before others get it.

There are three kinds of leader, and they go in this order:

- A witness has the image already, or has failed with it. Its events show whether the image works.
- A canary is named by a pattern that opens the `waves` setting.
- A first pipeline is picked by dectl, if no witness or canary has traffic that can test the image.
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
    """The pipelines that one new image concerns, grouped by how far they are from running it."""

    to_update: list[Address] = field(default_factory=list)
    """The running pipelines that are to get the image."""
    to_create: list[Address] = field(default_factory=list)
    """The new pipelines that are to get the image."""
    already_on: list[Address] = field(default_factory=list)
    """The declared pipelines that have the image already, and keep it."""
    blocked: list[Address] = field(default_factory=list)
    """The pipelines that would get the image if no guard stopped them."""


class Releases:
    """The images that a plan takes to more pipelines, by their keys."""

    def __init__(
        self, facts: Facts, changes: Sequence[Change], blocked: Collection[Address]
    ) -> None:
        """`blocked` holds the blocked changes, and those that wait for one."""
        self.facts, self.blocked = facts, blocked
        self.changes = {change.address: change for change in changes}
        self.attempts = {c.address: c.attempt for c in changes if c.attempt}
        self.images: dict[str, ImageRelease] = defaultdict(ImageRelease)
        for address, attempt in self.attempts.items():
            for image in attempt.arriving:
                release = self.images[image]
                if address in blocked:
                    release.blocked.append(address)
                elif attempt.is_repeat:  # an earlier run saved the image there, so it leads again
                    release.already_on.append(address)
                elif attempt.predecessor:
                    release.to_update.append(address)
                else:
                    release.to_create.append(address)
        # A held image is judged again even if only its function is waiting for it.
        for change in changes:
            if change.address.kind is Kind.FUNCTION and change.block and change.write:
                key, _ = UsedImage.of(change.address, change.write.spec)
                if facts.record.holds_of_image(key):
                    self.images.setdefault(key, ImageRelease())
        if self.images:
            self._add_pipelines_already_on()

    def _add_pipelines_already_on(self) -> None:
        for address in self.facts.declarations.uses:
            live, attempt = self.facts.owned.get(address), self.attempts.get(address)
            if attempt:
                kept = attempt.images.keys() - attempt.arriving
            elif live and not live.is_deleting:
                kept = set(self.facts.images_run_by(live))
            else:
                continue
            for image in kept.intersection(self.images):
                self.images[image].already_on.append(address)

    def current(self, address: Address) -> Live | None:
        """Return the live pipeline that handles this one's events now.

        A rename has the old name.
        """
        attempt = self.attempts.get(address)
        return attempt.predecessor if attempt else self.facts.owned[address]

    def is_well(self, address: Address) -> bool:
        """Whether a pipeline runs its latest revision, with no failure and nothing to verify."""
        live = self.current(address)
        if live is None or live.address in self.facts.traffic.failing:
            return False
        is_checked = self.facts.desired.rollout.is_checked
        return health_of(live, verifying=is_checked).is_well and not self.facts.failure_of(live)

    def is_busy(self, address: Address) -> bool:
        live = self.current(address)
        return live is not None and live.address in self.facts.traffic.busy

    def can_test(self, address: Address) -> bool:
        """Whether a pipeline's events can show that an image works.

        It must be busy, and its events must succeed, or else fail because of a held release.
        """
        live = self.current(address)
        if live is None or not self.is_busy(address):
            return False
        return live.address not in self.facts.traffic.failing or bool(self.facts.failure_of(live))

    def has_failed_before(self, address: Address) -> bool:
        """Whether the content that this plan gives a pipeline is held on that pipeline."""
        attempt = self.attempts.get(address)
        holds = self.facts.holds_on(address)
        return attempt is not None and any(map(attempt.is_held_by, holds))

    def preference(self, address: Address) -> tuple[bool, bool, bool, Address]:
        """A sort key that puts the best leader first. It is well and, if possible, busy."""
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
    """The leaders of a plan's images. The mappings are by image key."""

    witnesses: Mapping[str, list[Address]]
    canaries: Mapping[str, list[Address]]
    firsts: list[Address]
    """The first pipelines, in the order of choosing. Each leads every image that is new to it."""

    @cached_property
    def all_witnesses(self) -> frozenset[Address]:
        return frozenset().union(*self.witnesses.values())


def choose_leaders(releases: Releases) -> Leaders:
    witnesses = {key: _witnesses(key, image, releases) for key, image in releases.images.items()}
    canaries = {key: _canaries(image, releases) for key, image in releases.images.items()}
    firsts: dict[Address, None] = {}
    for key, image in sorted(releases.images.items(), key=lambda item: item[1].to_update):
        chosen = [address for address in image.to_update if address in firsts]
        retrying = [a for a in image.to_update if _has_unfinished_release(a, releases)][:1]
        leaders = [*witnesses[key], *canaries[key], *chosen]
        if retrying and not (canaries[key] or chosen):
            firsts |= dict.fromkeys(retrying)
            leaders += retrying
        rest = set(image.to_update).difference(leaders)
        if rest and not any(map(releases.can_test, leaders)):
            best = min(rest, key=releases.preference)
            if not leaders or releases.can_test(best):
                firsts[best] = None
    return Leaders(witnesses, canaries, list(firsts))


def _witnesses(key: str, image: ImageRelease, releases: Releases) -> list[Address]:
    """Choose an image's witnesses: all that are unwell with it, or else one that is well."""
    facts = releases.facts
    well = [address for address in image.already_on if releases.is_well(address)]
    if (holds := facts.record.holds_of_image(key)) and not facts.options.release_hold:
        # A held image is freed only by passing on a pipeline where it failed.
        failed = [a for a in image.already_on if any(hold.is_on(a) for hold in holds)]
        return [address for address in failed if address in releases.changes] or failed[:1]
    if not (image.to_update or (image.to_create and not well)):
        return []
    unwell = sorted(set(image.already_on).difference(well))
    if not well:
        unwell += filter(releases.has_failed_before, image.blocked)
    if unwell and not facts.options.release_hold:
        return unwell
    unblocked = [address for address in well if address not in releases.blocked]
    return [min(unblocked, key=releases.preference)] if unblocked and image.to_update else []


def _canaries(image: ImageRelease, releases: Releases) -> list[Address]:
    """Return the pipelines that the first wave's pattern names, or none if it names them all."""
    desired = releases.facts.desired
    pattern, *_ = desired.rollout.waves or (None,)
    if not isinstance(pattern, str):
        return []
    named = resolve([pattern], image.to_update, desired.owner.prefix)
    return sorted(named) if len(named) < len(image.to_update) else []


def _has_unfinished_release(address: Address, releases: Releases) -> bool:
    """Whether a pipeline is still unverified, or has an image that failed on it.

    Such a pipeline gets the fix first, because it has the least to lose.
    """
    live = releases.attempts[address].predecessor
    if live is None:
        return False
    if health_of(live, verifying=releases.facts.desired.rollout.is_checked).is_unverified:
        return True
    running = releases.facts.images_run_by(live, saved_too=True)
    return any(hold.image in running for hold in releases.facts.record.holds if hold.is_on(address))
