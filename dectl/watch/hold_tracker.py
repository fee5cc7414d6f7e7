"""Keeping the published holds up to date while an apply creates and removes them."""

import threading
from dataclasses import replace

from dectl.api import DectlError, Follower, Plan, Progress
from dectl.backend.protocol import Verifies
from dectl.model.address import Address
from dectl.model.record import Record, record_name
from dectl.model.results import Result, Step
from dectl.plan.holds import active_holds
from dectl.watch.origins import Origins
from dectl.watch.publisher import Publisher


class HoldTracker:
    """Reads the cluster's record of holds again after each step that may have changed it."""

    def __init__(self, workspace: Follower, plan: Plan, publisher: Publisher) -> None:
        self._backend, self._plan, self._publisher = workspace.backend, plan, publisher
        self._origins = Origins(workspace)
        self._record = plan.facts.record
        self._failed: set[Address] = set()
        self._lock = threading.Lock()

    def note(self, step: Progress) -> None:
        """Read the holds again if this step may have changed them. Any thread may call this."""
        if (address := step.address) is None:
            return
        if step.step is Step.RESTORING or step.result in (Result.FAILED, Result.TIMED_OUT):
            if address not in self._failed:
                self._failed.add(address)
                self._read()
        elif step.result is Result.DONE and any(h.is_on(address) for h in self._record.holds):
            self._read()

    def _read(self) -> None:
        plan, owner = self._plan, self._plan.desired.owner
        if not isinstance(self._backend, Verifies):
            return
        with self._lock:
            try:
                record = self._backend.read_record(owner) or Record(owner)
            except DectlError:  # the apply goes on, and the cluster is read again after it
                return
            if set(record.holds) == set(self._record.holds):
                return
            self._record = record
            observed = replace(plan.observed, records={record_name(owner): record})
            facts = replace(plan.facts, observed=observed)
            holds = active_holds(facts, (*plan.changes, *plan.left_out))
            self._publisher.publish_holds(*self._origins.of_holds(plan, holds))
