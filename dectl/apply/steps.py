"""What it takes to carry out one change, from first read to last wait."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dectl.apply.image_trials import ImageTrials
from dectl.apply.releasing import Releaser
from dectl.apply.reporting import Say
from dectl.apply.writer import Writer
from dectl.backend.protocol import BackendError
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import DectlError
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.function import SKIP_IMAGE_VALIDATION
from dectl.model.forms.pipeline import place
from dectl.model.results import Step
from dectl.plan.change import Action, Change
from dectl.plan.changes.secret_copies import copies_to_delete
from dectl.plan.compare.edits import known_spec, spec_to_forget
from dectl.plan.plan import Plan, taken_down_for


@dataclass(frozen=True)
class Steps:
    plan: Plan
    writer: Writer
    releaser: Releaser
    image_trials: ImageTrials
    say: Say
    written: dict[Address, Live]
    """The functions, triggers and registries that were saved so far, as read back."""
    taken_down: set[Address] = field(default_factory=set)
    """The pipelines that were deleted because something that they use is replaced."""

    def carry_out(self, change: Change) -> str:
        """Return what was done, or raise `DectlError`."""
        if change.action is Action.FORGET:
            return self._forget(change)
        if change.address.kind is Kind.SECRET:
            return self._delete_secret(change.address)
        if change.write is None:
            return "deleted" if self._delete(change) else "already gone"
        stamp = replace(change.write.stamp, committed=self.plan.facts.commit_time)
        change = replace(change, write=replace(change.write, stamp=stamp))
        return self._replace(change) if change.action is Action.REPLACE else self._write(change)

    def _replace(self, change: Change) -> str:
        """Delete an object and create it again. If the cluster refuses that, put it back."""
        if change.address not in self.taken_down:
            self.image_trials.check(change)
        for going in (*taken_down_for(change, self.plan.changes), change):
            if self._delete(going):
                self.say(going.address, "deleted, to be created again", step=Step.DELETING)
                self.taken_down.add(going.address)
        try:
            return self._write(replace(change, live=None))
        except BackendError as refusal:
            if self.writer.backend.find(change.address):
                raise
            message = f"{refusal}; {self._put_back(change)}"
            raise DectlError.of(refusal.diagnostics[0].code, message) from None

    def _put_back(self, change: Change) -> str:
        if change.rolls:
            return str(self.releaser.restorer.put_back(change))
        live, desired = change.live, self.plan.desired
        assert live
        spec = known_spec(live, desired.ignored_fields(live.address))
        if spec is None or KINDS[live.address.kind].sources(spec):
            return "it cannot be created again as it was, since the cluster hid a part of it"
        is_function = live.address.kind is Kind.FUNCTION
        accepted_before = {SKIP_IMAGE_VALIDATION: True} if is_function else {}
        try:
            self.written[live.address] = self.writer.replace(
                live.address, spec, live.stamp, None, accepted_before
            )
        except BackendError as failure:
            return f"creating it again as it was failed too: {failure}"
        return "it was created again as it was"

    def _write(self, change: Change) -> str:
        if change.live and change.live.is_deleting:
            self.releaser.deployer.await_removal(change.live)
            change = replace(change, live=None)
        assert change.write
        live = self.writer.read_before_save(change.address, change.live)
        if change.address.kind is Kind.PIPELINE:
            return self.releaser.release(change, live)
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

    def _forget(self, change: Change) -> str:
        """Save an object without its stamps.

        No deploy follows: it could move an unpinned deployment, or ship someone's draft.
        """
        live = self.writer.reread(change.address, change.live)
        assert live
        spec = spec_to_forget(live, self.plan.desired)
        assert spec, "the plan blocks what it cannot save unchanged"
        self.writer.replace(live.address, spec, None, live)
        self.releaser.ledger.drop_pipeline(live.address)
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
            self.releaser.deployer.await_removal(live)
            self.releaser.ledger.drop_pipeline(live.address)
        return True

    def _delete_secret(self, secret: Address) -> str:
        """Delete the copies that the destroyed pipelines sent, unless one has found a user."""
        places = copies_to_delete(self.plan.facts, self.plan.changes)[secret]
        now = self.writer.backend.observe(lambda address, _: address.kind is Kind.PIPELINE)
        for live in now.objects.values():
            if secret in live.uses and place(live.spec) in places:
                raise DectlError.of("in-use", f"kept, because {live.address} names it")
        for where in sorted(places):
            self.writer.delete_secret(where, secret.name)
        return "deleted"

    def _require_ready(self, successor: Address | None) -> None:
        """Raise unless the new pipeline of a move is still Ready, before the old one is deleted."""
        if successor and successor.kind is Kind.PIPELINE:
            live = self.writer.backend.find(successor)
            if not (live and live.runs_latest):
                raise DectlError.of("rollout", f"kept, because {successor} is no longer Ready")
