"""What an environment asks of the commits that are applied to it."""

from dataclasses import dataclass
from enum import Enum, auto


@dataclass(frozen=True)
class Requirements:
    branch: str | None = None
    clean: bool = False


class WhyMissing(Enum):
    """Why a commit is not in the history of the one that is being applied."""

    NEWER = auto()
    DIVERGED = auto()
    NOT_IN_CLONE = auto()
    SHALLOW = auto()
    """The clone's history is too short to tell."""
