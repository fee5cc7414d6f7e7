"""What it takes to carry out one change, from first read to last wait."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from dectl.apply.forgetting import unstamp
from dectl.apply.marks import Marks
from dectl.apply.poller import Poller, Stopped
from dectl.apply.restoring import Restorer
from dectl.apply.revisions import Revisions
from dectl.apply.rollout import Rollout, RolloutFailed, Verdict
from dectl.apply.verifier import Verifier
from dectl.apply.writer import Writer
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError
from dectl.model.observed import Live, State, Status
from dectl.model.pipeline import place
from dectl.plan.change import Action, Change, Plan, Write
from dectl.plan.source_types import known_spec

_DELETED = "deleted"


class TimedOut(DectlError):
    """The cluster did not finish in the time allowed."""


@dataclass(frozen=True)
class Steps:
    plan: Plan
    writer: Writer
    poller: Poller
    say: Callable[[Address, str], None]
    timeout: float
    rollback_on_failure: bool
    marks: Marks
    verifier: Verifier | None
    written: dict[Address, Live]
    """What pipelines use and was saved so far, as read back."""
    revisions: Revisions = field(init=False)
    restorer: Restorer = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "revisions", Revisions(self.plan, self.writer, self.written))
        restorer = Restorer(self.plan, self.writer, self.marks, self._roll_out, self.say)
        object.__setattr__(self, "restorer", restorer)

    def carry_out(self, change: Change) -> str:
        """Return what was done, or raise `DectlError`."""
        if change.action is Action.FORGET:
            return self._forget(change)
        if change.write is None:
            return self._delete(change)
        if change.action is Action.REPLACE:
            for going in (*self.plan.taken_down_for(change), change):
                if self._delete(going) == _DELETED:
                    self.say(going.address, "deleted, to be created again")
            change = replace(change, live=None)
        if change.live and change.live.is_deleting:
            self._await_removal(change.live)
            change = replace(change, live=None)
        assert change.write
        if change.address.kind is Kind.PIPELINE:
            write = replace(change.write, spec=self.revisions.pinned(change.write.spec))
            live = self.writer.read_before_save(change.address, change.live)
            return self._release(change, write, live)
        live = self.writer.read_before_save(change.address, change.live)
        write = replace(
            change.write, write_only={**change.write.write_only, **self._credentials(change)}
        )
        saved = self.written[change.address] = self.writer.save(change.address, write, live)
        done = "updated" if live else "created"
        if change.address.kind is Kind.FUNCTION:
            return f"{done}, revision {saved.revision} is {saved.spec.get('image_tag')}"
        return done

    def _credentials(self, change: Change) -> Mapping[str, str]:
        """They join a write only here, so that no plan holds them."""
        secret, options = self.plan.desired.credentials.get(change.address), self.plan.options
        if secret is None or not options.sends_secrets:
            return {}
        assert secret.values.entries is not None
        return secret.values.entries

    def _release(self, change: Change, write: Write, live: Live | None) -> str:
        before = live and change.live and replace(change.live, status=live.status)
        saved, only_verifies = live, change.action is Action.VERIFY
        if saved is None or change.action not in (Action.DEPLOY, Action.VERIFY):
            write = self.restorer.with_way_back(write, before)
            saved = self.writer.save(change.address, write, live)
            self.say(change.address, f"saved revision {saved.revision}")
        self.restorer.note(before, saved)
        try:
            if before and only_verifies:
                return self._verify(saved, None, before.unverified_since)
            self._send_secrets(change, saved)
            return self._deploy(change, saved)
        except (TimedOut, RolloutFailed) as failure:
            if not (self.restorer.undoes_all or (self.rollback_on_failure and not only_verifies)):
                raise
            _, restored = self.restorer.restore(change.address, "failed; ")
            code = "verify" if failure.diagnostics[0].code == "verify" else "rollout"
            raise type(failure).of(code, f"{failure}; {restored}") from None

    def _deploy(self, change: Change, saved: Live) -> str:
        if self.verifier is None:
            self._roll_out(saved)
            self.marks.clear(saved)
            return f"Ready, revision {saved.revision}"
        deployed = released = self.verifier.moment(saved)
        if change.live and change.live.deployed == saved.spec:
            released = change.live.unverified_since or deployed
        # Before the deploy, so that no death leaves a release that looks done and is not verified.
        self.marks.add(saved, released)
        self._roll_out(saved)
        return self._verify(saved, deployed, released)

    def _verify(self, saved: Live, deployed: float | None, released: float | None) -> str:
        assert self.verifier
        assert released
        seen = self.verifier.verify(saved, deployed, released)
        if not self._runs(saved):
            raise RolloutFailed.of("verify", "in verification, it did not stay Ready")
        self.marks.clear(saved)
        return f"Ready, {seen} (revision {saved.revision})"

    def _send_secrets(self, change: Change, saved: Live) -> None:
        """After the save, so that a run killed here leaves a trace in the fingerprints."""
        if not self.plan.options.sends_secrets:
            return
        for secret in sorted(need for need in change.needs if need.kind is Kind.SECRET):
            entries = self.plan.desired.secrets[secret.name].values.entries
            assert entries is not None
            self.writer.write_secret(place(saved.spec), secret.name, entries)
            self.say(change.address, f"sent {secret}")

    def _roll_out(self, saved: Live) -> None:
        clock, address = self.writer.clock, saved.address
        self.writer.deploy(saved)
        rollout = Rollout(clock.now(), clock.now(), saved.status)
        self.say(address, f"deploying revision {saved.revision}")
        try:
            self._await_ready(saved, rollout)
        except Stopped:
            self._outlast_stale_ready(saved, rollout)
            raise

    def _outlast_stale_ready(self, saved: Live, rollout: Rollout) -> None:
        """Do not leave while the old `Ready` shows: a rerun would take the rollout for done."""
        clock, backend = self.writer.clock, self.writer.backend
        with suppress(DectlError):
            while not rollout.moved:
                status = backend.statuses([saved]).get(saved.address, Status())
                if rollout.judge(status, clock.now()) is not Verdict.SETTLING:
                    return
                clock.sleep(0.5)

    def _await_ready(self, saved: Live, rollout: Rollout) -> None:
        clock, address = self.writer.clock, saved.address
        for status in self.poller.follow(saved, at_once=not saved.is_new):
            if status is None or status.state == State.DELETING:
                raise DectlError.of("rollout", f"{address} was deleted while it rolled out")
            verdict = rollout.judge(status, clock.now())
            match verdict:
                case Verdict.READY if self._runs(saved):
                    return
                case Verdict.FAILED:
                    raise RolloutFailed.of("rollout", status.reason or "the cluster gave no reason")
                case Verdict.DEPLOY_AGAIN:
                    self.say(address, f"deploying again after a passing error: {status.reason}")
                    self.writer.deploy(self.writer.reread(address, saved) or saved)
                    rollout.deployed_again(status, clock.now())
                case _:
                    self.say(address, f"deploying revision {saved.revision}")
            if verdict is not Verdict.SETTLING and clock.now() - rollout.started >= self.timeout:
                seen = "an older revision still runs" if verdict is Verdict.READY else status
                raise TimedOut.of("timeout", f"not Ready after {self.timeout:g}s ({seen})")

    def _runs(self, saved: Live) -> bool:
        """`Ready` counts only for our revision and our content."""
        live = self.writer.reread(saved.address, saved)
        return live is not None and live.runs_latest and live.deployed == saved.spec

    def _forget(self, change: Change) -> str:
        live = self.writer.reread(change.address, change.live)
        assert live
        spec = known_spec(live, self.plan.desired.ignored_fields(change.address))
        assert spec, "the plan blocks what it cannot save unchanged"
        unstamp(self.writer, self.marks, live, spec)
        return "no longer owned, and left on the cluster"

    def _delete(self, change: Change) -> str:
        assert change.live
        live = self.writer.backend.find(change.address, change.live.guid)
        if live is None:
            return "already gone"
        if not live.is_deleting:
            self._require_ready(change.moved_to)
            self.writer.delete(self.writer.reread(change.address, change.live) or live)
        if change.address.kind is Kind.PIPELINE:
            self._await_removal(live)
            self.marks.clear(live)
        return _DELETED

    def _require_ready(self, successor: Address | None) -> None:
        """It may have failed, or been deleted, in the minutes since it was seen to be Ready."""
        if successor and successor.kind is Kind.PIPELINE:
            live = self.writer.backend.find(successor)
            if not (live and live.runs_latest):
                raise DectlError.of("rollout", f"kept, because {successor} is no longer Ready")

    def _await_removal(self, pipeline: Live) -> None:
        deadline = self.writer.clock.now() + self.timeout
        for status in self.poller.follow(pipeline):
            if status is None:
                return
            if self.writer.clock.now() >= deadline:
                raise TimedOut.of("timeout", f"still being deleted after {self.timeout:g}s")
            self.say(pipeline.address, "deleting")
