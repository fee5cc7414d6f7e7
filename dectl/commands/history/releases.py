"""Commits, each with what it changed."""

from dataclasses import dataclass
from datetime import datetime

from dectl.model.diagnostics import Diagnostic
from dectl.plan.change import Change


@dataclass(frozen=True)
class Release:
    sha: str
    date: datetime
    author: str
    subject: str
    changes: tuple[Change, ...] | None
    """None if the commit's files have errors."""


@dataclass(frozen=True)
class History:
    releases: tuple[Release, ...]
    diagnostics: tuple[Diagnostic, ...]
