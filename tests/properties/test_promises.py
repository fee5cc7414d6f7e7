"""Random commits, edits, faults, imports, rollbacks, secrets and neighbours, against the promises.

To extend it, add a rule that runs dectl through the `Audit`, and keeps its `intent` and `edits`
true. DECTL_TEST_DEPTH=20 tries twenty times as many sequences.
"""

import sys
from dataclasses import asdict
from itertools import count

import pytest
from hypothesis import HealthCheck, reject, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from support.audit import FORCE, Audit
from support.depth import DEPTH, SWITCH_SETS
from support.faults import KILLED, ODD_ANSWERS, Fault, FaultyWrite, OddWrite, unreadable
from support.fleet import declare_fleet, release, running
from support.oracle import BAD_TAGS, FUNCTIONS, NAMES, SCHEDULE, TOKEN_PREFIX
from support.world import World

from dectl.apply.lease import LEASE_SECONDS
from dectl.simulator.odd_answers import OddAnswer

VARIABLES = "manifest.function_deployments.thumbnailer.config.environment_variables"
FIELDS = st.sampled_from(
    [
        ("pipeline", VARIABLES),
        ("pipeline", "description"),
        ("function/thumbnailer", "image_tag"),
        (SCHEDULE, "description"),
    ]
)
SECRETS = [f"{TOKEN_PREFIX}-old", f"{TOKEN_PREFIX}-new"]
CHANGES = st.sampled_from(
    [
        {"size": "512"},
        {"size": None},
        {"cron": "0 4 * * *"},
        {"token": f"{TOKEN_PREFIX}-1"},
        {"token": f"{TOKEN_PREFIX}-2"},
        *({"secret": value} for value in (*SECRETS, None)),
    ]
)
FLAGS = st.sampled_from(["", "--prune", "--adopt", FORCE])
WRITE = st.sampled_from([3, 2, 4, 5, 1, 6, 7])
LATE_WRITE = st.sampled_from([4, 5, 3, 6, 7, 8, 9, 10, 12, 2, 99])
FUNCTION = st.sampled_from(FUNCTIONS)


class Promises(RuleBasedStateMachine):
    def __init__(self, switches):
        super().__init__()
        self.audit = Audit(switches)
        self.world = self.audit.world

    @initialize(applied=st.sampled_from([None, True, True, True, False]))
    def start(self, applied):
        # Hypothesis opens with the same minimal sequence whatever the seed: skip that one.
        if applied is None:
            reject()
        if applied:
            self.world.establish()
            self.audit.applied = self.audit.intent
            self.audit.releases.append((self.audit.commit, self.audit.intent))

    @rule(function=FUNCTION, tag=st.sampled_from(["2.0", "1.0.0", *BAD_TAGS]))
    def release(self, function, tag):
        self.audit.declare(tags=self.audit.intent.tags | {function: tag})

    @rule(change=CHANGES)
    def edit_in_git(self, change):
        self.audit.declare(**change)

    @rule(flags=FLAGS)
    def rename(self, flags):
        self.audit.declare(name=next(name for name in NAMES if name != self.audit.intent.name))
        self.audit.apply(flags)

    @rule(field=FIELDS, deploy=st.booleans(), keep_tags=st.booleans())
    def edit_on_cluster(self, field, deploy, keep_tags):
        address, path = self.resolved(field)
        if self.world.ui.read(address):
            self.audit.edit(address, path, deploy=deploy, keep_tags=keep_tags)

    @rule(field=FIELDS)
    def erase_stamps(self, field):
        address, _ = self.resolved(field)
        if self.world.ui.read(address):
            self.world.ui.edit(address, deploy=False, keep_tags=False)
            self.audit.applied = None

    @rule()
    def delete_on_cluster(self):
        if self.world.ui.read(self.audit.intent.pipeline):
            self.world.ui.delete(self.audit.intent.pipeline)
            self.audit.forget_discarded_edits()
            self.audit.applied = None

    @rule(flags=FLAGS)
    def apply(self, flags):
        self.audit.apply(flags)

    @rule(fault=st.sampled_from(Fault), write=WRITE, flags=FLAGS)
    def apply_with_fault(self, fault, write, flags):
        with self.world.wrapped(FaultyWrite(fault, write)):
            killed = self.audit.apply(flags).code == KILLED
        if killed:
            self.world.clock.sleep(LEASE_SECONDS)

    @rule(odd=st.sampled_from(ODD_ANSWERS), write=WRITE, lasting=st.booleans(), flags=FLAGS)
    def apply_with_odd_answer(self, odd, write, lasting, flags):
        with self.world.wrapped(OddWrite(odd, write, lasting=lasting)):
            self.audit.apply(flags, may_fail=True)
        self.world.clock.sleep(LEASE_SECONDS)

    @rule(
        odd=st.sampled_from(
            [None, *(odd for odd in ODD_ANSWERS if odd != OddAnswer.ENDLESS_PAGES)]
        ),
        command=st.sampled_from(["plan", "status", "drift"]),
        broken=st.sampled_from(["pipelines", "pipeline-revisions", "functions", "triggers"]),
    )
    def read_with_fault(self, command, broken, odd):
        """A failed read stops the command or changes nothing."""
        healthy = self.audit.look(f"{command} -o json")
        with self.world.wrapped(unreadable(broken, odd)):
            faulty = self.audit.look(f"{command} -o json")
        assert healthy.code in ((0, 2) if command == "drift" else (0,))
        assert faulty.code == 1 or faulty.json == healthy.json

    @rule(field=FIELDS, keep_tags=st.booleans())
    def import_a_hotfix(self, field, keep_tags):
        audit = self.audit
        audit.converge()
        address, path = self.resolved(field)
        text = audit.edit(address, path, deploy=True, keep_tags=keep_tags)
        run = audit.look(f"import {address}")
        assert run.code == 0, run.output
        assert text in self.world.git("diff")
        del audit.edits[address, path]
        known = {
            VARIABLES: {"size": text, "token": None},
            "image_tag": {"tags": audit.intent.tags | {"thumbnailer": text}},
        }
        audit.declare(**known.get(path, {}))
        audit.apply("" if keep_tags else "--adopt")

    @rule(
        function=FUNCTION,
        tag=st.sampled_from(["bad", *BAD_TAGS]),
        change=CHANGES,
        revert=st.booleans(),
    )
    def roll_back_a_release(self, function, tag, change, revert):
        """Without the revert, later rules meet the holds."""
        audit = self.audit
        audit.converge()
        good, commit = audit.intent, audit.commit
        audit.declare(tags=good.tags | {function: tag}, **change)
        audit.apply()
        audit.roll_back(f"--to {commit}", good)
        assert audit.apply("--prune").code == 3
        if revert:
            audit.declare(**asdict(good))
            assert audit.apply().code == 0

    @precondition(lambda self: self.audit.releases)
    @rule(back=st.integers(1, 3))
    def roll_back_from_anywhere(self, back):
        """Even from a half-made apply, a hand edit or another rollback."""
        commit, intent = self.audit.releases[-back:][0]
        self.audit.roll_back(f"--to {commit} --adopt --overwrite-drift", intent)

    @rule(fault=st.none() | st.sampled_from(Fault), write=WRITE, revert=st.booleans())
    def rotate_a_secret(self, fault, write, revert):
        audit = self.audit
        old = audit.intent.secret or SECRETS[0]
        audit.declare(secret=old)
        audit.converge()
        audit.declare(secret=next(value for value in SECRETS if value != old))
        if fault:
            self.apply_with_fault(fault, write, "")
        else:
            audit.apply()
        if revert:
            audit.declare(secret=old)
        if audit.applied != audit.intent:
            audit.apply()

    @rule(claim=st.sampled_from(["function", "secret"]))
    def neighbour_claims_ours(self, claim):
        """It may use our function. It may neither own that, nor replace our secret."""
        audit = self.audit
        if claim == "secret" and not audit.intent.secret:
            audit.declare(secret=SECRETS[0])
        audit.converge()
        audit.neighbour.move_in()
        audit.neighbour.assert_cannot_claim(claim)
        self.world.assert_converged()

    @rule()
    def prune_the_shared_function(self):
        audit, world = self.audit, self.world
        audit.converge()
        audit.neighbour.move_in()
        world.remove("functions/indexer.yaml")
        with world.document("pipelines/thumbnails.yaml") as pipeline:
            del pipeline["manifest"]["function_deployments"][1]
            del pipeline["manifest"]["links"][1:]
        run = audit.dectl(f"apply --yes {FORCE} --allow-mass-delete")
        assert run.code == 3, run.output
        assert list(world.simulator.running(audit.intent.name)) == ["thumbnailer"]
        world.git("restore", ".")
        audit.applied = None
        audit.forget_discarded_edits()
        audit.apply()

    def teardown(self):
        """Wherever a sequence ends, drift tells the truth about it, and a rerun converges."""
        with self.world:
            if sys.exception() is None:
                self.audit.check_drift()
                if self.audit.applied != self.audit.intent:
                    self.audit.apply()
                    self.audit.converge()
                self.audit.neighbour.assert_converged()

    def resolved(self, field):
        address, path = field
        return self.audit.intent.pipeline if address == "pipeline" else address, path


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
    run_state_machine_as_test(seed("waves")(lambda: Releases()), settings=_settings(8, 3))


def _settings(examples, steps):
    return settings(
        max_examples=DEPTH * examples,
        stateful_step_count=steps,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


def test_one_sequence_with_a_secret_a_neighbour_and_two_rollbacks():
    """The few sequences that are drawn by default may miss these rules."""
    machine = Promises([])
    try:
        machine.start(applied=True)
        machine.rotate_a_secret(fault=None, write=1, revert=False)
        machine.neighbour_claims_ours(claim="secret")
        machine.neighbour_claims_ours(claim="function")
        machine.prune_the_shared_function()
        machine.roll_back_a_release(function="indexer", tag="bad", change={}, revert=False)
        machine.roll_back_from_anywhere(back=1)
    finally:
        machine.teardown()


@pytest.mark.parametrize("flags", ["", "--prune"])
def test_a_rename_and_a_rotation_that_are_reverted_together_send_the_secret_again(flags):
    audit = Audit([])
    with audit.world:
        for name, secret in zip(NAMES, SECRETS, strict=True):
            audit.declare(name=name, secret=secret)
            assert "may still hold" not in audit.apply().output
        audit.declare(name=NAMES[0], secret=SECRETS[0])
        output = audit.apply(flags).output
        assert "sends secret/keys again" in output
        assert "may still hold" not in output
        assert ("may still hold" in audit.look("plan").output) == (not flags)


@pytest.mark.parametrize("switches", SWITCH_SETS, ids="+".join)
def test_the_promises_hold(switches):
    @seed("+".join(switches) or "no switch")
    def machine():
        return Promises(switches)

    run_state_machine_as_test(machine, settings=_settings(1, 4) if switches else _settings(4, 6))
