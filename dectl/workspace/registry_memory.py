"""The registries' answers to earlier plans of a workspace, which `watch` relies on."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dectl.backend.registry import FoundImage
from dectl.model.diagnostics import Diagnostic
from dectl.model.files.build import ImageTarget


class Answer(NamedTuple):
    """A registry's latest answer about an image. With the defaults, it has not answered yet."""

    found: FoundImage | None = None
    is_missing: bool = False
    problem: Diagnostic | None = None
    """Why the registry did not answer the latest request."""


@dataclass
class RegistryMemory:
    answers: dict[ImageTarget, Answer] = field(default_factory=dict)
    """The answers for the images of the last plan."""
    refusals: dict[tuple[str, str], tuple[float, Diagnostic]] = field(default_factory=dict)
    """By host and repository: when a refused login may be tried again, and the refusal."""
