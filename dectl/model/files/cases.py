"""A pipeline's test cases, and what came of them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

from dectl.model.diagnostics import Location
from dectl.model.files.desired import DocumentPath

Content = bytes | PurePosixPath
"""An object's bytes, or the project's file that holds them."""

JSON_TYPE = "application/json"
SERVICE_PLACEHOLDER = re.compile(r"\{http\.(?P<service>[\w-]+)(?:\.(?P<part>[\w.-]*))?\}")


@dataclass(frozen=True)
class Action:
    """Something that happens: put, delete, tag, tick, event or advance."""

    verb: str
    arguments: Mapping[str, Any]
    path: DocumentPath
    """Where in its case it was written."""


@dataclass(frozen=True)
class GivenObject:
    """An object that is in its bucket before the case starts."""

    bucket: str
    key: str
    content: Content
    tags: Mapping[str, str]
    metadata: Mapping[str, str]
    content_type: str | None
    is_missing: bool = False
    """Whether `content` names an optional file that is not there, so that only its bucket is."""


@dataclass(frozen=True)
class Body:
    """The content of a file under `files`, or of an HTTP answer."""

    content: Content
    content_type: str


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: Body


Routes = Mapping[str, tuple[Answer, ...]]
"""For each `METHOD /PATH` of an HTTP service, the answers that it gives in turn."""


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
    """For an object: its checks by name, or None if it must be absent."""


@dataclass(frozen=True)
class Case:
    name: str
    pipelines: tuple[str, ...]
    actions: tuple[Action, ...]
    stubs: Mapping[str, Stub]
    expectations: tuple[Expectation, ...]
    secrets: Mapping[str, Mapping[str, str]] = field(repr=False)
    env: Mapping[str, str] = field(repr=False)
    locate: Callable[[DocumentPath], Location] = field(compare=False, repr=False)
    """Where a path of the case was written, even if it is inherited from its file."""
    objects: tuple[GivenObject, ...] = ()
    http: Mapping[str, Routes] = field(default_factory=dict)
    files: Mapping[str, Body] = field(default_factory=dict, repr=False)
    allow_hosts: tuple[str, ...] = ()

    @property
    def pipeline(self) -> str:
        """The name that reports list the case under."""
        return "+".join(self.pipelines)

    @property
    def buckets(self) -> set[str]:
        """Every bucket that the case names."""
        expected = (check.path[1] for check in self.expectations if check.path[0] == "objects")
        return {
            *(given.bucket for given in self.objects),
            *(step.arguments["bucket"] for step in self.actions if "bucket" in step.arguments),
            *(path.partition("/")[0] for path in expected),
        }

    @property
    def location(self) -> Location:
        return self.locate(("name",))


def spellings(pipeline: str, deployment: str) -> tuple[str, str]:
    """The names by which a case may call a deployment."""
    return f"{pipeline}/{deployment}", deployment


@dataclass(frozen=True)
class Failure:
    message: str
    location: Location
    details: tuple[str, ...] = ()
    """Lines that show what is there instead."""
    endless: bool = False
    """Whether it is a chain of events that goes round and round."""

    def __str__(self) -> str:
        return f"{self.location}: {self.message}"


@dataclass(frozen=True)
class CaseResult:
    case: Case
    failures: tuple[Failure, ...]
    journal: tuple[str, ...]
    """The path that the events took, a line at a time."""
    seconds: float
    logged_errors: tuple[str, ...] = ()
    """The errors of a case whose code logged some, unless the case has `expect.errors`."""
