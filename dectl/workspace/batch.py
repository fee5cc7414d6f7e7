"""Running one command for several environments or projects, even if some of them fail."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dectl.model.diagnostics import DectlError, Diagnostic, Severity, system_error


@dataclass
class BatchItem(ABC):
    """One of the environments or projects, with all that was reported about it."""

    diagnostics: list[Diagnostic] = field(default_factory=list, kw_only=True)

    @abstractmethod
    def labelled(self, diagnostic: Diagnostic) -> Diagnostic:
        """Return the diagnostic, changed to say that it is about this item."""

    def report(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics += map(self.labelled, diagnostics)

    @property
    def failure(self) -> Diagnostic | None:
        """The first error, if there was one."""
        return next(
            (
                diagnostic
                for diagnostic in self.diagnostics
                if diagnostic.severity is Severity.ERROR
            ),
            None,
        )

    @contextmanager
    def catching_failures(self) -> Iterator[None]:
        """Add an error of the block to this item's diagnostics, instead of raising it."""
        try:
            yield
        except DectlError as failure:
            self.report(failure.diagnostics)
        except OSError as failure:
            self.report([system_error(failure)])
