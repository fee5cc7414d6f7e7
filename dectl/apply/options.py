"""How an apply runs, as opposed to what it changes."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ApplyOptions:
    timeout: float = 600
    """Seconds allowed for each rollout."""
    parallelism: int = 10
    rollback_on_failure: bool = False
    lock_timeout: float = 600
    """Seconds to wait for another apply's lease."""
