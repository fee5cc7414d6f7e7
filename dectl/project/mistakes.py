"""Mistakes that would deploy something other than what was meant.

They stop `validate`, `plan` and `apply`. Other commands only warn of them, so that a commit which
has one can still be rolled back to.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dectl.model.diagnostics import Diagnostic, Severity
from dectl.project.config import Environment

# The first two can be meant, so `lint` sets their level.
_CODES = ("impossible-schedule", "literal-filter", "misspelt-pattern")


def as_errors(
    diagnostics: Iterable[Diagnostic], environment: Environment | None
) -> Iterator[Diagnostic]:
    """The diagnostics, with each warning of such a mistake made an error."""
    levels = environment.lint_levels if environment else {}
    of_variables = environment.variable_diagnostics if environment else ()
    for each in diagnostics:
        if each.severity is not Severity.WARNING or not (
            each.code in _CODES or each in of_variables
        ):
            yield each
        elif (level := levels.get(each.code, "error")) != "off":
            yield replace(each, severity=Severity(level))
