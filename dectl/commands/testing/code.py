"""Function code as one case sees it: with its stubs, its variables and its secrets."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from dectl.model.cases import Case
from dectl.project import Environment
from dectl.simulator.events.code import Attempt, Code, Event, Instance, Output


class CaseCode:
    """`open_code` is called only once a deployment without a stub is reached."""

    def __init__(
        self,
        case: Case,
        folders: Mapping[str, Path],
        environment: Environment,
        open_code: Callable[[], Code],
    ) -> None:
        self._case = case
        self._open_code = open_code
        self._real_names = {name: environment.owner.prefix + name for name in environment.secrets}
        self._env = {
            name: re.sub(r"\{(\w+)\}", lambda found: str(folders.get(found[1], found[0])), value)
            for name, value in case.env.items()
        }

    def start(self, instance: Instance) -> Attempt | None:
        if instance.deployment in self._case.stubs:
            return None
        return self._real.start(self._with_test_values(instance))

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        stub = self._case.stubs.get(instance.deployment)
        if stub is None:
            return self._real.call(self._with_test_values(instance), events, trace_id)
        if stub.raises:
            return Attempt(error=stub.raises)
        return Attempt(outputs=(Output(stub.returns, stub.labels),) * len(events))

    @cached_property
    def _real(self) -> Code:
        return self._open_code()

    def _with_test_values(self, instance: Instance) -> Instance:
        """A deployment gets only its own secrets, under the names that a cluster would use."""
        return replace(
            instance,
            environment={**instance.environment, **self._env},
            secrets={
                self._real_names.get(name, name): self._case.secrets.get(name, {})
                for name in instance.secrets
            },
        )
