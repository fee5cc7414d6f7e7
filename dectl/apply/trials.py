"""Sending an image to one more pipeline alone, when those that led it could not verify it."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from dectl.model.address import Address
from dectl.plan.change import Change
from dectl.plan.plan import Plan

_MOST_TRIALS = 2


class Trials:
    """A leader's traffic may stop at its deploy, and then it shows nothing about the image."""

    def __init__(self, plan: Plan, verified: Mapping[Address, bool]) -> None:
        self._plan, self._verified = plan, verified
        self._having: dict[str, list[Address]] = defaultdict(list)
        self._busy: dict[str, list[Address]] = defaultdict(list)
        self._trials: dict[str, list[Address]] = defaultdict(list)
        self._proven: set[str] = set()
        can_lead = plan.facts.traffic.busy - plan.facts.traffic.failing
        for change in plan.changes:
            if attempt := change.attempt:
                for image in attempt.images:
                    self._having[image].append(change.address)
                if attempt.predecessor and attempt.predecessor.address in can_lead:
                    for image in attempt.arriving:
                        self._busy[image].append(change.address)

    def lets_start(self, change: Change, ended: Collection[Address]) -> bool:
        """Whether a pipeline whose wave has come may start. If it is a trial, note that."""
        number, address = self._plan.waves.number, change.address
        if change.attempt is None or number.get(address, 1) == 1:
            return True
        untried = []
        for image in change.attempt.arriving:
            if self._is_proven(image):
                continue
            trials = self._trials[image]
            if trials and trials[-1] not in ended:
                return False
            peers = (a for a in self._busy[image] if number.get(a) == number[address])
            able = [peer for peer in peers if peer not in ended]
            if able and len(trials) < _MOST_TRIALS:
                if address not in able:
                    return False
                untried.append(image)
        for image in untried:
            self._trials[image].append(address)
        return True

    def count_ended(self, ended: Collection[Address]) -> int:
        return sum(trial in ended for trials in self._trials.values() for trial in trials)

    def _is_proven(self, image: str) -> bool:
        if image not in self._proven and any(map(self._verified.get, self._having[image])):
            self._proven.add(image)
        return image in self._proven
