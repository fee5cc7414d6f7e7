"""Keeping the mark that tells a later run which pipelines are not verified yet."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from dectl.apply.writer import Writer
from dectl.backend.protocol import BackendError, Conflict, LostAnswer, Mark, Verifies
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import DectlError
from dectl.model.forms.pipeline import place
from dectl.model.stamp import Owner

_TEARDOWN_SECONDS = 600
_TEARDOWN_POLL = 1.0

Entries = Mapping[str, float]


class Marks:
    """Until a pipeline is marked, `clear` makes no request, so any backend will do."""

    def __init__(self, writer: Writer, owner: Owner, known: Iterable[Live]) -> None:
        self._writer, self._owner = writer, owner
        self._lock = threading.Lock()
        self._at_first = {
            live.guid: live.unverified_since for live in known if self._is_marked(live)
        }
        self._marked = set(self._at_first)

    def add(self, pipeline: Live, since: float) -> None:
        since = round(since, 6)
        self._edit(pipeline, lambda entries: {**entries, pipeline.guid: since})
        self._marked.add(pipeline.guid)

    def clear(self, pipeline: Live) -> None:
        if pipeline.guid in self._marked:
            self._edit(pipeline, lambda old: {g: t for g, t in old.items() if g != pipeline.guid})
            self._marked.discard(pipeline.guid)

    def restore(self, pipeline: Live) -> None:
        """It is back at what it ran before this run, which is as verified as it was then."""
        if since := self._at_first.get(pipeline.guid):
            self.add(pipeline, since)
        else:
            self.clear(pipeline)

    def tidy(self, *, in_use: bool = False, abandon: bool = False) -> None:
        """Delete the mark once it names no pipeline of ours. If that fails, it does no harm.

        It is looked for only if seen before or `in_use`. With `abandon`, it goes regardless.
        """
        backend = self._writer.backend
        if not (isinstance(backend, Verifies) and (in_use or self._at_first)):
            return
        with suppress(DectlError):
            mark = backend.read_mark(self._owner)
            if mark and not mark.deleting and (abandon or not self._is_needed(mark)):
                self._writer.delete_mark(backend, mark)

    def _is_needed(self, mark: Mark) -> bool:
        """An entry outlives a pipeline that was deleted in the Web UI, or taken over."""
        if self._marked or not mark.since:
            return bool(self._marked)
        owner = self._owner
        ours = self._writer.backend.observe(lambda _, stamp: bool(stamp and stamp.is_of(owner)))
        return any(map(self._is_marked, ours.objects.values()))

    def _is_marked(self, live: Live) -> bool:
        return live.unverified_since is not None and live.is_owned_by(self._owner)

    def _edit(self, pipeline: Live, edit: Callable[[Entries], Entries]) -> None:
        backend, owner = self._writer.backend, self._owner
        assert isinstance(backend, Verifies)

        def is_stored() -> bool:
            entries = mark.since if (mark := backend.read_mark(owner)) else {}
            return edit(entries) == entries

        def send() -> bool:
            mark = self._read_settled(backend) or Mark(owner, place(pipeline.spec), {})
            if edit(mark.since) == mark.since:
                return True
            try:
                backend.write_mark(replace(mark, since=edit(mark.since)))
            except Conflict as raced:  # with an earlier attempt that arrived late
                raise LostAnswer(raced.diagnostics) from None
            if not is_stored():
                message = f"cannot note whether {pipeline.address} is verified"
                raise LostAnswer.of("mismatch", f"{message}: the cluster does not show the write")
            return True

        with self._lock:
            self._writer.attempt(send, is_stored)

    def _read_settled(self, backend: Verifies) -> Mark | None:
        """The last run's mark keeps its name until it is torn down."""
        clock = self._writer.clock
        deadline = clock.now() + _TEARDOWN_SECONDS
        while (mark := backend.read_mark(self._owner)) and mark.deleting:
            if clock.now() >= deadline:
                message = "the last run's mark of unverified pipelines is still being deleted"
                raise BackendError.of("timeout", message)
            clock.sleep(_TEARDOWN_POLL)
            self._writer.permit()
        return mark
