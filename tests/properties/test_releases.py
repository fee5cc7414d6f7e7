"""Random releases and runs that die, against the promise that waves make."""

import sys
from itertools import count

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from support.depth import DEPTH
from support.faults import KILLED, Fault, FaultyWrite
from support.fleet import declare_fleet, release, running
from support.world import World

from dectl.apply.lease import LEASE_SECONDS

LATE_WRITE = st.sampled_from([4, 5, 3, 6, 7, 8, 9, 10, 12, 2, 99])


class Releases(RuleBasedStateMachine):
    """Four pipelines share a function. Runs die, and still a bad image stays in its wave."""

    def __init__(self):
        super().__init__()
        self.world = World(example=None)
        self.tags = (f"2.{number}" for number in count())
        self.tag, self.is_bad, self.flaws = "1.0", False, {}

    @initialize(
        waves=st.sampled_from([[1, 1], None, ["50%"], ["pipeline/scans-04", "25%"]]),
        on_failure=st.sampled_from(["rollback", "stop"]),
        switches=st.sampled_from([("stale-status",), ()]),
        flaw=st.sampled_from(["crashes", "fails"]),
    )
    def start(self, waves, on_failure, switches, flaw):
        self.waves, self.on_failure, self.flaw = waves, on_failure, flaw
        verify = {"for": "2s"} if flaw == "fails" else None
        declare_fleet(self.world, 4, rollout={"waves": []})
        self.world.establish()
        self.world.settle()
        self.world.configure(*switches)
        rollout = {"waves": waves, "on_failure": on_failure, "verify": verify}
        declare_fleet(self.world, 4, rollout=rollout)

    @rule(
        is_bad=st.sampled_from([True, True, False]), fault=st.sampled_from(Fault), write=LATE_WRITE
    )
    def release(self, is_bad, fault, write):
        self.tag, self.is_bad = next(self.tags), is_bad
        if is_bad:
            self.flaws[f"acme/ocr:{self.tag}"] = self.flaw
            self.world.holds(images=self.flaws, traffic={"*": 2})
        release(self.world, self.tag)
        self.world.commit()
        self.apply_with_fault(fault, write)

    @rule(fault=st.sampled_from(Fault), write=LATE_WRITE)
    def apply_with_fault(self, fault, write):
        with self.world.wrapped(FaultyWrite(fault, write)):
            code = self.world.dectl("apply --yes").code
        assert code in (KILLED, 3 if self.is_bad else 0)
        self.world.clock.sleep(LEASE_SECONDS)

    @invariant()
    def a_bad_image_stays_in_the_first_wave(self):
        if self.is_bad:
            pin = self.world.ui.read("function/ocr")["last_revision_number"]
            is_out = self.world.ui.revisions("function/ocr")[-1]["image_tag"] == self.tag
            saves = (
                each for each in self.world.requests if each.method == "PUT" and not each.is_lease
            )
            reached = {
                save.path
                for save in saves
                for each in save.body.get("manifest", {}).get("function_deployments", ())
                if is_out and each["revision"] == pin
            }
            assert len(reached) <= (2 if self.waves == ["50%"] else 1), reached

    def teardown(self):
        with self.world:
            if sys.exception() is None and self.tag != "1.0":
                self.world.apply(code=3 if self.is_bad else 0)
                self.a_bad_image_stays_in_the_first_wave()
                tags = set(running(self.world).values())
                if not self.is_bad:
                    assert tags == {self.tag}
                elif self.on_failure == "rollback":
                    assert self.tag not in tags


def test_a_bad_image_never_passes_the_failing_wave():
    tries = settings(
        max_examples=8 * DEPTH,
        stateful_step_count=3,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed("waves")(lambda: Releases()), settings=tries)
