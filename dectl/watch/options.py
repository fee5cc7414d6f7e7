"""The flags of `watch`."""

from dataclasses import dataclass, field

from dectl.api import ApplyOptions


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    interval: float = 60
    apply: bool = False
    overwrite_drift: bool = False
    fetch_timeout: float = 120
    applying: ApplyOptions = field(default_factory=ApplyOptions)
