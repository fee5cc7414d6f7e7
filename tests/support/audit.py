"""A world in which every run of dectl is checked against the promises."""

from dataclasses import replace
from itertools import count, pairwise

from support import secrets
from support.faults import KILLED
from support.neighbour import Neighbour
from support.oracle import (
    FUNCTIONS,
    IMAGE_FAULTS,
    NAMES,
    TOKEN_PREFIX,
    Intent,
    content,
    live_objects,
    named_secrets,
    settings,
    shows,
    stamped,
)
from support.world import World

FORCE = "--adopt --overwrite-drift --release-hold --prune"
_PIPELINES = {f"pipeline/{name}" for name in NAMES}
_QUICKLY = "--yes --parallelism 1 --timeout 30"


class Audit:
    def __init__(self, switches):
        self.world = World()
        self.world.holds(images=IMAGE_FAULTS, functions={"bystander": 1}, triggers=["bystander"])
        self.world.configure(*switches)
        self.intent = Intent()
        self.commit = self.world.commit()
        self.edits = {}
        """The text of each edit made on the cluster and still there, by address and field."""
        self.applied = None
        """The intent of the last apply, if it succeeded and nothing else has written since."""
        self.releases = []
        """The commit and intent of each apply that succeeded."""
        self.undone = {}
        """By address and field, the values that rollbacks took away, while the object is held."""
        self.crashed = {}
        """For each pipeline that was not Ready when it was rolled back, the intent of that time."""
        self.log = []
        """A line for each run of dectl, to explain a failure."""
        self.neighbour = Neighbour(self.world)
        self._serial = count(1)

    def declare(self, **changes):
        self.intent = replace(self.intent, **changes)
        self.intent.write_to(self.world)
        self.commit = self.world.commit()

    def edit(self, address, path, *, deploy, keep_tags):
        """Edit on the cluster, and return the text that marks the edit."""
        text = self.edits[address, path] = f"by-hand-{next(self._serial):03}"
        is_list = path.endswith("variables")
        value = [{"name": "THUMBNAIL_SIZE", "value": text}] if is_list else text
        self.world.ui.edit(address, {path: value}, deploy=deploy, keep_tags=keep_tags)
        self.applied = None
        return text

    def dectl(self, command):
        run = self.world.dectl(f"{command} -v")
        self.log.append(f"dectl {command}: exit {run.code}, wrote {run.wrote}")
        assert TOKEN_PREFIX not in run.output
        assert not any("bystander" in write for write in run.wrote)
        if run.writes:
            self.neighbour.assert_undisturbed()
        return run

    def look(self, command):
        run = self.dectl(command)
        assert not any(request.is_write for request in run.requests)
        return run

    def apply(self, flags="", *, through=None, may_fail=False):
        """Apply, with the middleware `through` in the way, and check what became of it."""
        before = live_objects(self.world)
        holds = set() if "--release-hold" in flags else stamped(before, "hold")
        held = {address: content(self.world, address) for address in holds}
        restored = self._restored(before, holds)
        is_refused = self._is_refused(before, flags) or self._would_make_a_twin(before, flags)
        with self.world.wrapped(through):
            run = self.dectl(f"apply {_QUICKLY} {flags}")
        if "--overwrite-drift" in flags:
            self.forget_discarded_edits()
        self._assert_edits_kept()
        self._assert_holds_kept(held, restored)
        self._assert_deletes_were_safe(run, before, flags)
        self._assert_no_extra_revision()
        if run.code != KILLED:
            must_fail = is_refused or self._must_fail(before, flags)
            codes = {3} if must_fail else {0, 3} if holds else {0}
            if may_fail:
                codes |= {3} if run.writes else {1, 3}
            assert run.code in codes, run.output
        self.applied = self.intent if run.code == 0 else None
        if run.code == 0:
            self.intent.assert_runs_on(self.world)
            if f"--redeploy {self.intent.pipeline}" in run.output:  # a secret is in doubt
                self.world.apply(f"--redeploy {self.intent.pipeline}")
            if self.intent.secret:
                self.intent.assert_secret_is_in_use(self.world)
            self.releases.append((self.commit, self.intent))
            again = self.look(f"apply {_QUICKLY} {flags} -o json")
            assert (again.code, again.actions) == (0, {})
        return run

    def converge(self):
        if self.applied != self.intent:
            if not self.intent.can_run:
                self.declare(tags=Intent().tags)
            self.apply(FORCE)

    def roll_back(self, arguments, intent):
        objects = live_objects(self.world)
        before = settings(self.world, objects)
        sick = (each for each in _PIPELINES & objects.keys() if objects[each]["status"] != "Ready")
        self.crashed |= dict.fromkeys(sick, self.intent)
        run = self.dectl(f"rollback {arguments} {_QUICKLY}")
        assert run.code == 0, run.output
        assert secrets.sends(run) == []
        if "--overwrite-drift" in arguments:
            self.forget_discarded_edits()
        self._assert_edits_kept()
        objects = live_objects(self.world)
        moved = {key for key, _ in settings(self.world, objects).items() - before.items()}
        assert {address for address, _ in moved} <= stamped(objects, "hold")
        for key in moved:
            self.undone.setdefault(key, set()).add(before.get(key))
        assert not any(write.method == "DELETE" for write in run.writes)
        assert self.world.git("status", "--porcelain") == ""
        intent.assert_runs_on(self.world)
        self.applied = None

    def check_drift(self):
        """A commit is never drift. An edit, a lost stamp or a sick pipeline always is."""
        objects = live_objects(self.world)
        declared = self.intent.addresses.intersection(objects)
        troubled = {address for address, _ in self.edits} | declared - stamped(objects, "owner")
        troubled |= {a for a in _PIPELINES & objects.keys() if objects[a]["status"] == "Error"}
        run = self.look("drift")
        assert run.code in (0, 2), run.output
        for address in troubled & declared:
            assert (run.code, address in run.stdout) == (2, True), run.output
        ready = all(objects[a]["status"] == "Ready" for a in _PIPELINES & objects.keys())
        if self.applied and ready and not troubled:
            assert run.code == 0, run.output
        return run

    def forget_discarded_edits(self):
        self.edits = {
            key: text for key, text in self.edits.items() if shows(self.world, key[0], text)
        }

    def _must_fail(self, before, flags):
        owned, declared = stamped(before, "owner"), self.intent.addresses
        written = declared | owned if "--prune" in flags else declared
        return not self.intent.can_run or any(address in written for address, _ in self.edits)

    def _is_refused(self, before, flags):
        """Whether the apply meets an object without a stamp, and these flags do not take it."""
        owned = stamped(before, "owner")
        unowned = self.intent.addresses.intersection(before) - owned
        if "--adopt" not in flags:
            return bool(unowned) or self._secret_is_anothers(before, owned)
        return "--overwrite-drift" not in flags and not all(
            self.intent.is_saved_on(self.world, address) for address in unowned
        )

    def _would_make_a_twin(self, before, flags):
        """Whether the pipeline would be created while its old name goes on running."""
        if self.intent.pipeline in before or "--prune" in flags or "--allow twin" in flags:
            return False
        return any(self.world.ui.deployed(old) for old in _PIPELINES & stamped(before, "owner"))

    def _secret_is_anothers(self, before, owned):
        """Whether only a pipeline that has lost its stamp names the secret that Git asks for."""
        users = {each for each in _PIPELINES & before.keys() if named_secrets(self.world, each)}
        return bool(self.intent.secret and users and not users & owned)

    def _restored(self, objects, holds):
        self._forget_ended_holds(stamped(objects, "hold"))
        now = settings(self.world, holds)
        return {key: now[key] for key in self.undone if key[0] in holds}

    def _assert_holds_kept(self, held, restored):
        """What is still held has not changed, and no hold has cleared for the same attempt."""
        if held or self.undone:
            objects = live_objects(self.world)
            holds = stamped(objects, "hold")
            for address in holds.intersection(held):
                assert content(self.world, address) == held[address], address
            assert held.keys() - objects.keys() <= _PIPELINES - {self.intent.pipeline}
            for address in held.keys() & objects.keys():
                now = settings(self.world, [address])
                changed = [key for key in now.keys() & restored.keys() if now[key] != restored[key]]
                has_new_value = any(now[key] not in self.undone[key] for key in changed)
                is_another_try = self.crashed.get(address, self.intent) != self.intent
                assert not changed or has_new_value or is_another_try, changed
            self._forget_ended_holds(holds)

    def _forget_ended_holds(self, holds):
        self.undone = {key: values for key, values in self.undone.items() if key[0] in holds}
        self.crashed = {key: intent for key, intent in self.crashed.items() if key in holds}

    def _assert_edits_kept(self):
        for (address, _), text in self.edits.items():
            assert shows(self.world, address, text), f"the edit of {address} was discarded"

    def _assert_deletes_were_safe(self, run, before, flags):
        """Only our own pipeline's old name goes, on request, once the new one runs."""
        for write in run.writes:
            if write.method == "DELETE":
                old_names = _PIPELINES - {self.intent.pipeline}
                assert "--prune" in flags
                assert write.path.replace("s/", "/", 1) in old_names & stamped(before, "owner")
                self.intent.assert_runs_on(self.world)

    def _assert_no_extra_revision(self):
        for address in (f"function/{name}" for name in FUNCTIONS):
            if self.world.ui.read(address):
                tags = [row["image_tag"] for row in self.world.ui.revisions(address)]
                assert all(one != other for one, other in pairwise(tags)), tags
