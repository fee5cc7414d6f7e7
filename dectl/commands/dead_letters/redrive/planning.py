"""Reading the cluster and the broker for a redrive's plan."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Protocol, runtime_checkable

from dectl.backend.broker import Broker, Offsets
from dectl.backend.events import EventReader
from dectl.backend.protocol import FollowsEvents, KnowsTopics, KnowsUsers
from dectl.commands.dead_letters.attribution import Routes
from dectl.commands.dead_letters.backlog import Backlog, backlog_warnings, progress_reporter
from dectl.commands.dead_letters.pipelines import choose_to_redrive, former_names, observe_links
from dectl.commands.dead_letters.redrive.events import FailedEvent, Receiver, collect, still_failing
from dectl.commands.dead_letters.redrive.following import Traces
from dectl.commands.dead_letters.redrive.options import RedriveGuard, RedriveOptions
from dectl.commands.dead_letters.redrive.plan import (
    OtherReceiver,
    RedrivePlan,
    count_other_receivers,
    other_receivers,
    select,
)
from dectl.model.address import Address
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import DectlError
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace

_EVENTS_LOOKED_UP_TOGETHER = 20
_NEWEST_EVENTS = 200


@runtime_checkable
class Cluster(FollowsEvents, KnowsTopics, Protocol):
    """What a redrive needs of a backend."""


class RedrivePlanner:
    """Plans a redrive from one reading of the cluster. Long reads call `keep_alive`."""

    def __init__(
        self, workspace: Workspace, broker: Broker, keep_alive: Callable[[], None] = lambda: None
    ) -> None:
        backend = workspace.backend
        if not isinstance(backend, Cluster):
            raise DectlError.of("unsupported", "this backend cannot follow an event that is sent")
        self._workspace, self._broker, self._keep_alive = workspace, broker, keep_alive
        self._tell_progress = progress_reporter(workspace.host)
        self._observed = observe_links(workspace)
        self._former_names = former_names(workspace, self._observed)
        self.cluster: Cluster = backend
        self.routes = Routes(self._observed)

    def plan(self, typed: str, options: RedriveOptions, ends: Offsets | None = None) -> RedrivePlan:
        """Plan a redrive of the pipeline `typed`. With `ends`, leave out any later letters."""
        owner = self._workspace.environment.owner
        pipeline = choose_to_redrive(self._observed, owner, typed)
        name = pipeline.address.name
        backlog = Backlog(self._broker, self.routes, [name], self._former_names)
        waiting = collect(backlog.letters(report=self._report), self.cluster.topics(), self.routes)
        selection = select(waiting, ends or backlog.ends, options.limit)
        events = () if options.discard else selection.events

        failing = self._still_failing(name, events)
        may_repeat = [
            event
            for event in events
            if other_receivers(event, name) - failing.get(event.key, set())
        ]
        handled = self._handled_since(pipeline, may_repeat, options)
        to_send = [event for event in events if event not in handled]
        reach = count_other_receivers(to_send, name, failing)
        if to_send and self._has_unseen_neighbours(waiting.sources):
            reach.append(OtherReceiver(None, len(to_send), len(to_send)))
        owned = self._observed.pipelines_of(owner)
        return RedrivePlan(
            pipeline=pipeline,
            options=options,
            marks=backlog.marks[name],
            selection=selection,
            handled=frozenset(handled),
            reach=reach,
            inherited=self._count_inherited(pipeline, to_send),
            has_changed=not to_send or self._has_changed(pipeline, _known_faulty_at(to_send)),
            has_losses=backlog.removed > 0,
            diagnostics=[*backlog_warnings(backlog.unreadable, backlog.unclaimed, backlog.removed)],
            owned={address.name for address in owned},
            shared_options=shared_options(self._workspace),
        )

    def _report(self, count: int, total: int) -> None:
        self._keep_alive()
        self._tell_progress(count, total)

    def _still_failing(
        self, pipeline: str, events: Collection[FailedEvent]
    ) -> Mapping[bytes, set[Receiver]]:
        """Find the other receivers that failed on the events too. This reads the whole topic."""
        names = {other.pipeline for event in events for other in other_receivers(event, pipeline)}
        if not names:
            return {}
        backlog = Backlog(self._broker, self.routes, names | {pipeline}, self._former_names)
        letters = backlog.letters(with_dealt_with=True, report=self._report)
        return still_failing(letters, {event.key for event in events}, pipeline)

    def _handled_since(
        self, pipeline: Live, events: Sequence[FailedEvent], options: RedriveOptions
    ) -> set[FailedEvent]:
        """Find the events that the pipeline has handled since they failed.

        The search stops at an event that must be sent, because `repeats` then blocks the run.
        """
        traces, handled = Traces(self.cluster, pipeline), set[FailedEvent]()
        if RedriveGuard.REPEATS in options.allow:
            return handled
        for start in range(0, len(events), _EVENTS_LOOKED_UP_TOGETHER):
            self._report(start, len(events))
            calls = traces.calls(events[start : start + _EVENTS_LOOKED_UP_TOGETHER])
            handled.update(
                event for event in calls if traces.shows_handled_since(event, calls[event])
            )
            if not handled.issuperset(calls):
                break
        return handled

    def _has_unseen_neighbours(self, sources: Collection[Address]) -> bool:
        """Whether the events may reach a pipeline that this login cannot see."""
        backend, objects = self._workspace.backend, self._observed.objects
        for address in sources:
            source = objects.get(address) or backend.find(address)
            if source is None:
                return True
            if isinstance(backend, KnowsUsers):
                users = backend.users(source)
                if users.hidden or users.pipelines - objects.keys():
                    return True
        return False

    def _count_inherited(self, pipeline: Live, events: Collection[FailedEvent]) -> int:
        if pipeline.address.name in self._former_names:
            return 0
        return sum(event.last_failure < (pipeline.created_at or 0) for event in events)

    def _has_changed(self, pipeline: Live, since: float) -> bool:
        if pipeline.content_since + 1 > since:  # that time may be up to a second early
            return True
        tally = (
            EventReader(self.cluster)
            .read(pipeline.address.name, since, most=_NEWEST_EVENTS)
            .tally()
        )
        return tally.events > tally.failed_events


def _known_faulty_at(events: Sequence[FailedEvent]) -> float:
    """The time after which a fix must have come, for the `unchanged` guard.

    That is when the newest event came in or, if later, when the first event to send last failed.
    A repeated failure of any other event does not count, so that it cannot block the rest.
    """
    return max(events[0].last_failure, *(event.first_sent for event in events))
