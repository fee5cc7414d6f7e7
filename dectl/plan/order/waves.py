"""Puts a plan's pipelines in waves, and says which ones each has to wait for.

Two things decide: the leaders of each image (see `leaders.py`), and the `waves` setting, whose
entries are called stages here. Waves are not stored, so every plan works them out again.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.model.files.rollout import Amount, Wave
from dectl.model.naming import resolve
from dectl.model.record import Hold
from dectl.plan.change import Action, Change, Reason, Why, Write
from dectl.plan.facts import Facts
from dectl.plan.order.leaders import Leaders, Releases, choose_leaders
from dectl.plan.plan import Group, Waves, prerequisites, stopped_by_blocks

_Waits = dict[Address, tuple[Group, ...]]


def releases_of(facts: Facts, changes: Sequence[Change]) -> Releases:
    stopped = stopped_by_blocks(changes, prerequisites(changes, facts), {})
    return Releases(facts, changes, {*stopped, *(c.address for c in changes if c.block)})


def plan_waves(facts: Facts, changes: Sequence[Change]) -> tuple[Waves, list[Change]]:
    """Return the waves, and a `verify` change for each witness that has no change of its own."""
    if facts.options.rollback:
        return Waves(), []
    releases, stages = releases_of(facts, changes), facts.desired.rollout.waves
    leaders = choose_leaders(releases)
    after = _waits_for_leaders(releases, leaders)
    if stages == ():  # nobody waits, but a held image is still judged again where it failed
        held = {
            image: witnesses
            for image, witnesses in leaders.witnesses.items()
            if facts.record.holds_of_image(image)
        }
        leaders, after = Leaders(held, {}, []), {}
    for address, failed in _waits_for_failed_pipelines(releases):
        after[address] = (*after.get(address, ()), failed)
    number = _depths(after)
    if stages:
        number, after = _in_stages(stages, releases, leaders, number)
    witnessed_images = defaultdict(set)
    for image, witnesses in leaders.witnesses.items():
        for address in witnesses:
            witnessed_images[address].add(image)
    reached = frozenset[Address]().union(*(image.already_on for image in releases.images.values()))
    verifications = [
        _verify_change(a, facts) for a in sorted(leaders.all_witnesses) if a not in releases.changes
    ]
    return Waves(number, after, dict(witnessed_images), reached), verifications


def wave_remarks(waves: Waves, changes: Sequence[Change]) -> Iterator[Diagnostic]:
    """Note each shared trigger or secret that changes, since waves cannot hold those back."""
    needed = {need for c in changes if waves.number.get(c.address, 1) > 1 for need in c.needs}
    for change in changes:
        is_shared = change.address.kind in (Kind.TRIGGER, Kind.SECRET) and change.address in needed
        if is_shared and change.reason_code not in (Reason.NEW, Reason.STAMP) and not change.block:
            message = f"{change.address} is shared, so it changes for all its pipelines at once"
            yield Diagnostic(Severity.NOTE, "not-in-waves", f"{message}, whatever their wave")


def _waits_for_leaders(releases: Releases, leaders: Leaders) -> _Waits:
    """Make each pipeline wait for the earlier leaders of every image that is new to it."""
    after: _Waits = defaultdict(tuple)
    rank = {address: index for index, address in enumerate(leaders.firsts)}
    all_canaries = set[Address]().union(*leaders.canaries.values())
    for key, image in sorted(releases.images.items()):
        witnesses, canaries = frozenset(leaders.witnesses[key]), frozenset(leaders.canaries[key])
        firsts = {a: frozenset([a]) for a in image.to_update if a in rank}
        for address in image.to_update:
            if address in leaders.all_witnesses:
                groups = []
            elif address in all_canaries:
                groups = [witnesses]
            else:
                own = rank.get(address, len(rank))
                groups = [witnesses, canaries, *(g for a, g in firsts.items() if rank[a] < own)]
            after[address] += tuple(filter(None, groups))
        # A new pipeline waits for the witnesses only if no pipeline runs the image well.
        if witnesses and not any(map(releases.is_well, image.already_on)):
            after |= {address: (*after[address], witnesses) for address in image.to_create}
    return {address: groups for address, groups in after.items() if groups}


def _waits_for_failed_pipelines(releases: Releases) -> Iterator[tuple[Address, Group]]:
    """Yield each pipeline that was restored because another one failed, with that other one."""
    facts = releases.facts
    for address, attempt in releases.attempts.items():
        stamp = attempt.predecessor and attempt.predecessor.stamp
        hold = Hold.parse(stamp.attempt) if stamp else None
        if hold and attempt.is_held_by(hold) and not hold.is_on(address):
            failed = facts.pipelines_by_key.get(hold.pipeline)
            if failed and failed in releases.blocked:
                yield address, frozenset([failed])


def _depths(after: _Waits) -> dict[Address, int]:
    """Give each pipeline a wave number that is one higher than that of all that it waits for."""
    deepest: dict[Group, int] = {}
    number: dict[Address, int] = {}

    def depth(address: Address) -> int:
        if address not in number:
            number[address] = 1  # stops the recursion in a cycle, which blocked pipelines can form
            for group in after.get(address, ()):
                if group not in deepest:
                    deepest[group] = max(map(depth, group))
                number[address] = max(number[address], deepest[group] + 1)
        return number[address]

    for address in after:
        depth(address)
    return number


def _in_stages(
    stages: Sequence[Wave], releases: Releases, leaders: Leaders, depth: Mapping[Address, int]
) -> tuple[dict[Address, int], _Waits]:
    """Return the wave numbers and the waits under a `waves` setting.

    Each stage is one wave, or several if some of its pipelines have to wait for a leader.
    """
    stage = _stage_of_each(stages, releases, leaders)
    # A first pipeline moves up to the earliest stage that gets one of its images.
    for first in reversed(leaders.firsts):
        images = (releases.images[key] for key in releases.attempts[first].arriving)
        stage[first] = max(0, min(stage[a] for image in images for a in image.to_update))
    waves: dict[tuple[int, int], set[Address]] = defaultdict(set)
    depths_in: dict[int, set[int]] = defaultdict(set)
    for address in stage.keys() & depth.keys():
        depths_in[stage[address]].add(depth[address])
    for address in stage.keys() | depth.keys():
        index = stage.get(address, len(stages) if depth.get(address, 1) > 1 else -1)
        waves[index, depth.get(address, min(depths_in[index], default=1))].add(address)
    number: dict[Address, int] = {}
    after: _Waits = {}
    before: tuple[Group, ...] = ()
    for count, key in enumerate(sorted(waves), 1):
        number |= dict.fromkeys(waves[key], count)
        after |= dict.fromkeys(waves[key], before)
        before = (frozenset(waves[key]),)
    return number, after


def _stage_of_each(
    stages: Sequence[Wave], releases: Releases, leaders: Leaders
) -> dict[Address, int]:
    """Give each running pipeline that changes the index of its stage, counting from 0.

    Witnesses, and pipelines that try their new content a second time, come before all, at -1.
    """
    running = {a for a, attempt in releases.attempts.items() if attempt.predecessor}
    stage = dict.fromkeys(leaders.all_witnesses, -1)
    if not releases.facts.options.release_hold:
        stage |= {address: -1 for address in running if _is_retrying(address, releases)}
    prefix = releases.facts.desired.owner.prefix
    named = {s: resolve([s], running, prefix) for s in stages if isinstance(s, str)}
    named_anywhere, firsts = set[Address]().union(*named.values()), set(leaders.firsts)
    left = sorted(
        running.difference(releases.blocked, stage),
        key=lambda a: (a in named_anywhere, a not in firsts, not releases.is_well(a), a),
    )
    total = len(left)
    for index, size in enumerate(stages):
        if isinstance(size, Amount):
            wave = set(left[: math.ceil(size.of(total))])
        elif named[size] <= set(releases.blocked):  # with every canary blocked, nothing may follow
            wave = named[size].difference(stage)
        else:
            wave = named[size].intersection(left)
        stage |= dict.fromkeys(wave, index)
        left = [address for address in left if address not in wave]
    return stage | dict.fromkeys(left, len(stages))


def _is_retrying(address: Address, releases: Releases) -> bool:
    """Whether a pipeline has had its new content before, and did not pass with it."""
    if releases.attempts[address].is_repeat:
        return not releases.is_well(address)
    live = releases.current(address)
    return releases.has_failed_before(address) and not (live and live.is_held)


def _verify_change(address: Address, facts: Facts) -> Change:
    """Plan to check a witness's events, without saving or deploying it."""
    live = facts.owned[address]
    assert live.stamp
    spec = as_asked(address.kind, live.spec, facts.declarations.specs[address])
    why = Why(Reason.NOT_VERIFIED, "runs this image already, so its events are looked at first")
    attempt = facts.attempt(spec, facts.image, live)
    write = Write(spec, live.stamp, facts.desired.ignored_fields(address))
    return Change(address, Action.VERIFY, why, live=live, write=write, attempt=attempt)
