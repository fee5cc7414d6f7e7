"""Function code as one case sees it: with its stubs in place of some deployments."""

from collections.abc import Callable, Sequence
from functools import cached_property

from dectl.model.files.cases import Case, Stub, spellings
from dectl.simulator.events.code import Attempt, Code, Event, Instance, Output


class CaseCode:
    """Answers with a case's stubs, and calls `open_code` when real code is first needed."""

    def __init__(self, case: Case, open_code: Callable[[], Code]) -> None:
        self._stubs = case.stubs
        self._open_code = open_code

    def start(self, instance: Instance) -> Attempt | None:
        return None if self._stub(instance) else self._real.start(instance)

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        stub = self._stub(instance)
        if stub is None:
            return self._real.call(instance, events, trace_id)
        if stub.raises:
            return Attempt(error=stub.raises)
        return Attempt(outputs=(Output(stub.returns, stub.labels),) * len(events))

    @cached_property
    def _real(self) -> Code:
        return self._open_code()

    def _stub(self, instance: Instance) -> Stub | None:
        full, short = spellings(instance.pipeline, instance.deployment)
        return self._stubs.get(full, self._stubs.get(short))
