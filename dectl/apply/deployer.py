"""Deploying a pipeline, and waiting until it is Ready or gone."""

from contextlib import suppress
from dataclasses import dataclass, field

from dectl.apply.poller import Poller, Stopped
from dectl.apply.reporting import Say
from dectl.apply.rollout import (
    ERROR_GRACE_SECONDS,
    SETTLE_SECONDS,
    Phase,
    Rollout,
    RolloutFailed,
    TimedOut,
)
from dectl.apply.writer import Writer
from dectl.model.address import Address
from dectl.model.cluster.observed import Live, State, Status
from dectl.model.diagnostics import DectlError
from dectl.model.record import Cause
from dectl.model.results import Step


@dataclass(frozen=True)
class Deployer:
    writer: Writer
    poller: Poller
    timeout: float
    say: Say
    ready: dict[Address, Live] = field(default_factory=dict)
    """Each pipeline as it was saved when it last became Ready in this run."""

    def roll_out(
        self, saved: Live, *, has_failed: bool = False, step: Step = Step.DEPLOYING
    ) -> None:
        """Deploy a saved pipeline, and return once it is Ready.

        An old error usually gets minutes to go away. If this revision `has_failed` before, it gets
        seconds, so that `watch` does not hold the lease while someone wants to roll back.
        """
        clock, address = self.writer.clock, saved.address
        self.writer.deploy(saved)
        grace = SETTLE_SECONDS if has_failed else ERROR_GRACE_SECONDS
        rollout = Rollout(clock.now(), clock.now(), saved.status, grace=grace)
        self.say(address, f"deploying revision {saved.revision}", step=step)
        try:
            self._await_ready(saved, rollout, step)
        except Stopped:
            self._await_end_of_stale_ready(saved, rollout)
            raise

    def _await_end_of_stale_ready(self, saved: Live, rollout: Rollout) -> None:
        """Wait until the old revision's `Ready` is gone, so that it cannot mislead the next run."""
        clock, backend = self.writer.clock, self.writer.backend
        with suppress(DectlError):
            while not rollout.state_changed:
                status = backend.statuses([saved]).get(saved.address, Status())
                if rollout.judge(status, clock.now()) is not Phase.SETTLING:
                    return
                clock.sleep(0.5)

    def _await_ready(self, saved: Live, rollout: Rollout, step: Step) -> None:
        clock, address = self.writer.clock, saved.address
        for status in self.poller.follow(saved, at_once=not saved.is_new):
            if status is None or status.state == State.DELETING:
                raise DectlError.of("rollout", f"{address} was deleted while it rolled out")
            phase = rollout.judge(status, clock.now())
            match phase:
                case Phase.READY if self.runs(saved):
                    self.ready[address] = saved
                    return
                case Phase.FAILED:
                    raise RolloutFailed.by(
                        Cause.CRASH, "rollout", status.reason or "the cluster gave no reason"
                    )
                case Phase.DEPLOY_AGAIN:
                    again = f"deploying again after a temporary error: {status.reason}"
                    self.say(address, again, step=step)
                    self.writer.deploy(self.writer.reread(address, saved) or saved)
                    rollout.deployed_again(status, clock.now())
                case _ if status.state:  # a poll that got no answer is no progress
                    self.say(address, f"deploying revision {saved.revision}", step=step)
            if phase is not Phase.SETTLING and clock.now() - rollout.started >= self.timeout:
                seen = "an older revision still runs" if phase is Phase.READY else status
                cause = Cause.CRASH if status.state else None  # else the connection was lost
                raise TimedOut.by(cause, "timeout", f"not Ready after {self.timeout:g}s ({seen})")

    def runs(self, saved: Live) -> bool:
        """Whether the pipeline is Ready with the revision and the content that we saved."""
        live = self.writer.reread(saved.address, saved)
        return live is not None and live.runs_latest and live.deployed == saved.spec

    def await_removal(self, pipeline: Live) -> None:
        deadline = self.writer.clock.now() + self.timeout
        for status in self.poller.follow(pipeline):
            if status is None:
                return
            if self.writer.clock.now() >= deadline:
                raise TimedOut.of("timeout", f"still being deleted after {self.timeout:g}s")
            self.say(pipeline.address, "deleting", step=Step.DELETING)
