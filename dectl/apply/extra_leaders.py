"""Picks another leader during a run, when the planned leaders passed without verifying an image.

A leader's traffic may stop just as it is deployed, and then it shows nothing about the image. So a
busy pipeline of the next wave gets the image alone, and the rest of that wave waits for it.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from dectl.model.address import Address
from dectl.plan.change import Change
from dectl.plan.plan import Plan

_MOST_EXTRA_LEADERS = 2


class ExtraLeaders:
    """The extra leaders that a run has picked, by image key."""

    def __init__(self, plan: Plan, verified: Mapping[Address, bool]) -> None:
        self._plan, self._verified = plan, verified
        self._users: dict[str, list[Address]] = defaultdict(list)
        self._can_lead: dict[str, list[Address]] = defaultdict(list)
        """The pipelines that are to get an image, and have traffic that succeeds."""
        self._leaders: dict[str, list[Address]] = defaultdict(list)
        self._verified_images: set[str] = set()
        can_lead = plan.facts.traffic.busy - plan.facts.traffic.failing
        for change in plan.changes:
            if attempt := change.attempt:
                for image in attempt.images:
                    self._users[image].append(change.address)
                if attempt.predecessor and attempt.predecessor.address in can_lead:
                    for image in attempt.arriving:
                        self._can_lead[image].append(change.address)

    def lets_start(self, change: Change, ended: Collection[Address]) -> bool:
        """Whether a pipeline whose wave has come may start. If it starts as a leader, note that."""
        number, address = self._plan.waves.number, change.address
        if change.attempt is None or number.get(address, 1) == 1:
            return True
        to_lead = []
        for image in change.attempt.arriving:
            if self._is_verified(image):
                continue
            leaders = self._leaders[image]
            if leaders and leaders[-1] not in ended:
                return False
            peers = (a for a in self._can_lead[image] if number.get(a) == number[address])
            able = [peer for peer in peers if peer not in ended]
            if able and len(leaders) < _MOST_EXTRA_LEADERS:
                if address not in able:
                    return False
                to_lead.append(image)
        for image in to_lead:
            self._leaders[image].append(address)
        return True

    def count_ended(self, ended: Collection[Address]) -> int:
        """Count the extra leaders that have finished."""
        return sum(leader in ended for leaders in self._leaders.values() for leader in leaders)

    def _is_verified(self, image: str) -> bool:
        """Whether this run has verified some pipeline that has the image."""
        if image not in self._verified_images and any(map(self._verified.get, self._users[image])):
            self._verified_images.add(image)
        return image in self._verified_images
