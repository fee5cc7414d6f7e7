"""Returning pipelines to the manifest that was Ready before a release."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from dectl.apply.marks import Marks
from dectl.apply.writer import Writer
from dectl.backend.protocol import KeepsRevisions
from dectl.model.address import Address
from dectl.model.cluster.health import health_of
from dectl.model.cluster.observed import Live, State
from dectl.model.diagnostics import DectlError
from dectl.model.files.rollout import OnFailure
from dectl.plan.change import Write
from dectl.plan.compare.edits import was_written
from dectl.plan.compare.fingerprints import with_blank_secrets
from dectl.plan.plan import Plan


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
        marks: Marks,
        roll_out: Callable[[Live], object],
        say: Callable[[Address, str], None],
    ) -> None:
        self._plan, self._writer, self._roll_out, self._say = plan, writer, roll_out, say
        self._marks = marks
        self.undoes_all = plan.desired.rollout.on_failure is OnFailure.ROLLBACK
        earlier = (plan.observed.objects[address] for address in plan.waves.rolled)
        self._moved: dict[Address, tuple[Live | None, Live]] = {
            live.address: (None, live)
            for live in earlier
            if live.address in plan.selected and _fallback(live)
        }
        """Each as this run found it, unless an earlier run moved it, and as it is saved."""

    def with_way_back(self, write: Write, before: Live | None) -> Write:
        """A run that follows a killed one finds in the stamp what this one had in memory."""
        if not (self.undoes_all and before):
            return write
        fallback = before.deployed_revision if self._was_ready(before) else _fallback(before)
        return replace(write, stamp=replace(write.stamp, fallback=fallback))

    def note(self, before: Live | None, saved: Live) -> None:
        self._moved[saved.address] = before, saved

    def moved(self) -> list[Address]:
        """Those that hold other content than before the release, and are not restored yet."""

        def has_moved(before: Live | None, saved: Live) -> bool:
            if before and self._returns_to(before, saved):
                return before.deployed != saved.spec
            return bool(_fallback(saved))

        return sorted(address for address, states in self._moved.items() if has_moved(*states))

    def restore(self, address: Address, why: str = "") -> Restored:
        """Return whether the pipeline is back and Ready, and what to say of it."""
        before, saved = self._moved.pop(address)
        try:
            if not (way_back := self._way_back(before, saved)):
                return Restored(
                    False, "not rolled back, as no revision was Ready when this run began"
                )
            revision, write = way_back
            self._say(address, f"{why}restoring revision {revision}")
            self._roll_out(self._writer.save(address, write, self._writer.reread(address, saved)))
            if revision == _fallback(saved):
                self._marks.clear(saved)
            else:
                self._marks.restore(saved)
        except DectlError as failure:
            return Restored(False, f"rolling back failed too: {failure}")
        return Restored(True, f"to the manifest of revision {revision}, which is Ready")

    def _way_back(self, before: Live | None, saved: Live) -> tuple[int | None, Write] | None:
        assert saved.stamp
        backend, ignored = self._writer.backend, self._plan.desired.ignored_fields(saved.address)
        if before and before.deployed and self._returns_to(before, saved):
            revision, spec, old = before.deployed_revision, before.deployed, before.stamp
            # The old commit describes the restored manifest only if that is what dectl wrote then.
            commit = old.commit if old and was_written(spec, old, ignored) else None
            stamp = replace(saved.stamp, commit=commit, previous=old.previous if old else None)
        elif (revision := _fallback(saved)) and isinstance(backend, KeepsRevisions):
            spec = backend.revision(saved, revision)
            stamp = replace(saved.stamp, commit=saved.stamp.previous, previous=None)
        else:
            return None
        return revision, Write(with_blank_secrets(spec), stamp, ignored)

    def _returns_to(self, before: Live, saved: Live) -> bool:
        """Other content that was Ready but never verified will do, if nothing better is known."""
        is_best = before.runs_latest and before.deployed != saved.spec and not _fallback(saved)
        return is_best or self._was_ready(before)

    def _was_ready(self, live: Live) -> bool:
        """Whether what is deployed is fit to return to: not so in the midst of a release."""
        if not (live.deployed and live.status.state == State.READY):
            return False
        if live.runs_latest:
            return health_of(live).is_well
        ignored = self._plan.desired.ignored_fields(live.address)
        return not (live.stamp and _fallback(live) and was_written(live.spec, live.stamp, ignored))


def _fallback(live: Live) -> int | None:
    return live.stamp.fallback if live.stamp else None
