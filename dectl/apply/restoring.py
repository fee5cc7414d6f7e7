"""Returning a pipeline to its last good revision. Every automatic rollback does it this way."""

from dataclasses import replace
from typing import NamedTuple

from dectl.apply.deployer import Deployer
from dectl.apply.reporting import Say
from dectl.apply.revisions import Revisions
from dectl.apply.writer import Writer
from dectl.backend.protocol import KeepsRevisions
from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked, with_ignored_from
from dectl.model.cluster.observed import Live, Pin
from dectl.model.diagnostics import DectlError
from dectl.model.forms.kinds.function import Image
from dectl.model.forms.pipeline import deployments, function_of, with_deployments
from dectl.model.forms.shapes import Spec
from dectl.model.record import Hold
from dectl.model.results import Step
from dectl.model.stamp import Stamp
from dectl.plan.attempts import UNKNOWN_VALUE
from dectl.plan.change import Action, Change, PendingImage, Write
from dectl.plan.plan import Plan


class LastGood(NamedTuple):
    revision: int | None
    spec: Spec


class Restored(NamedTuple):
    is_back: bool
    detail: str

    def __str__(self) -> str:
        return f"rolled back {self.detail}" if self.is_back else self.detail


class Restorer:
    def __init__(
        self,
        plan: Plan,
        writer: Writer,
        revisions: Revisions,
        deployer: Deployer,
        say: Say,
    ) -> None:
        self._plan, self._writer, self._revisions = plan, writer, revisions
        self._deployer, self._say = deployer, say
        self._changes = {change.address: change for change in plan.changes}
        self._former_names = {c.moved_to: c.address for c in plan.changes if c.moved_to}

    def can_restore(self, pipeline: Live) -> bool:
        change = self._changes.get(pipeline.address)
        predecessor_is_good = bool(change and change.attempt and change.attempt.predecessor_is_good)
        has_fallback = bool(pipeline.stamp and pipeline.stamp.fallback)
        return predecessor_is_good or has_fallback or pipeline.address in self._former_names

    def last_good(self, pipeline: Live) -> LastGood | None:
        """Return what a pipeline, or the one whose place it took, last ran well."""
        change, backend = self._changes.get(pipeline.address), self._writer.backend
        attempt = change and change.attempt
        number = pipeline.stamp.fallback if pipeline.stamp else None
        if attempt and attempt.predecessor_is_good and (before := attempt.predecessor):
            differs = before.guid != pipeline.guid or before.deployed_revision != pipeline.revision
            if differs and before.deployed:
                return LastGood(before.deployed_revision, before.deployed)
        if number and isinstance(backend, KeepsRevisions):
            return LastGood(number, backend.revision(pipeline, number))
        return None

    def restore(self, pipeline: Live, hold: Hold | None, why: str = "") -> Restored | None:
        """Undo a release on one pipeline, and stamp it with the hold on what is undone.

        Return None if its manifest is the last good one already.
        """
        try:
            if old := self._former_names.get(pipeline.address):
                return self._undo_move(pipeline, old, why)
            if not (good := self.last_good(pipeline)):
                return Restored(False, "not rolled back, as it has no earlier good revision")
            ignored = self._plan.desired.ignored_fields(pipeline.address)
            spec = with_ignored_from(pipeline.spec, self._restorable(good.spec, pipeline), ignored)
            if as_asked(Kind.PIPELINE, pipeline.spec, spec)["manifest"] == spec["manifest"]:
                return None
            assert pipeline.stamp
            stamp = replace(_stamp_of_restored(pipeline.stamp, good, hold), past=pipeline.past)
            self._say(
                pipeline.address, f"{why}restoring revision {good.revision}", step=Step.RESTORING
            )
            live = self._writer.reread(pipeline.address, pipeline)
            saved = self._writer.save(pipeline.address, Write(spec, stamp, ignored), live)
            self._deployer.roll_out(saved, step=Step.RESTORING)
        except DectlError as failure:
            return Restored(False, f"rolling back failed too: {failure}")
        return Restored(True, f"to the manifest of revision {good.revision}, which is Ready")

    def put_back(self, change: Change) -> Restored:
        """Create a pipeline again as it was, if `--replace` deleted it and then stopped."""
        live, write = change.live, change.write
        assert live
        assert write
        try:
            self._say(live.address, "creating it again as it was", step=Step.RESTORING)
            spec = self._with_valid_pins(live.deployed or live.spec)
            spec |= {"inputs": _inputs_now(spec, write.spec)}
            old = Write(spec, replace(live.stamp or write.stamp, fallback=None), write.ignored)
            self._deployer.roll_out(self._writer.save(live.address, old, None), step=Step.RESTORING)
        except DectlError as failure:
            return Restored(False, f"creating it again as it was failed too: {failure}")
        return Restored(True, "to the manifest that it had, which is Ready")

    def _undo_move(self, pipeline: Live, old: Address, why: str) -> Restored:
        """Undo a rename by deleting the new pipeline, provided that the old one still runs."""
        former = self._writer.backend.find(old)
        if former is None or former.is_deleting:
            return Restored(False, f"not rolled back, as {old} is gone")
        self._say(pipeline.address, f"{why}deleting it, as {old} still runs", step=Step.RESTORING)
        self._writer.delete(self._writer.reread(pipeline.address, pipeline) or pipeline)
        self._deployer.await_removal(pipeline)
        return Restored(True, f"to {old}, which still runs")

    def _restorable(self, good: Spec, pipeline: Live) -> Spec:
        """Return a pipeline with its last good manifest, and everything else as it is now."""
        manifest = self._with_valid_pins(good)["manifest"]
        return pipeline.spec | {"manifest": manifest, "inputs": _inputs_now(good, pipeline.spec)}

    def _with_valid_pins(self, pipeline: Spec) -> Spec:
        """Pin anew each deployment whose function has been replaced, and lost its revisions."""
        pinned = dict(deployments(pipeline))
        for name, deployment in pinned.items():
            function = function_of(deployment)
            change = self._changes.get(function)
            image = self._plan.observed.image(Pin(function, deployment.get("revision", 0)))
            if change and change.action is Action.REPLACE and image:
                pinned[name] = deployment | {"revision": PendingImage(function, Image.of(image))}
        return self._revisions.pinned(with_deployments(pipeline, pinned))


def _inputs_now(good: Spec, failed: Spec) -> dict[str, str]:
    """Return the fingerprints of a restored pipeline. Triggers and secrets are not restored."""
    inputs = dict(good["inputs"])
    for name in inputs:
        if name.startswith(f"{Kind.SECRET}/"):
            inputs[name] = UNKNOWN_VALUE
        elif name.startswith(f"{Kind.TRIGGER}/"):
            inputs[name] = failed["inputs"].get(name, UNKNOWN_VALUE)
    return inputs


def _stamp_of_restored(failed: Stamp, good: LastGood, hold: Hold | None) -> Stamp:
    return Stamp(
        failed.owner,
        commit=failed.previous,
        protected=failed.protected,
        fallback=good.revision if failed.fallback else None,
        attempt=str(hold) if hold else "",
    )
