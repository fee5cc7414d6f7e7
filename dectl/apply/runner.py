"""Scheduling a plan's changes: side by side, each after what it depends on."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dectl.apply.extra_leaders import ExtraLeaders
from dectl.apply.gate import Gate
from dectl.apply.image_trials import ImageTrials
from dectl.apply.lease import LeaseKeeper, LeaseLost
from dectl.apply.outcomes import Outcomes, after_restoring, blocked, failed
from dectl.apply.poller import Poller, Stopped
from dectl.apply.releasing import Releaser
from dectl.apply.reporting import Reporter
from dectl.apply.restoring import Restored
from dectl.apply.revisions import Revisions
from dectl.apply.steps import Steps
from dectl.apply.values import ApplyOptions
from dectl.apply.writer import Writer
from dectl.backend.clock import Clock
from dectl.backend.protocol import Backend, BackendError
from dectl.backend.serving import with_earlier_versions
from dectl.model.address import Address, Kind, listed
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import DectlError
from dectl.model.forms.kinds import KINDS
from dectl.model.results import Outcome, Progress, Result
from dectl.plan.change import Action, Change
from dectl.plan.guards.usage import used_by
from dectl.plan.plan import Plan
from dectl.plan.users import Users

_BUSY_WAIT = 0.05

Job = TypeVar("Job")


class Runner:
    """Runs one plan, once. Workers write; the calling thread schedules, polls and sleeps."""

    def __init__(
        self,
        plan: Plan,
        backend: Backend,
        clock: Clock,
        options: ApplyOptions,
        lease: LeaseKeeper | None,
        on_progress: Callable[[Progress], None],
        cancel: threading.Event,
        gate: Gate,
    ) -> None:
        self._plan, self._backend, self._clock = plan, backend, clock
        self._options, self._lease = options, lease
        self._poller = Poller(backend, clock)
        writer = Writer(backend, clock, self._permit, partial(self._permit, together=True))
        written: dict[Address, Live] = {}
        revisions = Revisions(plan, writer, written)
        reporter = Reporter(plan, revisions, on_progress, lambda: len(self._outcomes))
        self._say = reporter.say
        self._outcomes: Outcomes = Outcomes(plan, self._say)
        self._releaser = Releaser(plan, writer, self._poller, revisions, options, self._say)
        reporter.ready = self._releaser.deployer.ready
        self._steps = Steps(
            plan, writer, self._releaser, ImageTrials(plan, writer), self._say, written
        )
        self.ledger, self._verified = self._releaser.ledger, self._releaser.verified
        self._extra_leaders = ExtraLeaders(plan, self._verified)
        self._changes = {change.address: change for change in plan.changes}
        self._cancel, self._gate, self._stopping = cancel, gate, threading.Event()
        self._running: dict[Address, Future[Outcome]] = {}
        self._verifying: set[Address] = set()
        self._announced: set[int] = set()
        self._first_failure = (
            self._releaser.resume_undoing() if plan.restores_all_on_failure else None
        )
        """With `on_failure: rollback`, the pipeline that failed first."""
        self.interrupted = False

    def run(self) -> tuple[Outcome, ...]:
        changes = [c for c in self._plan.changes if c.address.kind is not Kind.SECRET]
        with ThreadPoolExecutor(len(changes) + self._options.parallelism) as pool:
            try:
                self._run_all(pool, [c for c in changes if not _users_kind(c)])
                self._undo(pool)
                self._outcomes.settle_secrets(self._steps.writer.has_sent)
                # What others may use is deleted last, once its users have been updated or deleted.
                for kind in reversed(Kind):
                    deletes = [c for c in changes if _users_kind(c) is kind]
                    self._run_all(pool, self._check_users_again(deletes, kind))
                secrets = (c for c in self._plan.changes if c.address.kind is Kind.SECRET)
                self._run_all(pool, [change for change in secrets if change.deletes])
                if self._plan.has_work:
                    self._close_record()
            except KeyboardInterrupt:
                self.interrupted = True
            finally:
                self._stopping.set()
                self._poller.stop()
        self._collect()
        self._outcomes.settle_secrets(self._steps.writer.has_sent)
        return self._outcomes.in_plan_order()

    def _close_record(self) -> None:
        """Close the record. If that fails, fail the pipelines that it still calls unverified."""
        done = self._outcomes.done()
        try:
            self.ledger.close(done, is_complete=len(done) == len(self._outcomes))
        except DectlError as failure:
            for address in filter(self.ledger.may_be_left_unverified, self._changes):
                self._outcomes.fail_afterwards(address, failure)

    def _run_all(self, pool: ThreadPoolExecutor, changes: list[Change]) -> None:
        waiting = [change for change in changes if change.address not in self._outcomes]
        self._drive(waiting, partial(self._start, pool))

    def _undo(self, pool: ThreadPoolExecutor) -> None:
        """Restore, side by side, the pipelines that a stopped release must not leave as they are.

        A pipeline that failed has been restored by its own worker already.
        """
        releaser, skipped = self._releaser, self._left_deleted()
        jobs: dict[Address, Callable[[], Restored | None]] = {
            **{c.address: partial(releaser.restorer.put_back, c) for c in skipped},
            **{
                live.address: partial(releaser.finish_restoring, live)
                for live in self._plan.half_restored
            },
        }
        if self._first_failure:
            jobs |= {address: partial(releaser.undo, address) for address in releaser.to_undo()}

        def start(address: Address) -> bool:
            if self._stopping.is_set() or len(self._running) >= self._options.parallelism:
                return False
            was = self._outcomes.reopen(address)
            self._submit(pool, address, lambda: after_restoring(address, was, jobs[address]()))
            return True

        self._drive(sorted(jobs), start)

    def _left_deleted(self) -> list[Change]:
        """Return the pipelines that `--replace` deleted, and that a failure left deleted."""
        return [
            self._changes[address]
            for address in self._steps.taken_down
            if address.kind is Kind.PIPELINE and (outcome := self._outcomes.get(address))
            if outcome.skipped_for
        ]

    def _drive(self, waiting: list[Job], start: Callable[[Job], bool]) -> None:
        """Offer each job to `start` until it is taken, and poll for the workers until all end."""
        while self._running or (waiting and not self._stopping.is_set()):
            self._poller.activity.clear()
            self._collect()
            if self._cancel.is_set() or ((self._running or waiting) and self._gate.must_stop()):
                raise KeyboardInterrupt
            self._verifying = {address for address in self._running if address in self._verified}
            if self._has_room():
                waiting = [job for job in waiting if not start(job)]
            if self._lease:
                self._lease.keep_alive()
            pause = self._poller.due_in()
            if self._poller.parked and pause <= 0:
                self._poller.poll()
            elif self._poller.parked < len(self._running):
                self._poller.activity.wait(_BUSY_WAIT)
            elif self._running:
                self._clock.sleep(max(pause, 0.001), self._cancel)

    def _start(self, pool: ThreadPoolExecutor, change: Change) -> bool:
        """Start or skip a change if its turn has come, and return whether it has."""
        if self._stopping.is_set() or not self._has_room():
            return False
        if not all(map(self._outcomes.has_ended, self._plan.waits_for[change.address])):
            return False
        if self._outcomes.skip_if_stopped(change):
            return True
        # A pipeline that is being replaced goes ahead, since it may have been deleted already.
        if self._first_failure and change.rolls and not change.deletes:
            return self._outcomes.skip_after(
                change.address, [self._first_failure], "the release stopped at"
            )
        if failed_on := self.ledger.where_image_failed(change):
            message = f"its new image has failed on {failed_on}"
            self._outcomes.finish(
                Outcome(change.address, Result.SKIPPED, message, skipped_for=failed_on)
            )
            return True
        if not self._gate.lets_start(self._stage_of(change)):
            return False
        if not self._extra_leaders.lets_start(change, self._outcomes):
            return False
        self._announce(self._plan.waves.number.get(change.address))
        self._submit(pool, change.address, partial(self._carry_out, change))
        return True

    def _stage_of(self, change: Change) -> Hashable:
        """Return the stage that the gate is asked about. The changes of one wave share a stage.

        A new stage also begins after each extra leader, and for each round of deletes.
        """
        _, *earlier = self._plan.waits_for[change.address]
        wave = self._plan.waves.number.get(change.address)
        return wave, *earlier, self._extra_leaders.count_ended(self._outcomes), _users_kind(change)

    def _submit(
        self, pool: ThreadPoolExecutor, address: Address, job: Callable[[], Outcome]
    ) -> None:
        future = self._running[address] = pool.submit(job)
        future.add_done_callback(lambda _: self._poller.activity.set())

    def _has_room(self) -> bool:
        """Whether another change may start. Pipelines that are being verified do not count."""
        return len(self._running) - len(self._verifying) < self._options.parallelism

    def _announce(self, wave: int | None) -> None:
        waves = self._plan.waves.members
        if wave is None or wave in self._announced or len(waves) == 1:
            return
        self._announced.add(wave)
        message = f"wave {wave} of {len(waves)}: {listed(waves[wave - 1])}"
        if later := sum(map(len, waves[wave:])):
            goal = "has passed" if self._plan.desired.rollout.is_checked else "is Ready"
            message += f"; {later} more will follow once this wave {goal}"
        self._say(None, message)

    def _carry_out(self, change: Change) -> Outcome:
        try:
            message = self._steps.carry_out(change)
        except DectlError as failure:
            if isinstance(failure, LeaseLost):
                self._stopping.set()
            verified = False if change.address in self._verified else None
            return replace(failed(change.address, failure), verified=verified)
        return Outcome(
            change.address, Result.DONE, message, verified=self._verified.get(change.address)
        )

    def _collect(self) -> None:
        for address, future in list(self._running.items()):
            if future.done():
                outcome = future.result()
                self._outcomes.finish(outcome)
                change = self._changes.get(address)
                is_failed_release = change and change.rolls and outcome.is_failure
                if is_failed_release and self._plan.restores_all_on_failure:
                    self._first_failure = self._first_failure or address
                del self._running[address]

    def _check_users_again(self, deletes: list[Change], kind: Kind) -> list[Change]:
        """Block the deletes whose objects have found a user since the plan was made."""
        deletes = [
            c
            for c in deletes
            if c.address not in self._outcomes and not self._outcomes.skip_if_stopped(c)
        ]
        if not deletes or self._stopping.is_set():
            return []
        try:
            now = self._backend.observe(lambda address, _: address.kind is kind)
            users = Users(replace(now, objects=with_earlier_versions(self._backend, now.objects)))
        except BackendError as failure:
            for change in deletes:
                self._outcomes.finish(failed(change.address, failure))
            return []
        for change in deletes:
            if block := used_by(change, users.of(change.address), self._plan.facts):
                self._outcomes.finish(blocked(change, block))
        return deletes

    def _permit(self, *, together: bool = False) -> None:
        """Raise unless the run may still write. With `together`, threads share the lease's read."""
        if self._lease and not self._stopping.is_set():
            (self._lease.confirm_together if together else self._lease.confirm)()
        if self._stopping.is_set() or self._cancel.is_set():
            raise Stopped.of("stopped", "the run stopped before its next write")


def _users_kind(change: Change) -> Kind | None:
    """For a delete, return the kind of object that may still use what is deleted."""
    rules = KINDS.get(change.address.kind)  # a secret has none
    return rules.used_by if rules and change.action is Action.DELETE else None
