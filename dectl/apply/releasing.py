"""Taking one pipeline through a release: save, deploy, verify, or else hold and restore."""

from dataclasses import replace

from dectl.apply.deployer import Deployer
from dectl.apply.ledger import Ledger, is_release
from dectl.apply.poller import Poller
from dectl.apply.reporting import Say
from dectl.apply.restoring import Restored, Restorer
from dectl.apply.revisions import Revisions
from dectl.apply.rollout import RolloutFailed
from dectl.apply.values import ApplyOptions
from dectl.apply.verifier import Candidate, Verification
from dectl.apply.writer import Writer
from dectl.backend.protocol import Verifies
from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked
from dectl.model.cluster.judgement import CHANCE, Judgement, Verdict
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import DectlError
from dectl.model.forms.pipeline import place
from dectl.model.naming import resolve
from dectl.model.record import Cause, Hold
from dectl.model.results import Step
from dectl.plan.attempts import attempt_of
from dectl.plan.change import Action, Change
from dectl.plan.plan import Plan


class Releaser:
    def __init__(
        self,
        plan: Plan,
        writer: Writer,
        poller: Poller,
        revisions: Revisions,
        options: ApplyOptions,
        say: Say,
    ) -> None:
        self._plan, self._writer, self._poller, self._revisions = plan, writer, poller, revisions
        self._options, self._say = options, say
        self.deployer = Deployer(writer, poller, options.timeout, say)
        self.ledger = Ledger(plan, writer, revisions)
        self.restorer = Restorer(plan, writer, revisions, self.deployer, say)
        self.verified: dict[Address, bool] = {}
        """Every pipeline whose verification has begun, and whether it has passed."""
        self._rolling = sum(change.rolls for change in plan.changes)
        self._failure: Hold | None = None
        """The hold on the release's first failure. Restored pipelines are stamped with it."""
        blocked = {change.address for change in plan.changes if change.block}
        self._released = {
            address: live
            for address, live in plan.facts.owned.items()
            if live.unverified_since is not None and address in plan.selected - blocked
            if address in plan.desired.objects
        }
        """The pipelines that this release has reached, in this run or in one that was stopped."""

    def release(self, change: Change, live: Live | None) -> str:
        """Return what was done, or raise `DectlError`. `live` is the pipeline as just read."""
        assert change.write
        self.ledger.begin(change)
        saved = live
        if saved is None or not change.keeps_content:
            spec = self._revisions.pinned(change.write.spec)
            write = replace(
                change.write, spec=spec, stamp=self.ledger.with_hold_time(change.write.stamp)
            )
            saved = self._writer.save(change.address, write, live)
            self._say(change.address, f"saved revision {saved.revision}", step=Step.SAVING)
        self.ledger.saved(change, saved)
        if is_release(change):
            self._released[change.address] = saved
        try:
            deployed_at = None if change.action is Action.VERIFY else self._deploy(change, saved)
            return self._verify(change, saved, deployed_at)
        except RolloutFailed as failure:
            raise self._after_failure(change, saved, failure) from None

    def to_undo(self) -> list[Address]:
        """Return the pipelines that the release has reached, and that are not restored yet."""
        return sorted(self._released)

    def undo(self, address: Address) -> Restored | None:
        """Restore a pipeline because another one failed. It stays restored until that one is fixed.

        Return None if there is nothing to restore, as for a new pipeline.
        """
        pipeline, hold = self._released[address], self._failure
        if not self.restorer.can_restore(pipeline):
            return None
        if hold and pipeline.stamp:
            declared = self._plan.facts.declarations.specs[address]
            saved = as_asked(address.kind, pipeline.spec, declared)
            try:
                own = attempt_of(saved, self._revisions.image)
            except DectlError as failure:
                return Restored(False, f"rolling back failed: {failure}")
            hold = replace(hold, content=own.content, secrets=own.secrets)
        return self._restore(pipeline, hold)

    def finish_restoring(self, pipeline: Live) -> Restored:
        """Deploy the last good manifest that a killed run saved."""
        try:
            saved = self._writer.reread(pipeline.address, pipeline) or pipeline
            self.deployer.roll_out(saved, step=Step.RESTORING)
        except DectlError as failure:
            return Restored(False, f"rolling back failed: {failure}")
        return Restored(True, f"to revision {pipeline.revision}, which is Ready")

    def resume_undoing(self) -> Address | None:
        """Return the failed pipeline, if a killed run had begun to restore the others."""
        if not self._released:
            return None
        begun = min(live.unverified_since or 0 for live in self._released.values())
        for change in self._plan.changes:
            attempt = change.attempt if change.block else None
            for hold in self._plan.facts.holds_on(change.address):
                if attempt and attempt.is_held_by(hold) and hold.since + 1 >= begun:
                    self._failure = hold.content_only()
                    return change.address
        return None

    def _deploy(self, change: Change, saved: Live) -> float:
        """Send the secrets, deploy, wait for Ready, and return when the deploy was sent."""
        if self._plan.options.sends_secrets:
            # The new fingerprints are saved by now, so the next plan notices if the run dies here.
            for secret in sorted(need for need in change.needs if need.kind is Kind.SECRET):
                entries = self._plan.desired.secrets[secret.name].values.entries
                assert entries is not None
                self._writer.write_secret(place(saved.spec), secret.name, entries)
                self._say(change.address, f"sent {secret}", step=Step.SAVING)
        backend = self._writer.backend
        deployed_at = backend.cluster_time() if isinstance(backend, Verifies) else 0
        has_failed = change.action is Action.DEPLOY and self._plan.facts.failure_of(saved)
        self.deployer.roll_out(saved, has_failed=bool(has_failed))
        return deployed_at

    def _verify(self, change: Change, saved: Live, deployed_at: float | None) -> str:
        """Check a Ready pipeline's events, and return what to report; raise if it does not pass.

        `deployed_at` is None if this run did not deploy the pipeline.
        """
        if deployed_at is None and not saved.runs_latest:
            cause = Cause.CRASH if saved.status.state else None
            raise RolloutFailed.by(cause, "verify", f"it is not Ready ({saved.status})")
        started = self._writer.clock.now()
        judgement = self._judge(change, saved, deployed_at)
        is_verified = judgement is not None and judgement.verdict is Verdict.VERIFIED
        if judgement and judgement.has_failed:
            raise RolloutFailed.by(judgement.cause, "verify", f"in verification, {judgement}")
        has_waited = self._writer.clock.now() - started >= 1
        if (has_waited or deployed_at is None) and not self.deployer.runs(saved):
            raise RolloutFailed.by(None, "verify", "in verification, it did not stay Ready")
        if not is_verified and self.ledger.is_held_for_events(change):
            seen = judgement or "its events are not checked"
            raise DectlError.of("verify", f"its events failed before, and now it is {seen}")
        self.ledger.passed(change, is_verified=is_verified)
        if judgement is None:
            return f"Ready, revision {saved.revision}"
        self.verified[change.address] = is_verified
        return f"Ready, {judgement} (revision {saved.revision})"

    def _judge(self, change: Change, saved: Live, deployed_at: float | None) -> Judgement | None:
        """Judge a pipeline's events. Return None if the settings or the backend rule that out."""
        plan, backend, address = self._plan, self._writer.backend, change.address
        if not (plan.desired.rollout.is_checked and isinstance(backend, Verifies)):
            return None
        self.verified[address] = False
        self._poller.activity.set()
        candidate = self._candidate(change, saved, deployed_at)
        verification = Verification(
            candidate, backend, self._writer.clock, self._poller, self._options.timeout, self._say
        )
        if not (verify := plan.desired.rollout.verify):
            return verification.against_past()
        is_quiet = resolve(verify.quiet, [address], plan.desired.owner.prefix)
        is_in_doubt = is_release(change) or self.ledger.is_held_for_events(change)
        return verification.against_limit(
            verify,
            min_events=0 if is_quiet else verify.min_events,
            may_pass_at_once=deployed_at is None and not is_in_doubt,
        )

    def _candidate(self, change: Change, saved: Live, deployed_at: float | None) -> Candidate:
        attempt, waves = change.attempt, self._plan.waves
        assert attempt
        before = attempt.predecessor
        # Usually the new events are compared with those just before the deploy. That is no good if
        # what ran then is itself in doubt, so the period before that content is used.
        is_in_doubt = change.address in waves.witnessed_images or not attempt.predecessor_is_good
        past = saved.past
        if before and deployed_at and not is_in_doubt:
            past = before.past_for_next_release(deployed_at)
        ran_before = bool(before and attempt.is_repeat and before.runs_latest and is_in_doubt)
        # The more pipelines are judged, the likelier it is that one looks worse by chance alone.
        # So they share the allowed chance.
        number = waves.number.get(change.address)
        peers = len(waves.members[number - 1]) if number else self._rolling
        name = before.address.name if before else None
        return Candidate(saved, deployed_at, ran_before, name, past, CHANCE / peers)

    def _after_failure(self, change: Change, saved: Live, failure: RolloutFailed) -> DectlError:
        """Hold the attempt, restore the pipeline if that is asked for, and return the error."""
        notes, hold = [str(failure)], None
        if failure.cause and not self._plan.options.rollback:
            try:
                hold = self._hold(change, saved, failure.cause)
            except DectlError as unwritten:
                notes.append(f"its hold could not be written: {unwritten}")
        self._failure = self._failure or hold
        is_asked = self._plan.restores_all_on_failure or self._options.rollback_on_failure
        if is_asked and change.address in self._released:
            restored = self._restore(saved, hold, "failed; ")
            notes.append(str(restored) if restored else "its manifest is as it was")
        return type(failure).of(failure.diagnostics[0].code, "; ".join(notes))

    def _hold(self, change: Change, saved: Live, cause: Cause) -> Hold | None:
        """Hold the content and the images that were new to a failed pipeline.

        Return None if nothing was new, as after a rotated secret or a redeploy.
        """
        attempt = change.attempt
        assert attempt
        images = set(self._plan.waves.witnessed_images.get(change.address, ()))
        is_new = is_release(change)
        if is_new:
            good = self.restorer.last_good(saved)
            spec = good and as_asked(Kind.PIPELINE, good.spec, attempt.form)
            before = attempt_of(spec, self._revisions.image) if spec else None
            images |= attempt.images.keys() - (before.images.keys() if before else set())
            is_new = before is None or before.content != attempt.content
        return self.ledger.failed(change, cause, sorted(images)) if is_new or images else None

    def _restore(self, pipeline: Live, hold: Hold | None, why: str = "") -> Restored | None:
        del self._released[pipeline.address]
        restored = self.restorer.restore(pipeline, hold, why)
        if restored and restored.is_back:
            self.ledger.drop_pipeline(pipeline.address)
        return restored
