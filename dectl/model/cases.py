"""A pipeline's test cases, and what came of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from dectl.model.desired import DocumentPath
from dectl.model.diagnostics import Location


@dataclass(frozen=True)
class Action:
    """Something that happens: put, delete, tag, tick, event or advance."""

    verb: str
    arguments: Mapping[str, Any]
    path: DocumentPath
    """Where in its case it was written."""


@dataclass(frozen=True)
class Stub:
    returns: Any = None
    labels: Mapping[str, str] = field(default_factory=dict)
    raises: str | None = None


@dataclass(frozen=True)
class Expectation:
    path: tuple[str, ...]
    """Its keys under `expect`, such as `("calls", "indexer")`."""
    value: Any


@dataclass(frozen=True)
class Case:
    name: str
    pipeline: str
    actions: tuple[Action, ...]
    stubs: Mapping[str, Stub]
    expectations: tuple[Expectation, ...]
    secrets: Mapping[str, Mapping[str, str]] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    locate: Callable[[DocumentPath], Location] = field(compare=False, repr=False)
    """Where a path of the case was written, even if it is inherited from its file."""

    @property
    def location(self) -> Location:
        return self.locate(("name",))


@dataclass(frozen=True)
class Failure:
    message: str
    location: Location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


@dataclass(frozen=True)
class Verdict:
    case: Case
    failures: tuple[Failure, ...]
    journal: tuple[str, ...]
    """The path that the events took, a line at a time."""
    seconds: float
