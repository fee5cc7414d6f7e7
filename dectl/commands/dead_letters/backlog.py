"""Streams the dead letters of some pipelines, and tells which of them still wait."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from dectl.backend.broker import Broker, Offsets, Stored
from dectl.commands.dead_letters.attribution import Attribution, Routes
from dectl.model.dead_letter import DeadLetterRecord
from dectl.model.diagnostics import Diagnostic, warning
from dectl.report.lines import counted
from dectl.workspace.host import Host

_RECORDS_BETWEEN_REPORTS = 1000
_SECONDS_BETWEEN_REPORTS = 2


def group_name(pipeline: str) -> str:
    """The consumer group whose offsets say which of a pipeline's letters were dealt with."""
    return f"dectl-dead-letters-{pipeline}"


class Letter(NamedTuple):
    stored: Stored
    record: DeadLetterRecord
    attribution: Attribution
    pipeline: str
    """The chosen pipeline that the letter is listed for: the first for which it waits, if any."""
    is_waiting: bool

    @property
    def obstacle(self) -> str | None:
        """Why the event must not be sent again."""
        return self.record.problem or self.attribution.obstacle

    @property
    def other_pipelines(self) -> tuple[str, ...]:
        """The other pipelines, of any owner, that it could belong to."""
        return tuple(name for name in self.attribution.pipelines if name != self.pipeline)


class Backlog:
    """The dead letters of some pipelines, up to where the topic ended when this was made.

    A pipeline's marks are one offset for each partition. Its letters before the mark were dealt
    with, and the others wait. The counts are complete once `letters` has ended.
    """

    def __init__(
        self,
        broker: Broker,
        routes: Routes,
        pipelines: Collection[str],
        former_names: Mapping[str, Sequence[str]],
    ) -> None:
        self._broker, self._routes, self._pipelines = broker, routes, frozenset(pipelines)
        groups = {
            name: [group_name(alias) for alias in (name, *former_names.get(name, ()))]
            for name in pipelines
        }
        # The marks are read first, so that a redrive elsewhere cannot put one beyond the ends.
        stored = broker.marks(list(chain(*groups.values()))) if groups else {}
        self._held = broker.ranges()
        self.ends: Offsets = {partition: held.stop for partition, held in self._held.items()}
        self.marks = {
            name: self._furthest([stored.get(group, {}) for group in groups[name]])
            for name in pipelines
        }
        """For each pipeline, where its waiting letters begin in every partition."""
        self._lowest_marks = {
            partition: min((marks[partition] for marks in self.marks.values()), default=end)
            for partition, end in self.ends.items()
        }
        self._is_near = lru_cache(maxsize=2048)(lambda route: routes.is_near(route, pipelines))
        self.unreadable = Counter[str]()
        """Unusable records of no known pipeline, by problem. `letters` leaves them out."""
        self.unclaimed = 0
        """Letters from a chosen pipeline's namespace or source that match no pipeline."""
        self.removed = 0
        """Records, of any pipeline, that retention removed before they were dealt with."""

    def letters(
        self, *, with_dealt_with: bool = False, report: Callable[[int, int], None] | None = None
    ) -> Iterator[Letter]:
        """Yield the letters, in order within each partition. `report` gets the read's progress."""
        self.unreadable, self.unclaimed = Counter(), 0
        for stored in self._records(with_dealt_with, report):
            record = DeadLetterRecord(stored.headers, stored.value)
            attribution = self._routes.attribute(record)
            dealt_with_by = None
            for pipeline in attribution.pipelines:
                if pipeline not in self._pipelines:
                    continue
                if stored.offset >= self.marks[pipeline][stored.partition]:
                    yield Letter(stored, record, attribution, pipeline, True)
                    break
                dealt_with_by = dealt_with_by or pipeline
            else:
                if dealt_with_by and with_dealt_with:
                    yield Letter(stored, record, attribution, dealt_with_by, False)
                elif not attribution.pipelines:
                    self._count_stray(record)

    def _count_stray(self, record: DeadLetterRecord) -> None:
        if record.route.namespace and not self._is_near(record.route):
            return  # another team's, whose pipelines this login may not see
        if record.problem:
            self.unreadable[record.problem] += 1
        elif self._is_near(record.route):
            self.unclaimed += 1

    def _furthest(self, by_group: Sequence[Offsets]) -> Offsets:
        """Take each partition's highest mark. One beyond the end is from a deleted topic."""
        furthest = {}
        for partition, end in self.ends.items():
            marks = (offsets.get(partition, 0) for offsets in by_group)
            furthest[partition] = max((mark for mark in marks if mark <= end), default=0)
        return furthest

    def _records(
        self, from_oldest: bool, report: Callable[[int, int], None] | None
    ) -> Iterator[Stored]:
        lowest = self._lowest_marks
        wanted = {
            partition: held if from_oldest else range(max(held.start, lowest[partition]), held.stop)
            for partition, held in self._held.items()
        }
        total, past_the_marks = sum(map(len, wanted.values())), 0
        self.removed = sum(max(held.start - lowest[p], 0) for p, held in self._held.items())
        records = self._broker.read({p: offsets for p, offsets in wanted.items() if offsets})
        for count, stored in enumerate(records, 1):
            past_the_marks += stored.offset >= lowest[stored.partition]
            if report and count % _RECORDS_BETWEEN_REPORTS == 0:
                report(count, total)
            yield stored
        self.removed = sum(end - lowest[p] for p, end in self.ends.items()) - past_the_marks


def progress_reporter(host: Host) -> Callable[[int, int], None]:
    """Return a function that says how far a read has come, once the read proves to be long."""
    told_at = host.clock.now()

    def report(count: int, total: int) -> None:
        nonlocal told_at
        if host.clock.now() - told_at >= _SECONDS_BETWEEN_REPORTS:
            told_at = host.clock.now()
            host.tell(f"Read {count:,} of {total:,} records")

    return report


def backlog_warnings(
    unreadable: Counter[str], unclaimed: int, removed: int
) -> Iterator[Diagnostic]:
    """Warn of the records that a reading of the topic could not use, or did not find."""
    for problem, count in unreadable.items():
        yield warning("unreadable-record", f"{counted(count, 'record')} cannot be used: {problem}")
    if unclaimed:
        yield warning(
            "unclaimed-letters",
            f"no existing pipeline matches {counted(unclaimed, 'dead letter')} "
            "with the namespace or the source of a listed pipeline",
            hint="Their pipeline was deleted or rebuilt, or this login may not see it.",
        )
    if removed:
        yield warning(
            "removed-by-retention",
            f"retention removed {counted(removed, 'record')} that nobody had dealt with "
            "for these pipelines",
            hint="The whole tenant shares the topic, so dectl cannot tell whose they were.",
        )
