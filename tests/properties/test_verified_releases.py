"""Random releases and faults: an image that fails its events stays in one pipeline."""

import sys

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test
from support.depth import DEPTH
from support.faults import KILLED, Fault, FaultyWrite, unreadable
from support.fleet import declare_fleet, release, running
from support.world import World

from dectl.apply.lease import LEASE_SECONDS

BAD = {"bad": "fails", "flaky": "fails 25%"}
TAGS = st.sampled_from(["bad", "2.0", "flaky", "1.0"])
FLAGS = st.sampled_from(["", "--rollback-on-failure", "--parallelism 1"])


class VerifiedReleases(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world, self.tag = World(example=None), "1.0"
        declare_fleet(self.world, 3)
        self.world.establish()
        declare_fleet(self.world, 3, rollout={"verify": {"for": "3s"}})
        images = {f"acme/ocr:{tag}": fault for tag, fault in BAD.items()}
        self.world.holds(traffic={"*": 4}, images=images)

    @rule(tag=TAGS, fault=st.sampled_from(Fault), write=st.integers(2, 14), flags=FLAGS)
    def release_with_fault(self, tag, fault, write, flags):
        release(self.world, tag)
        self.tag = tag
        with self.world.wrapped(FaultyWrite(fault, write)):
            self.apply(flags)
        self.world.clock.sleep(LEASE_SECONDS)

    @rule(flags=FLAGS)
    def rerun(self, flags):
        assert self.apply(flags) == (3 if self.tag in BAD else 0)

    @rule()
    def rerun_without_telemetry(self):
        has_work = bool(self.world.plan().json["changes"])
        with self.world.wrapped(unreadable("telemetries")):
            assert self.apply("") == (3 if has_work else 0)

    @invariant()
    def a_bad_image_has_one_pipeline_at_most(self):
        tags = list(running(self.world).values())
        assert all(tags.count(tag) <= 1 for tag in BAD), tags

    def apply(self, flags):
        run = self.world.dectl(f"apply --yes {flags}")
        assert run.code in (0, 3, KILLED), run.output
        if run.code == 0:
            assert self.tag not in BAD, run.output
            assert set(running(self.world).values()) == {self.tag}
            self.world.assert_converged()
        return run.code

    def teardown(self):
        with self.world:
            if sys.exception() is None:
                self.rerun("")


def test_a_release_passes_only_once_it_is_verified():
    run_state_machine_as_test(
        seed("verify")(lambda: VerifiedReleases()),
        settings=settings(
            max_examples=4 * DEPTH,
            stateful_step_count=4,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
