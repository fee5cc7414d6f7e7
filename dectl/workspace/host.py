"""What a run takes from the machine it is on."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from dectl.backend.clock import Clock
from dectl.backend.connection import Connection
from dectl.backend.protocol import Backend
from dectl.model.diagnostics import Diagnostic
from dectl.model.masking import OutputMask


@dataclass(frozen=True, kw_only=True)
class Host:
    environ: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    cwd: Path = field(default_factory=Path)
    clock: Clock = field(default_factory=Clock)
    backends: Mapping[str, Callable[[Connection], Backend]] = field(default_factory=dict)
    """Backends by URL scheme. They take precedence over built-in and installed ones."""
    only_reads: bool = False
    """Whether the run only reads the cluster, and so creates no simulator file that is missing."""
    trace: Callable[[str], None] = lambda _: None
    tell: Callable[[str], None] = lambda _: None
    """Receives a line about something slow, such as an install."""
    warn: Callable[[Iterable[Diagnostic]], None] = lambda _: None
    """Receives findings as they arise: about a connection, or while cases run."""
    mask: OutputMask = field(default_factory=OutputMask, repr=False, compare=False)
    """Learns the secret values that are read, and masks them in what is about to be shown."""
