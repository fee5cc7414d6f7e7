"""What it takes to carry out one change, from first read to last wait."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from dectl.apply.marks import Marks
from dectl.apply.poller import Poller, Stopped
from dectl.apply.restoring import Restorer
from dectl.apply.revisions import Revisions
from dectl.apply.rollout import Phase, Rollout, RolloutFailed
from dectl.apply.verifier import Verifier
from dectl.apply.writer import Writer
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, State, Status
from dectl.model.diagnostics import DectlError
from dectl.model.forms.pipeline import place
from dectl.plan.change import Action, Change, Write
from dectl.plan.compare.edits import spec_to_forget
from dectl.plan.plan import Plan, taken_down_for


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
            return "deleted" if self._delete(change) else "already gone"
        if change.action is Action.REPLACE:
            for going in (*taken_down_for(change, self.plan.changes), change):
                if self._delete(going):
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
        """Return an object's own credentials. They are added here, so that no change holds them."""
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
            restored = self.restorer.restore(change.address, "failed; ")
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
        """Send a pipeline's secrets. The save comes first, so that a killed run shows."""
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
        """Wait until the old `Ready` is gone, or a rerun would take the rollout for finished."""
        clock, backend = self.writer.clock, self.writer.backend
        with suppress(DectlError):
            while not rollout.moved:
                status = backend.statuses([saved]).get(saved.address, Status())
                if rollout.judge(status, clock.now()) is not Phase.SETTLING:
                    return
                clock.sleep(0.5)

    def _await_ready(self, saved: Live, rollout: Rollout) -> None:
        clock, address = self.writer.clock, saved.address
        for status in self.poller.follow(saved, at_once=not saved.is_new):
            if status is None or status.state == State.DELETING:
                raise DectlError.of("rollout", f"{address} was deleted while it rolled out")
            phase = rollout.judge(status, clock.now())
            match phase:
                case Phase.READY if self._runs(saved):
                    return
                case Phase.FAILED:
                    raise RolloutFailed.of("rollout", status.reason or "the cluster gave no reason")
                case Phase.DEPLOY_AGAIN:
                    self.say(address, f"deploying again after a passing error: {status.reason}")
                    self.writer.deploy(self.writer.reread(address, saved) or saved)
                    rollout.deployed_again(status, clock.now())
                case _:
                    self.say(address, f"deploying revision {saved.revision}")
            if phase is not Phase.SETTLING and clock.now() - rollout.started >= self.timeout:
                seen = "an older revision still runs" if phase is Phase.READY else status
                raise TimedOut.of("timeout", f"not Ready after {self.timeout:g}s ({seen})")

    def _runs(self, saved: Live) -> bool:
        """Whether the pipeline is Ready with the revision and the content that we saved."""
        live = self.writer.reread(saved.address, saved)
        return live is not None and live.runs_latest and live.deployed == saved.spec

    def _forget(self, change: Change) -> str:
        """Save an object without its stamps.

        No deploy follows: it could move an unpinned deployment, or ship someone's draft.
        """
        live = self.writer.reread(change.address, change.live)
        assert live
        spec = spec_to_forget(live, self.plan.desired)
        assert spec, "the plan blocks what it cannot save unchanged"
        self.writer.replace(live.address, spec, None, live)
        with suppress(DectlError):  # a mark on what is not ours means nothing
            self.marks.clear(live)
        return "no longer owned, and left on the cluster"

    def _delete(self, change: Change) -> bool:
        """Delete an object, and return whether it was still there."""
        assert change.live
        live = self.writer.backend.find(change.address, change.live.guid)
        if live is None:
            return False
        if not live.is_deleting:
            self._require_ready(change.moved_to)
            self.writer.delete(self.writer.reread(change.address, change.live) or live)
        if change.address.kind is Kind.PIPELINE:
            self._await_removal(live)
            self.marks.clear(live)
        return True

    def _require_ready(self, successor: Address | None) -> None:
        """Raise unless the new pipeline of a move is still Ready, before the old one is deleted."""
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
