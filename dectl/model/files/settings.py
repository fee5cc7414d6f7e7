"""An environment's `require` and `simulate` settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto


@dataclass(frozen=True)
class Requirements:
    """What an environment asks of the commits that are applied to it."""

    branch: str | None = None
    clean: bool = False


class WhyMissing(Enum):
    """Why a commit is not in the history of the one that is being applied."""

    NEWER = auto()
    DIVERGED = auto()
    NOT_IN_CLONE = auto()
    SHALLOW = auto()
    """The clone's history is too short to tell."""
    NO_GIT = auto()
    """The files that are being applied are in no commit."""


@dataclass(frozen=True)
class Simulation:
    """What an environment tells only the simulator. No plan and no cluster ever sees it."""

    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    element_events: str = "records"
    allow_hosts: Sequence[str] = ()

    @property
    def flat_events(self) -> bool:
        return self.element_events == "flat"
