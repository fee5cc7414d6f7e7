"""Where a revision came from.

The stamp is on the object, not on its revisions, and an edit in the UI carries it along. So the
stamp proves only the revision whose content has its digest. Others are compared with the commits.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import dropwhile, takewhile
from typing import NamedTuple

from dectl.git import LogEntry
from dectl.model.address import Kind
from dectl.model.canonical import as_asked, canonical, digest, possible_requests, with_ignored_from
from dectl.model.cluster.observed import Live, Pin, Revision
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds.function import IMAGE_FIELDS
from dectl.model.forms.pipeline import deployments, function_of, pins_of, with_pins
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import Commit
from dectl.plan.compare.edits import stamped_rules, was_written
from dectl.plan.compare.written import CommitReader


class Made(StrEnum):
    BY_DECTL = "dectl"
    """The stamp proves it."""
    LIKE_COMMIT = "matches-commit"
    """A commit declares this content; who saved it is not recorded."""
    OUTSIDE = "outside"
    UNKNOWN = "unknown"


class Origin(NamedTuple):
    made: Made
    commit: Commit | None = None


@dataclass(frozen=True)
class Origins:
    live: Live
    revisions: Sequence[Revision]
    """Newest first, as are the commits."""
    commits: Sequence[LogEntry]
    past: CommitReader
    images: Mapping[Pin, Spec]
    ignored: Sequence[str]

    def of(self, index: int) -> Origin:
        stamp, stamped = self.live.stamp, self._stamped
        if self._is_edit(index):
            return Origin(Made.OUTSIDE)
        if stamped[:1] == [index] and not self._was_stamped_later(self.revisions[index]):
            if len(stamped) == 1:
                return Origin(Made.BY_DECTL, self._commit)
            # Saved twice, the same content does not tell which of the saves was dectl's.
            # After a failed release, it is the last good image under the release's commit.
            if not self._has_other_image_than_commit(self.revisions[index]):
                return Origin(Made.LIKE_COMMIT, self._commit)
        if sha := self._introducing_commit(self.revisions[index]):
            return Origin(Made.LIKE_COMMIT, Commit(sha))
        return Origin(Made.OUTSIDE if index == 0 and not stamp else Made.UNKNOWN)

    @property
    def _commit(self) -> Commit | None:
        return self.live.stamp.commit if self.live.stamp else None

    @cached_property
    def _rules(self) -> Sequence[str] | None:
        """The `ignore` rules that the stamp's digest was made with, or None if they are unknown."""
        return stamped_rules(self.live.stamp, self.ignored) if self.live.stamp else None

    @cached_property
    def _stamped(self) -> list[int]:
        """The revisions that hold what dectl last wrote."""
        stamp, rules, kind = self.live.stamp, self._rules, self.live.address.kind
        if stamp is None or rules is None:
            return []
        unpublished = [{"publish": True}] if kind is Kind.FUNCTION else []
        return [
            index
            for index, revision in enumerate(self.revisions)
            if not self._changes_only_ignored(index)
            and any(
                was_written(request | change, stamp, rules)
                for request in possible_requests(kind, revision.spec, self._asked(revision))
                for change in ({}, *unpublished)
            )
        ]

    def _asked(self, revision: Revision) -> Spec:
        desired = self.past(self._commit.sha) if self._commit else None
        declared = desired.objects.get(self.live.address) if desired else None
        return canonical(self.live.address.kind, declared.document) if declared else revision.spec

    def _is_edit(self, index: int) -> bool:
        if self._changes_only_ignored(index):
            return True
        if self._stamped:
            return index < self._stamped[0]
        if index or self._rules is None:
            return False
        if self.live.address.kind is not Kind.FUNCTION:
            return True
        # An edit to a function's description adds no revision, so only the image can tell.
        return self._has_other_image_than_commit(self.revisions[0])

    def _has_other_image_than_commit(self, revision: Revision) -> bool:
        """Whether the stamped commit is known to declare another image than this revision has."""
        is_exact = self._commit is not None and not self._commit.dirty
        return is_exact and not _same_image(self._asked(revision), revision.spec)

    def _was_stamped_later(self, revision: Revision) -> bool:
        """Whether a function was stamped after this revision, by an apply that kept its image."""
        if self.live.address.kind is not Kind.FUNCTION or not (self._commit and revision.created):
            return False
        dates = (commit.date for commit in self.commits if commit.sha.startswith(self._commit.sha))
        return any(date > revision.created for date in dates)

    def _changes_only_ignored(self, index: int) -> bool:
        """Whether a revision changed only ignored fields, which dectl itself never does."""
        specs = [revision.spec for revision in self.revisions[index : index + 2]]
        digests = {digest(spec, self.ignored) for spec in specs}
        return specs[0] != specs[-1] and len(digests) == 1

    def _introducing_commit(self, revision: Revision) -> str | None:
        """The commit that first declared this content. One made later may be an import."""

        def declares(commit: LogEntry) -> bool:
            desired = self.past(commit.sha)
            return desired is not None and self._declares(desired, revision.spec)

        earlier = (c for c in self.commits if revision.created and c.date <= revision.created)
        run = list(takewhile(declares, dropwhile(lambda commit: not declares(commit), earlier)))
        return run[-1].sha if run else None

    def _declares(self, desired: Desired, spec: Spec) -> bool:
        address = self.live.address
        if address not in desired.objects:
            return False
        declared = canonical(address.kind, desired.objects[address].document)
        if address.kind is not Kind.PIPELINE:
            return address.kind is Kind.FUNCTION and _same_image(declared, spec)
        sent = with_pins(declared, pins_of(spec))
        sent = with_ignored_from(spec, sent, desired.ignored_fields(address))
        is_same = sent["manifest"] == as_asked(address.kind, spec, sent)["manifest"]
        return is_same and all(self._pins_agree(desired, declared, spec))

    def _pins_agree(self, desired: Desired, declared: Spec, spec: Spec) -> Iterator[bool]:
        """For each pinned deployment, whether its revision has the image that the commit names."""
        for name, pin in pins_of(spec).items():
            deployment = deployments(declared).get(name, {})
            function = function_of(deployment)
            image, own = self.images.get(Pin(function, pin), {}), desired.objects.get(function)
            if "image_tag" in deployment:
                yield deployment["image_tag"] == image.get("image_tag")
            elif own and "revision" not in deployment:
                yield _same_image(canonical(Kind.FUNCTION, own.document), image)


def _same_image(one: Spec, other: Spec) -> bool:
    return all(one.get(name) == other.get(name) for name in IMAGE_FIELDS)
