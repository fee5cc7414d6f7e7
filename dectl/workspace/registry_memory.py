"""What registries told the earlier plans of one workspace, which matters most to `watch`."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dectl.backend.registry import FoundImage
from dectl.model.diagnostics import Diagnostic
from dectl.model.files.build import ImageTarget


class Answer(NamedTuple):
    """The last that a registry has said of an image. It may have said nothing yet."""

    found: FoundImage | None = None
    is_missing: bool = False
    problem: Diagnostic | None = None
    """Why it did not answer this time."""


@dataclass
class RegistryMemory:
    answers: dict[ImageTarget, Answer] = field(default_factory=dict)
    """For the images of the last plan."""
    refusals: dict[tuple[str, str], tuple[float, Diagnostic]] = field(default_factory=dict)
    """By host and repository: when a refused login may be tried again, and the refusal."""
