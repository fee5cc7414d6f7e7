"""Keeps the values of secrets out of what is stored and shown."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from dectl.simulator.events.code import Attempt

SHORTEST_MASKED = 6
MASK = "***"


@dataclass(frozen=True)
class Mask:
    spellings: tuple[str, ...] = field(repr=False)

    @classmethod
    def of(cls, secrets: Iterable[str]) -> Self:
        """Mask each value as it is, trimmed, and as Python and JSON quote it."""
        spellings = {
            spelling
            for value in secrets
            for spelling in (value, value.strip(), repr(value)[1:-1], json.dumps(value)[1:-1])
            if min(len(value), len(spelling)) >= SHORTEST_MASKED
        }
        # Longest first, since one secret may hold another.
        return cls(tuple(sorted(spellings, key=lambda text: (-len(text), text))))

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self(key): self(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        if isinstance(value, int | float) and str(value) in self.spellings:
            return MASK
        if isinstance(value, str):
            for spelling in self.spellings:
                value = value.replace(spelling, MASK)
        return value

    def attempt(self, attempt: Attempt) -> Attempt:
        """Mask what an attempt reported, but not its outputs, which the next function gets."""
        return replace(
            attempt,
            error=self(attempt.error),
            traceback=self(attempt.traceback),
            logs=tuple(
                replace(log, message=self(log.message), attributes=self(log.attributes))
                for log in attempt.logs
            ),
            spans=tuple(
                replace(span, name=self(span.name), attributes=self(span.attributes))
                for span in attempt.spans
            ),
        )
