"""The order in which a release reaches the pipelines that are running."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from dectl.model.address import Address, Kind
from dectl.model.cluster.health import health_of
from dectl.model.cluster.observed import Live, State
from dectl.model.diagnostics import Diagnostic, Severity, warning
from dectl.model.files.rollout import Amount, Wave
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.forms.shapes import Spec
from dectl.model.naming import resolve
from dectl.plan.change import Change, Reason
from dectl.plan.facts import Facts
from dectl.plan.plan import Group, Waves, held_up, prerequisites

_Image = tuple[str, str]
"""A function's address, and the fingerprint of what a pipeline runs of it."""


def plan_waves(facts: Facts, changes: Sequence[Change]) -> Waves:
    stages = facts.desired.rollout.waves
    if stages == ():
        return Waves()
    release = _Release(facts, changes)
    number, after = release.one_first() if stages is None else release.in_stages(stages)
    return Waves(number, after, release.reached, release.rolled, release.passed_over)


def wave_remarks(waves: Waves, changes: Sequence[Change]) -> Iterator[Diagnostic]:
    """Say what the waves cannot hold back."""
    for address in sorted(waves.passed_over):
        message = f"{address} holds this release and is not healthy, but the plan leaves it out"
        yield warning("failure-left-out", message, hint=f"See why: `dectl logs {address.name}`.")
    needed = {need for c in changes if waves.number.get(c.address, 1) > 1 for need in c.needs}
    for change in changes:
        is_shared = change.address.kind in (Kind.TRIGGER, Kind.SECRET) and change.address in needed
        if is_shared and change.reason_code not in (Reason.NEW, Reason.STAMP) and not change.block:
            message = f"{change.address} is shared, so it changes for all its pipelines at once"
            yield Diagnostic(Severity.NOTE, "not-in-waves", f"{message}, whatever their wave")


_Order = tuple[dict[Address, int], dict[Address, tuple[Group, ...]]]


class _Release:
    """How far a release has come. No run remembers that, so it is read from the cluster."""

    def __init__(self, facts: Facts, changes: Sequence[Change]) -> None:
        self._desired, self._all_changes = facts.desired, changes
        stopped = held_up(changes, prerequisites(changes, facts.desired), {})
        self._stuck = {*stopped, *(c.address for c in changes if c.block)}
        self.changes = {
            change.address: change
            for change in changes
            if change.rolls and change.live and not (change.live.is_deleting or change.deletes)
        }
        self._live = facts.observed.objects
        self._wanted = {a: _images(c.write.spec) for a, c in self.changes.items() if c.write}
        self._arriving = {
            image
            for address, images in self._wanted.items()
            for image in images - _images(self._live[address].deployed)
        }
        self._retried = frozenset(a for a, c in self.changes.items() if self._is_retried(c))
        holders = [live for live in self._unchanged() if self._has_release(live)]
        self.passed_over = frozenset(live.address for live in holders if not self._is_healthy(live))
        # Beside a failure, the successes prove nothing.
        proven = [] if self.passed_over else holders
        self.reached = frozenset(live.address for live in proven if not _is_new(live))
        self.rolled = frozenset(a for a in self.reached if self._has_rolled(self._live[a]))

    def one_first(self) -> _Order:
        """Each new image goes to one of its pipelines, and the others wait for that one alone."""
        proven = {image for a in self.reached for image in _images(self._live[a].deployed)}
        followers: dict[_Image, list[Address]] = defaultdict(list)
        going = [a for a in self.changes if a in self._retried or a not in self._stuck]
        for address in sorted(going, key=self._turn):
            old = () if address in self._retried else _images(self._live[address].deployed)
            for image in self._wanted[address].intersection(self._arriving).difference(old):
                followers[image].append(address)
        after: dict[Address, tuple[Group, ...]] = defaultdict(tuple)
        for image, addresses in sorted(followers.items()):
            first = self._retried.intersection(addresses)
            if image not in proven and all(_is_new(self._live[a]) for a in first):
                first |= frozenset([a for a in addresses if a not in first][:1])
            for address in addresses if first else ():
                after[address] += () if address in first else (first,)
        number: dict[Address, int] = {}
        last: dict[Group, int] = {}
        for address in sorted(after, key=self._turn):
            for group in (group for group in after[address] if group not in last):
                last[group] = max(number[each] for each in group)
            number[address] = 1 + max((last[group] for group in after[address]), default=0)
        awaited = frozenset[Address]().union(*last)
        return {a: n for a, n in number.items() if n > 1 or a in awaited}, dict(after)

    def in_stages(self, stages: Sequence[Wave]) -> _Order:
        """Those that have rolled keep their places, so a rerun draws the lines where they were."""
        newcomers = {address for address in self._retried if _is_new(self._live[address])}
        everyone = {*self.changes, *self.rolled} - newcomers
        prefix = self._desired.owner.prefix
        named = {s: resolve([s], everyone, prefix) for s in stages if isinstance(s, str)}
        spoken_for = set[Address]().union(*named.values())
        stuck = {a for a in everyone if a in self._stuck and a not in self._retried}
        left = sorted(everyone - stuck, key=lambda a: (a in spoken_for, self._turn(a)))
        total, waves = len(left), [self._retried]
        for stage in stages:
            if isinstance(stage, Amount):
                wave = frozenset(left[: math.ceil(stage.of(total))])
            elif named[stage] <= stuck:  # with every canary blocked, nothing may follow
                wave = frozenset(named[stage])
            else:
                wave = frozenset(named[stage].intersection(left))
            left = [address for address in left if address not in wave]
            waves.append(wave - self._retried - self.rolled)
        waves.append(frozenset(left) - self._retried - self.rolled)
        number: dict[Address, int] = {}
        after: dict[Address, tuple[Group, ...]] = {}
        before: tuple[Group, ...] = ()
        count = 0
        for wave in waves:
            if unplaced := wave.difference(number):
                count += 1
                number |= dict.fromkeys(unplaced, count)
                after |= dict.fromkeys(unplaced, before)
                before = (unplaced,)
        return number, after

    def _turn(self, address: Address) -> tuple[bool, bool, bool, Address]:
        """One that was down before the release goes last: its failure would tell nothing."""
        is_down = self._live[address].status.state not in (State.READY, State.IN_PROGRESS)
        return address not in self.rolled, address not in self._retried, is_down, address

    def _is_retried(self, change: Change) -> bool:
        """Whether it holds the new content, saved or deployed, without being healthy."""
        live = self._live[change.address]
        is_saved = change.reason_code in (Reason.NOT_DEPLOYED, Reason.NOT_READY, Reason.STAMP)
        is_deployed = change.reason_code is Reason.NOT_VERIFIED or bool(
            change.write and live.deployed == change.write.spec
        )
        return not self._is_healthy(live) and (is_saved or is_deployed or self._holds_image(live))

    def _is_healthy(self, live: Live) -> bool:
        return health_of(live, verifying=bool(self._desired.rollout.verify)).is_well

    def _unchanged(self) -> Iterator[Live]:
        desired = self._desired
        replaced = {change.address for change in self._all_changes if change.deletes}
        for address in desired.objects.keys() - replaced if self.changes else ():
            live = self._live.get(address)
            stays = address.kind is Kind.PIPELINE and address not in self.changes
            if stays and live and live.is_owned_by(desired.owner) and not live.is_deleting:
                yield live

    def _has_release(self, live: Live) -> bool:
        return (self._is_one_edit and live.is_from(self._desired.commit)) or self._holds_image(live)

    def _has_rolled(self, live: Live) -> bool:
        """A promoted canary has not. Its commit tells, or with uncommitted files, its pin."""
        if not live.is_from(self._desired.commit):
            return False
        if (commit := self._desired.commit) and not commit.dirty:
            return True
        functions = {function for function, _ in self._arriving & _images(live.deployed)}
        pins = {pin for pin in _pins(live.spec) if str(pin[0]) in functions}
        return pins <= self._wanted_pins

    @cached_property
    def _wanted_pins(self) -> set[tuple[Address, object]]:
        return {pin for c in self.changes.values() if c.write for pin in _pins(c.write.spec)}

    def _holds_image(self, live: Live) -> bool:
        return any(self._arriving & _images(version) for version in live.versions)

    @cached_property
    def _is_one_edit(self) -> bool:
        """Whether all that is left comes from the commit, which then marks those it reached."""
        commit = self._desired.commit
        waiting = [c for address, c in self.changes.items() if address not in self._retried]
        return bool(commit and not commit.dirty and waiting) and all(
            c.reason_code is Reason.CHANGED
            and not self._live[c.address].is_from(self._desired.commit)
            for c in waiting
        )


def _is_new(live: Live) -> bool:
    """A pipeline that began with this release waited for nobody, and takes nobody's place."""
    return live.revision <= 1


def _pins(pipeline: Spec) -> set[tuple[Address, object]]:
    return {(function_of(each), each.get("revision")) for each in deployments(pipeline).values()}


def _images(pipeline: Spec | None) -> set[_Image]:
    inputs: Mapping[str, str] = pipeline["inputs"] if pipeline else {}
    return {item for item in inputs.items() if item[0].startswith(f"{Kind.FUNCTION}/")}
