"""Random Git edits, cluster edits, faults and crashes, held against dectl's promises.

To extend it, add a rule that runs dectl through `dectl` or `checked_apply`, and keeps `intent`
and `edits` true. DECTL_TEST_DEPTH=20 tries twenty times as many sequences.
"""

import os
import sys
from dataclasses import replace
from itertools import count, pairwise

import pytest
from hypothesis import HealthCheck, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)
from support.faults import KILLED, Fault, FaultyWrite, unreadable
from support.oracle import (
    BAD_TAGS,
    FUNCTIONS,
    IMAGE_FAULTS,
    PIPELINE,
    SCHEDULE,
    TOKEN_PREFIX,
    Intent,
    shows,
)
from support.world import World

from dectl.apply.lease import LEASE_SECONDS
from dectl.simulator import Switch

DEPTH = int(os.environ.get("DECTL_TEST_DEPTH", "1"))
FORCE = "--adopt --overwrite-drift"
EDITABLE = [
    (PIPELINE, "manifest.function_deployments.thumbnailer.config.environment_variables"),
    (PIPELINE, "description"),
    ("function/thumbnailer", "image_tag"),
    (SCHEDULE, "description"),
]


class Promises(RuleBasedStateMachine):
    def __init__(self, switches):
        super().__init__()
        self.world = World()
        self.world.holds(images=IMAGE_FAULTS, functions={"bystander": 1}, triggers=["bystander"])
        self.world.configure(*switches)
        self.intent = Intent()
        self.edits = {}
        """The text of each edit made on the cluster and still there, by address and field."""
        self.serial = count(1)

    @initialize(applied=st.sampled_from([True, True, False]))
    def start(self, applied):
        if applied:
            self.world.apply()

    @rule(function=st.sampled_from(FUNCTIONS), tag=st.sampled_from(["2.0", "1.0.0", *BAD_TAGS]))
    def release(self, function, tag):
        self.declare(tags=self.intent.tags | {function: tag})

    @rule(
        change=st.sampled_from(
            [
                {"size": "512"},
                {"size": None},
                {"cron": "0 4 * * *"},
                {"token": f"{TOKEN_PREFIX}-1"},
                {"token": f"{TOKEN_PREFIX}-2"},
            ]
        )
    )
    def edit_in_git(self, change):
        self.declare(**change)

    @rule(target_field=st.sampled_from(EDITABLE), deploy=st.booleans(), keep_tags=st.booleans())
    def edit_on_cluster(self, target_field, deploy, keep_tags):
        address, path = target_field
        if self.world.ui.read(address):
            text = self.edits[target_field] = f"by-hand-{next(self.serial)}."
            is_list = path.endswith("variables")
            value = [{"name": "THUMBNAIL_SIZE", "value": text}] if is_list else text
            self.world.ui.edit(address, {path: value}, deploy=False, keep_tags=keep_tags)
            if deploy and address == PIPELINE:
                self.world.ui.deploy(PIPELINE)

    @rule()
    def delete_on_cluster(self):
        if self.world.ui.read(PIPELINE):
            self.world.ui.delete(PIPELINE)
            self.forget_discarded_edits()

    @rule(force=st.booleans())
    def apply(self, force):
        self.checked_apply(force=force)

    @rule(
        fault=st.sampled_from(Fault),
        write=st.sampled_from([3, 2, 4, 5, 1, 6, 7]),
        force=st.booleans(),
    )
    def apply_with_fault(self, fault, write, force):
        with self.world.wrapped(FaultyWrite(fault, write)):
            killed = self.checked_apply(force=force).code == KILLED
        if killed:
            self.world.clock.sleep(LEASE_SECONDS)

    @rule(
        command=st.sampled_from(["plan", "status"]),
        broken=st.sampled_from(["pipelines", "pipeline-revisions", "functions", "triggers"]),
    )
    def read_with_fault(self, command, broken):
        """A failed read stops the command or changes nothing, and reading never writes."""
        healthy = self.dectl(f"{command} -o json")
        with self.world.wrapped(unreadable(broken)):
            faulty = self.dectl(f"{command} -o json")
        assert healthy.code == 0
        assert faulty.code == 1 or faulty.json == healthy.json
        assert not any(request.is_write for request in healthy.requests + faulty.requests)

    def teardown(self):
        """Wherever a sequence ends, a rerun converges."""
        with self.world:
            if sys.exception() is None and self.checked_apply(force=False).code:
                self.declare(tags=Intent().tags)
                self.checked_apply(force=True)

    def declare(self, **changes):
        self.intent = replace(self.intent, **changes)
        self.intent.write_to(self.world)

    def dectl(self, command):
        """Run a command, and check what holds for all of them."""
        run = self.world.dectl(f"{command} -v")
        note(f"# dectl {command}: exit {run.code}, wrote {run.wrote}")
        assert TOKEN_PREFIX not in run.output
        assert not any("bystander" in write for write in run.wrote)
        return run

    def checked_apply(self, *, force):
        run = self.dectl(f"apply --yes --parallelism 1 --timeout 30 {FORCE if force else ''}")
        if force:
            self.forget_discarded_edits()
        for (address, _), text in self.edits.items():
            assert shows(self.world, address, text), f"the edit of {address} was discarded"
        if run.code != KILLED:
            assert run.code == (0 if self.intent.can_run and not self.edits else 3), run.output
        if run.code == 0:
            self.intent.assert_runs_on(self.world)
            again = self.dectl("apply --yes -o json")
            assert (again.code, again.actions) == (0, {})
            assert not any(request.is_write for request in again.requests)
        self.assert_no_extra_revision()
        return run

    def assert_no_extra_revision(self):
        for address in (f"function/{name}" for name in FUNCTIONS):
            if self.world.ui.read(address):
                tags = [row["image_tag"] for row in self.world.ui.revisions(address)]
                assert all(one != other for one, other in pairwise(tags)), tags

    def forget_discarded_edits(self):
        self.edits = {
            key: text for key, text in self.edits.items() if shows(self.world, key[0], text)
        }


@pytest.mark.parametrize("switch", [None, *Switch])
def test_the_promises_hold(switch):
    @seed(str(switch))
    def machine():
        return Promises([switch] if switch else [])

    run_state_machine_as_test(
        machine,
        settings=settings(
            max_examples=DEPTH * (2 if switch else 10),
            stateful_step_count=8,
            database=None,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
