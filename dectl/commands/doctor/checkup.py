"""What was found when a cluster was held against dectl's assumptions."""

from dataclasses import dataclass
from enum import StrEnum

from dectl.model.diagnostics import Diagnostic


class Grade(StrEnum):
    OK = "ok"
    NOTE = "note"  # not as assumed, but dectl copes
    UNKNOWN = "unknown"
    FAILED = "failed"


@dataclass(frozen=True)
class Check:
    """`name` and `detail` are safe to publish; `cause` may name hosts, users and objects."""

    name: str
    outcome: Grade
    detail: str = ""
    cause: tuple[Diagnostic, ...] = ()
