"""How function code is run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CodeOptions:
    python: str | None = None
    """One interpreter for every function, into which nothing is installed."""
    install: bool = True
    pdb: bool = False
