"""An environment's `require`, `kafka` and `simulate` settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

KAFKA_FILE_KEYS = ("ca_file", "client_cert", "client_key")


@dataclass(frozen=True)
class Requirements:
    """What an environment asks of the commits that are applied to it."""

    branch: str | None = None
    clean: bool = False


@dataclass(frozen=True)
class KafkaSettings:
    """How to reach the broker that holds the dead letters."""

    bootstrap: str | None = None
    tls: bool = False
    ca_file: Path | None = None
    client_cert: Path | None = None
    client_key: Path | None = None
    dead_letter_topic: str | None = None

    @property
    def files(self) -> dict[str, Path]:
        """The files that it names, by their keys."""
        return {key: path for key in KAFKA_FILE_KEYS if (path := getattr(self, key))}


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
    buckets: Sequence[str] = ()

    @property
    def flat_events(self) -> bool:
        return self.element_events == "flat"
