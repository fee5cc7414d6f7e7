"""Following a log. Each stretch of time is read again until no line can still arrive for it.

Only the cluster's clock is used, and lines are told apart by their ids, never by time or text.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from dectl.backend.protocol import BackendError, FollowsLogs, Unauthorized
from dectl.commands.telemetry.telemetry import resolved
from dectl.model.address import Address, Kind, listed
from dectl.model.cluster.telemetry import LogRecord, OfPipeline, Query
from dectl.model.diagnostics import DectlError
from dectl.workspace.workspace import Workspace

LATENESS = 120
"""A line that can be read within this many seconds of its timestamp is never missed."""
POLL_SECONDS = 2
POLLS_PER_SWEEP = 10
"""Reading all of `LATENESS` again is costly for a busy pipeline, so most polls do not."""
_OVERLAP = 5
_LONGEST_READ = 300


@dataclass
class Tail:
    backend: FollowsLogs
    query: Query
    settled: int
    """Nothing before this time is read again, so nothing before it is remembered."""
    read_until: int
    seen: dict[str, float] = field(default_factory=dict)

    def glance(self) -> Iterator[LogRecord]:
        """Read the lines since the last poll. One that arrives late is left to `sweep`."""
        began = int(self.backend.cluster_time())
        start = max(self.settled, self.read_until - _OVERLAP)
        yield from self._unseen(start)
        self.read_until = min(began, start + _LONGEST_READ)

    def sweep(self) -> Iterator[LogRecord]:
        """Read every unseen line since `settled`. After an outage, that takes several reads."""
        while True:
            began, end = int(self.backend.cluster_time()), self.settled + _LONGEST_READ
            yield from self._unseen(self.settled)
            self.read_until = min(began, end)
            self.settled = max(self.settled, min(end, began - LATENESS))
            self.seen = {key: time for key, time in self.seen.items() if time >= self.settled}
            if end > self.backend.cluster_time():
                return

    def _unseen(self, start: int) -> Iterator[LogRecord]:
        for key, record in self.backend.logs_between(self.query, start, start + _LONGEST_READ):
            if key not in self.seen:
                self.seen[key] = record.time
                yield record


def follow(workspace: Workspace, query: Query) -> Iterator[OfPipeline[LogRecord]]:
    """What `logs` would show, and then each new line, without end."""
    backend, host = workspace.backend, workspace.host
    if not isinstance(backend, FollowsLogs):
        hint = "Leave out --follow, or ask the plug-in's author for `logs_between`."
        raise DectlError.of("unsupported", "this backend cannot follow logs", hint=hint)
    tails, so_far = [], list[OfPipeline[LogRecord]]()
    for one_query in resolved(workspace, query):
        earlier = backend.logs(one_query)
        now = int(backend.cluster_time())
        tails.append(
            tail := Tail(backend, one_query, now - int(min(one_query.since, LATENESS)), now)
        )
        earlier = [record for record in earlier if record.time < tail.settled]
        recent = heapq.nlargest(
            one_query.limit, enumerate(tail.sweep()), lambda n: (n[1].time, n[0])
        )
        records = [*earlier, *(record for _, record in reversed(recent))]
        so_far += (OfPipeline(one_query.pipeline, record) for record in records)
    yield from sorted(so_far, key=lambda line: line.record.time)[-query.limit :]

    followed = listed([Address(Kind.PIPELINE, tail.query.pipeline) for tail in tails])
    host.tell(f"Following {followed}; Ctrl-C ends it.")
    is_behind = False
    for poll in count(1):
        host.clock.sleep(POLL_SECONDS)
        try:
            for tail in tails:
                is_sweep = is_behind or poll % POLLS_PER_SWEEP == 0
                for record in tail.sweep() if is_sweep else tail.glance():
                    yield OfPipeline(tail.query.pipeline, record)
        except BackendError as failure:
            if _is_final(failure):
                raise
            if not is_behind:
                host.tell(f"Still trying: {failure}")
            is_behind = True
        else:
            if is_behind:
                host.tell("The cluster answers again, and the log has caught up.")
            is_behind = False


def _is_final(failure: BackendError) -> bool:
    return isinstance(failure, Unauthorized) or failure.http_status in (400, 422)
