"""What an environment tells only the simulator. No plan and no cluster ever sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Simulation:
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Mapping[str, Mapping[str, str]] = field(default_factory=dict, repr=False)
    element_events: str = "records"

    @property
    def secret_values(self) -> list[str]:
        return [value for keys in self.secrets.values() for value in keys.values()]

    @property
    def flat_events(self) -> bool:
        return self.element_events == "flat"
