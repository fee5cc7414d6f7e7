"""Recovering what dectl last wrote to an object, and with it the fields edited since."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked, canonical, possible_requests, with_ignored_from
from dectl.model.cluster.observed import Live, Observed, Pin, State
from dectl.model.files.desired import Desired
from dectl.model.forms.pipeline import deployments, function_of, pins_of, with_pins
from dectl.model.forms.shapes import Spec, value_at
from dectl.model.results import FieldChange
from dectl.model.stamp import Commit, Stamp
from dectl.plan.compare.diff import differing_paths, shown_at
from dectl.plan.compare.edits import likely_request, stamped_rules, was_written
from dectl.plan.compare.fingerprints import function_fingerprint
from dectl.plan.facts import Facts

CommitReader = Callable[[str], Desired | None]
"""From a commit's sha to what that commit declared, or None if it cannot be read."""


class Reach(StrEnum):
    """Whether an edit to a pipeline is only saved, or also deployed."""

    SAVED = "saved"
    DEPLOYED = "deployed"
    BOTH = "deployed-and-saved-over"
    UNKNOWN = "unknown"


@dataclass(frozen=True, kw_only=True)
class EditedField(FieldChange):
    """One edited field: what dectl wrote, what is saved now, what Git says and what runs."""

    wanted: Any
    deployed: Any
    reach: Reach | None


@dataclass(frozen=True)
class Edits:
    """The edits to one owned object. `wanted` is empty if no file declares it."""

    live: Live
    stamp: Stamp
    wanted: Spec
    desired: Desired
    observed: Observed
    read_commit: CommitReader

    def fields(self) -> tuple[EditedField, ...] | None:
        """Return the edits that Git does not hold; None if what dectl wrote is not known."""
        written = self.written()
        if written is None:
            return None
        kind, live = self.live.address.kind, self.live
        is_pipeline = kind is Kind.PIPELINE
        saved = as_asked(kind, live.spec, written)
        running = live.deployed and self._with_saved_ignored(as_asked(kind, live.deployed, written))
        in_saved = self._edited_paths(written, saved, live.spec)
        in_running = self._running_edits(written, saved, running) if running else []
        return tuple(
            EditedField(
                path,
                shown_at(kind, written, path),
                shown_at(kind, saved, path),
                wanted=shown_at(kind, self.wanted, path) if self.wanted else None,
                deployed=shown_at(kind, running, path) if running else None,
                reach=_reach(path in in_running, running, saved, path) if is_pipeline else None,
            )
            for path in dict.fromkeys(in_saved + in_running)
        )

    def _running_edits(self, written: Spec, saved: Spec, running: Spec) -> list[tuple[str, ...]]:
        return [
            path
            for path in self._edited_paths(written, running, running)
            if value_at(running, path) == value_at(saved, path)
            or self._is_outside_edit(running, path)
        ]

    def _edited_paths(self, written: Spec, seen: Spec, whole: Spec) -> list[tuple[str, ...]]:
        as_git_sees_it = as_asked(self.live.address.kind, whole, self.wanted)
        return [
            path
            for path in differing_paths(written, seen)
            if path[0] != "inputs"
            and (not self.wanted or value_at(as_git_sees_it, path) != value_at(self.wanted, path))
        ]

    def _is_outside_edit(self, running: Spec, path: tuple[str, ...]) -> bool:
        """Whether a value that runs, but is not saved, surely came from someone other than dectl.

        It may also be dectl's own, from the commit before an apply that was stopped.
        """
        commit, previous = self.stamp.commit, self.stamp.previous
        if not commit or commit.dirty or self.stamp.held or self.live.status.state != State.READY:
            return False
        if previous is None:
            return True
        earlier = self._exactly_at(previous)
        if earlier is None:
            return False
        pinned = with_pins(earlier, pins_of(running))
        return bool(value_at(pinned, path) != value_at(running, path))

    def written(self) -> Spec | None:
        """Return what dectl last wrote to the object, or None if that cannot be rebuilt."""
        spec = (
            self._as_committed()
            if self._rules is None
            else self._with_stamped_digest(self._candidates())
        )
        return spec and self._with_saved_ignored(spec)

    def declared(self) -> Spec | None:
        """Return what the object's file said when dectl last wrote it, if that can be known."""
        proven = (
            form for form in self._file_forms() if self._with_stamped_digest(self._as_sent(form))
        )
        return next(proven, None) or self._exactly_at(self.stamp.commit)

    @cached_property
    def _rules(self) -> Sequence[str] | None:
        """The `ignore` rules that the stamp's digest was made with, or None if they are unknown."""
        return stamped_rules(self.stamp, self.desired.ignored_fields(self.live.address))

    def _with_stamped_digest(self, candidates: Iterable[Spec]) -> Spec | None:
        """Return the first candidate whose digest matches the stamp's."""
        rules = self._rules or ()
        forms = (with_ignored_from(self.live.spec, candidate, rules) for candidate in candidates)
        return next((form for form in forms if was_written(form, self.stamp, rules)), None)

    def _as_committed(self) -> Spec | None:
        """Rebuild what was written from a clean commit, and pins that fit their fingerprints."""
        declared, saved = self._exactly_at(self.stamp.commit), self.live.spec
        if declared is None or self.live.address.kind is not Kind.PIPELINE:
            return declared
        pins = {
            name: pin
            for name, pin in pins_of(saved).items()
            if self._has_fingerprinted_images(function_of(deployments(saved)[name]))
        }
        return with_pins(declared, pins) | {"inputs": saved["inputs"]}

    def _has_fingerprinted_images(self, function: Address) -> bool:
        saved = self.live.spec
        now = function_fingerprint(function, saved, lambda n: self.observed.image(Pin(function, n)))
        return bool(saved["inputs"].get(str(function)) == now)

    def _candidates(self) -> Iterator[Spec]:
        """Yield the forms that dectl may have written: from the cluster, then from the files."""
        asked = self.wanted or likely_request(self.live)
        for version in self.live.versions:
            yield from possible_requests(self.live.address.kind, version, asked)
        for form in self._file_forms():
            yield from self._as_sent(form)

    def _file_forms(self) -> Iterator[Spec]:
        """Yield the object as today's file has it, and then as the stamped commit had it."""
        if declared := self.desired.objects.get(self.live.address):
            yield canonical(declared.address.kind, declared.document)
        if self.stamp.commit and (old := self._declared_at(self.stamp.commit)):
            yield old

    def _as_sent(self, declared: Spec) -> Iterator[Spec]:
        """Yield the forms in which a file may have been sent, with pins and fingerprints."""
        if self.live.address.kind is not Kind.PIPELINE:
            yield declared
            return
        known = [*self.live.versions, *([self.wanted] if self.wanted else [])]
        fingerprints = {tuple(spec["inputs"].items()) for spec in known}
        for pins in self._likely_pins(declared, known):
            for inputs in fingerprints:
                yield with_pins(declared, pins) | {"inputs": dict(inputs)}

    def _likely_pins(self, declared: Spec, known: list[Spec]) -> Iterator[dict[str, int]]:
        """Yield the pins of each known version, then the saved pins with one of them changed."""
        yield from map(pins_of, known)
        saved = pins_of(self.live.spec)
        for name, deployment in deployments(declared).items():
            yield {other: pin for other, pin in saved.items() if other != name}
            function = self.observed.objects.get(function_of(deployment))
            for revision in range(function.revision if function else 0, 0, -1):
                yield saved | {name: revision}

    def _exactly_at(self, commit: Commit | None) -> Spec | None:
        """Return the object as a commit declared it, unless the apply had uncommitted changes."""
        return self._declared_at(commit) if commit and not commit.dirty else None

    def _declared_at(self, commit: Commit) -> Spec | None:
        desired, address = self.read_commit(commit.sha), self.live.address
        declared = desired.objects.get(address) if desired else None
        return canonical(address.kind, declared.document) if declared else None

    def _with_saved_ignored(self, spec: Spec) -> Spec:
        """Return `spec` with its ignored fields as they are saved on the cluster."""
        ignored = self.desired.ignored_fields(self.live.address)
        return with_ignored_from(self.live.spec, spec, ignored)


def is_edit_in_git(live: Live, wanted: Spec, facts: Facts) -> bool:
    """Whether Git holds every edit that was made to an object on the cluster.

    The answer is no until the commits that its stamp names have been read.
    """
    if live.stamp is None or not commits_to_read(live) <= facts.declared_at.keys():
        return False
    edits = Edits(live, live.stamp, wanted, facts.desired, facts.observed, facts.declared_at.get)
    return edits.fields() == ()


def commits_to_read(live: Live) -> set[str]:
    """Return the commits that may show what dectl wrote: to what is saved, and to what runs."""
    if live.stamp is None:
        return set()
    runs_older = live.deployed not in (None, live.spec)
    commits = (live.stamp.commit, live.stamp.previous if runs_older else None)
    return {commit.sha for commit in commits if commit}


def _reach(runs: bool, running: Spec | None, saved: Spec, path: tuple[str, ...]) -> Reach:
    if not runs:
        return Reach.SAVED
    return Reach.DEPLOYED if value_at(running, path) == value_at(saved, path) else Reach.BOTH
