"""Random commits, edits, faults, imports, rollbacks, secrets and neighbours, against the promises.

Each sequence runs every rule, and fails if one had no effect. To extend it, add a rule that runs
dectl through the `Audit`, and keeps its `intent` and `edits` true. DECTL_TEST_DEPTH=20 tries twenty
times as many sequences.
"""

from dataclasses import asdict
from itertools import cycle, islice

import pytest
from support import secrets
from support.audit import FORCE, Audit
from support.depth import DEPTH, SWITCH_SETS
from support.faults import KILLED, ODD_ANSWERS, Fault, FaultyWrite, OddWrite, unreadable
from support.machine import NoEffect, play, rule
from support.oracle import (
    BAD_TAGS,
    FUNCTIONS,
    NAMES,
    SCHEDULE,
    TOKEN_PREFIX,
    live_objects,
    named_secrets,
    stamped,
)

from dectl.apply.lease import LEASE_SECONDS
from dectl.simulator.odd_answers import OddAnswer

VARIABLES = "manifest.function_deployments.thumbnailer.config.environment_variables"
FIELDS = [
    ("pipeline", VARIABLES),
    ("pipeline", "description"),
    ("function/thumbnailer", "image_tag"),
    (SCHEDULE, "description"),
]
SECRETS = [f"{TOKEN_PREFIX}-old", f"{TOKEN_PREFIX}-new"]
CHANGES = [
    {"size": "512"},
    {"size": None},
    {"cron": "0 4 * * *"},
    {"token": f"{TOKEN_PREFIX}-1"},
    {"token": f"{TOKEN_PREFIX}-2"},
    *({"secret": value} for value in (*SECRETS, None)),
]
WORK = [{}, *CHANGES, *({"tags": dict.fromkeys(FUNCTIONS, tag)} for tag in ("3.0", "3.1", "3.2"))]
"""What is committed before an apply with a fault, so that there are writes for it to strike."""
FLAGS = ["", "--prune", "--adopt", FORCE]
WRITES = range(1, 8)
EITHER = [False, True]


class Promises:
    def __init__(self, switches, *, applied):
        self.audit = Audit(switches)
        self.world = self.audit.world
        if applied:
            self.world.establish()
            self.audit.applied = self.audit.intent
            self.audit.releases.append((self.audit.commit, self.audit.intent))

    @rule(function=FUNCTIONS, tag=["2.0", "1.0.0", *BAD_TAGS])
    def release(self, function, tag):
        self.audit.declare(tags=self.audit.intent.tags | {function: tag})

    @rule(change=CHANGES)
    def edit_in_git(self, change):
        self.audit.declare(**change)

    @rule(flags=FLAGS)
    def rename(self, flags):
        self.audit.declare(name=next(name for name in NAMES if name != self.audit.intent.name))
        self.audit.apply(flags)

    @rule(times=2, field=FIELDS, deploy=EITHER, keep_tags=EITHER)
    def edit_on_cluster(self, field, deploy, keep_tags):
        address, path = self.resolved(field)
        self.require(address)
        if address.startswith("pipeline/") and not secrets.held(self.world):
            # A run that died may have saved a pipeline whose secret it never sent.
            deploy &= not named_secrets(self.world, address)
        self.audit.edit(address, path, deploy=deploy, keep_tags=keep_tags)

    @rule(field=FIELDS)
    def erase_stamps(self, field):
        address, _ = self.resolved(field)
        if address not in stamped(live_objects(self.world), "owner"):
            raise NoEffect
        self.world.ui.edit(address, deploy=False, keep_tags=False)
        self.audit.applied = None

    @rule()
    def delete_on_cluster(self):
        if not self.world.ui.read(self.audit.intent.pipeline):
            self.audit.converge()
        self.world.ui.delete(self.audit.intent.pipeline)
        self.audit.forget_discarded_edits()
        self.audit.applied = None

    @rule(times=2, flags=FLAGS)
    def apply(self, flags):
        self.audit.apply(flags)

    @rule(times=3, change=WORK, fault=list(Fault), write=WRITES, flags=FLAGS)
    def apply_with_fault(self, change, fault, write, flags):
        self.audit.declare(**change)
        if not self.apply_through(FaultyWrite(fault, write), flags):
            raise NoEffect

    @rule(change=WORK, odd=ODD_ANSWERS, write=WRITES, lasting=EITHER, flags=FLAGS)
    def apply_with_odd_answer(self, change, odd, write, lasting, flags):
        self.audit.declare(**change)
        answer = OddWrite(odd, write, lasting=lasting)
        self.audit.apply(flags, through=answer, may_fail=True)
        self.world.clock.sleep(LEASE_SECONDS)
        if not answer.struck:
            raise NoEffect

    @rule(
        odd=[None, *(odd for odd in ODD_ANSWERS if odd != OddAnswer.ENDLESS_PAGES)],
        command=["plan", "status", "drift"],
        broken=["pipelines", "pipeline-revisions", "functions", "triggers"],
    )
    def read_with_fault(self, command, broken, odd):
        """A failed read stops the command or changes nothing."""
        healthy = self.audit.look(f"{command} -o json")
        reads = unreadable(broken, odd)
        with self.world.wrapped(reads):
            faulty = self.audit.look(f"{command} -o json")
        assert healthy.code in ((0, 2) if command == "drift" else (0,))
        assert faulty.code == 1 or faulty.json == healthy.json
        if not reads.struck:
            raise NoEffect

    @rule(field=FIELDS, keep_tags=EITHER)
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
        function=FUNCTIONS,
        tag=["bad", *BAD_TAGS],
        change=CHANGES,
        revert=EITHER,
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

    @rule(back=[1, 2, 3])
    def roll_back_from_anywhere(self, back):
        """Even from a half-made apply, a hand edit or another rollback."""
        if not self.audit.releases:
            raise NoEffect
        commit, intent = self.audit.releases[-back:][0]
        # No `moved` entry tells of these renames, so bringing back a pruned name makes a twin.
        twin = "" if self.world.ui.read(intent.pipeline) else "--allow twin"
        self.audit.roll_back(f"--to {commit} --adopt --overwrite-drift {twin}", intent)

    @rule(fault=[None, *Fault], write=WRITES, revert=EITHER)
    def rotate_a_secret(self, fault, write, revert):
        audit = self.audit
        old = audit.intent.secret or SECRETS[0]
        audit.declare(secret=old)
        audit.converge()
        audit.declare(secret=next(value for value in SECRETS if value != old))
        if fault:
            self.apply_through(FaultyWrite(fault, write), "")
        else:
            audit.apply()
        if revert:
            audit.declare(secret=old)
        if audit.applied != audit.intent:
            audit.apply()

    @rule(claim=["function", "secret"])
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

    def __enter__(self):
        return self

    def __exit__(self, _kind, failure, _traceback):
        """Wherever a sequence ends, drift tells the truth about it, and a rerun converges."""
        with self.world:
            if failure:
                failure.add_note("\n".join(self.audit.log))
            else:
                self.audit.check_drift()
                if self.audit.applied != self.audit.intent:
                    self.audit.apply()
                    self.audit.converge()
                self.audit.neighbour.assert_converged()

    def apply_through(self, fault, flags):
        """Apply, and return whether the fault struck."""
        if self.audit.apply(flags, through=fault).code == KILLED:
            self.world.clock.sleep(LEASE_SECONDS)
        return fault.struck

    def require(self, address):
        if not self.world.ui.read(address):
            raise NoEffect

    def resolved(self, field):
        address, path = field
        return self.audit.intent.pipeline if address == "pipeline" else address, path


def test_one_sequence_with_a_secret_a_neighbour_and_two_rollbacks():
    with Promises([], applied=True) as machine:
        machine.rotate_a_secret(fault=None, write=1, revert=False)
        machine.neighbour_claims_ours(claim="secret")
        machine.neighbour_claims_ours(claim="function")
        machine.prune_the_shared_function()
        machine.roll_back_a_release(function="indexer", tag="bad", change={}, revert=False)
        machine.roll_back_from_anywhere(back=1)


@pytest.mark.parametrize("tag", ["bad", "crashes"])
@pytest.mark.parametrize("fix", ["image", "name"])
def test_one_sequence_in_which_git_moves_on_from_a_hold(tag, fix):
    with Promises([], applied=True) as machine:
        machine.roll_back_a_release(function="indexer", tag=tag, change={"size": "1"}, revert=False)
        if fix == "name":
            machine.rename(flags="--prune")
        machine.release(function="indexer", tag="2.0")
        assert machine.audit.apply("--prune").code == 0


@pytest.mark.parametrize("flags", ["", "--prune"])
def test_a_rename_and_a_rotation_that_are_reverted_together_send_the_secret_again(flags):
    audit = Audit([])
    with audit.world:
        for name, secret in zip(NAMES, SECRETS, strict=True):
            audit.declare(name=name, secret=secret)
            assert "may still hold" not in audit.apply("--allow twin").output
        audit.declare(name=NAMES[0], secret=SECRETS[0])
        output = audit.apply(flags).output
        assert "sends secret/keys again" in output
        assert "may still hold" not in output
        assert ("may still hold" in audit.look("plan").output) == (not flags)


def sequences():
    """About half have no switch on. The others go round the sets of switches."""
    sets = [each for each in SWITCH_SETS if each]
    switched = islice(cycle(sets), max(7 * DEPTH, len(sets)))
    for group in ([[]] * 7 * DEPTH, switched):
        for number, switches in enumerate(group):
            seed = f"{'+'.join(switches) or 'no-switch'}-{number}"
            yield pytest.param(switches, number % 4 != 3, seed, id=seed)


@pytest.mark.parametrize(("switches", "applied", "seed"), list(sequences()))
def test_the_promises_hold(switches, applied, seed, record_property):
    steps = play(lambda: Promises(switches, applied=applied), seed)
    record_property("steps", len(steps))
