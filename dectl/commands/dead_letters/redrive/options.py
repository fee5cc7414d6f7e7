"""What a user asks of a redrive."""

from dataclasses import dataclass
from enum import StrEnum

from dectl.apply.values import ApplyOptions


class RedriveGuard(StrEnum):
    """The guards that --allow lifts."""

    REPEATS = "repeats"
    UNCHANGED = "unchanged"


@dataclass(frozen=True, kw_only=True)
class RedriveOptions:
    limit: int | None = None
    rate: float = 10
    """Events a second."""
    discard: bool = False
    allow: frozenset[str] = frozenset()
    timeout: float = 60
    """How many seconds an event may take to show as handled."""
    lock_timeout: float = ApplyOptions.lock_timeout

    def flags(self) -> list[str]:
        """The flags that ask for the same again, without those that have their defaults."""
        words = ["--discard"] if self.discard else []
        if self.limit:
            words += ["--limit", str(self.limit)]
        if self.rate != RedriveOptions.rate:
            words += ["--rate", f"{self.rate:g}"]
        if self.timeout != RedriveOptions.timeout:
            words += ["--timeout", f"{self.timeout:g}"]
        for guard in sorted(self.allow):
            words += ["--allow", guard]
        return words
