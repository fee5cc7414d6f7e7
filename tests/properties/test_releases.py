"""Releases, rollbacks, reverts, deletions, quiet spells, outages and dying runs, in any order.

An image that is known to fail reaches no other pipeline, and a good one ends up everywhere.
"""

from itertools import count

import pytest
from support.depth import DEPTH
from support.faults import KILLED, Fault, FaultyWrite
from support.fleet import SOURCE, declare_pipeline, running
from support.machine import NoEffect, play, rule
from support.releases import RATE, ever_deployed, merge, start, tags
from support.world import World

from dectl.apply.lease import LEASE_SECONDS

NAMES = [f"scans-0{number}" for number in range(1, 5)]
WRITES = range(2, 13)
SETTINGS = [
    {},
    {"on_failure": "rollback"},
    {"waves": [1, "50%"]},
    {"waves": ["pipeline/scans-04", "50%"], "on_failure": "rollback"},
    {"verify": {"for": "6s"}},
    {"verify": {"for": "6s"}, "on_failure": "rollback"},
]
SWITCHES = [(), ("stale-status",), ("deployed-once-ready",), ("failed-deploy-stops-old",)]


class Releases:
    def __init__(self, rollout, switches):
        self.world = World(example=None)
        start(self.world, rollout=rollout)
        self.world.configure(*switches)
        self.restores = rollout.get("on_failure") == "rollback"
        self.numbers = count(1)
        self.history = ["1.0"]
        self.was_edited_since = True
        """Whether a rollback could undo something else than the last release."""
        self.faults = {}
        self.known = {}
        """For each tag that dectl has seen fail, the pipelines that it had reached by then."""

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        with self.world:
            if failure is None:
                self.traffic(rate=RATE)
                self.release_a_good_image()

    def merge(self, fault):
        tag = f"2.{next(self.numbers)}"
        self.set_fault(tag, fault)
        self.history.append(tag)
        self.was_edited_since = False
        merge(self.world, tag)
        return tag

    def set_fault(self, tag, fault):
        self.faults[tag] = fault
        self.world.holds(images={f"{SOURCE}:{t}": f for t, f in self.faults.items() if f})

    def dectl(self, command):
        """Run a command that writes, and check what it has done."""
        run = self.world.dectl(f"{command} --yes -o json")
        reached = ever_deployed(self.world)
        for tag, names in self.known.items():
            assert set(reached[tag]) == names, f"{tag} went further\n{run.stderr}"
        if run.code == 3:
            failed = {r["address"][9:] for r in run.json["results"] if r["result"] == "failed"}
            tag = self.history[-1]
            if self.faults.get(tag) and failed.intersection(reached.get(tag, ())):
                self.known.setdefault(tag, set(reached[tag]))
        if run.code == 0 and command == "apply":
            assert set(tags(self.world)) == {self.history[-1]}, run.stderr
            assert self.world.plan().json["changes"] == []
        return run

    @rule(times=2)
    def apply(self):
        assert self.dectl("apply").code in (0, 3)

    @rule(times=3, fault=list(Fault), write=WRITES)
    def apply_with_fault(self, fault, write):
        if not self.world.plan().json["changes"]:
            self.merge(None)
        with self.world.wrapped(faulty := FaultyWrite(fault, write)):
            assert self.dectl("apply").code in (0, 3, KILLED)
        self.world.clock.sleep(LEASE_SECONDS)
        if not faulty.struck:
            raise NoEffect

    @rule(times=2, flaw=["crashes", "fails"], fault=[None, *Fault], write=WRITES)
    def release_a_bad_image(self, flaw, fault, write):
        absent = {name for name, tag in running(self.world).items() if tag is None}
        tag = self.merge(flaw)
        self.apply_with_fault(fault, write) if fault else self.apply()
        if flaw == "crashes":
            assert len(set(ever_deployed(self.world).get(tag, ())) - absent) <= 1

    @rule(write=WRITES)
    def die_in_a_good_release(self, write):
        self.merge(None)
        self.apply_with_fault(Fault.KILL, write)

    @rule()
    def release_a_good_image(self):
        self.merge(None)
        run = self.dectl("apply")
        assert run.code == 0, run.stderr

    @rule()
    def release_into_an_outage_that_ends(self):
        self.traffic(rate=RATE)
        tag = self.merge("fails")
        self.apply()
        self.set_fault(tag, None)
        self.known.pop(tag, None)
        self.world.clock.sleep(60)
        run = self.dectl("apply")
        assert run.code == 0 or self.restores, run.stderr

    @rule(fault=[None, Fault.KILL], write=range(2, 7), everything=[False, True])
    def roll_back(self, fault, write, everything):
        """Roll back the last release. If that writes nothing, make one that can be rolled back."""
        if self.was_edited_since or self.history[-1] not in tags(self.world):
            self.release_a_bad_image("fails", None, 0)
        if self.undo_last_release(FaultyWrite(fault, write) if fault else None, everything):
            return
        # The first release gives every pipeline, even a new one, a commit to go back to.
        self.release_a_good_image()
        self.release_a_good_image()
        if not (fault and self.undo_last_release(FaultyWrite(fault, write), everything)):
            assert self.undo_last_release(None, everything), "the rollback wrote nothing"

    def undo_last_release(self, faulty, everything):
        """Run a rollback, and return whether it wrote."""
        reached = ever_deployed(self.world).get(self.history[-1], ())
        if not (names := [f"pipeline/{name}" for name in reached]):
            return False
        with self.world.wrapped(faulty):
            run = self.dectl(f"rollback {' '.join(names if everything else names[:1])}")
        self.world.clock.sleep(LEASE_SECONDS)
        return bool(run.wrote)

    @rule()
    def revert(self):
        if len(self.history) < 2:
            raise NoEffect
        self.history.pop()
        self.was_edited_since = True
        merge(self.world, self.history[-1])
        self.apply()

    @rule(name=NAMES)
    def edit_a_description(self, name):
        with self.world.document(f"pipelines/{name}.yaml") as pipeline:
            pipeline["description"] = f"Edit {next(self.numbers)}"
        self.was_edited_since = True
        self.world.commit()
        self.apply()

    @rule()
    def add_a_pipeline_beside_a_known_failure(self):
        if self.history[-1] not in self.known:
            self.release_a_bad_image("crashes", None, 0)
        declare_pipeline(self.world, f"scans-{next(self.numbers) + 10}")
        self.world.commit()
        self.apply()

    @rule(name=NAMES)
    def delete_on_the_cluster(self, name):
        if not self.world.ui.read(f"pipeline/{name}"):
            raise NoEffect
        self.world.ui.delete(f"pipeline/{name}")
        self.world.settle()

    @rule(times=2, rate=[0, RATE])
    def traffic(self, rate):
        self.world.holds(traffic={"*": rate})
        self.world.clock.sleep(600)


@pytest.mark.parametrize("seed", range(len(SETTINGS) * DEPTH))
def test_a_bad_image_stays_stopped_and_a_good_one_ends_up_everywhere(seed):
    rollout, switches = SETTINGS[seed % len(SETTINGS)], SWITCHES[seed // 2 % len(SWITCHES)]
    play(lambda: Releases(rollout, switches), seed)
