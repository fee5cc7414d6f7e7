"""Mistakes that would deploy something other than what was meant.

They stop `validate`, `plan` and `apply`. Other commands only warn of them, so that a commit which
has one can still be rolled back to.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dectl.model.diagnostics import Diagnostic, Severity
from dectl.project.config import Environment

# The first two may be intended, so `lint` in dectl.yaml can lower their level.
_CODES = ("impossible-schedule", "literal-filter", "misspelt-pattern")


def as_errors(
    diagnostics: Iterable[Diagnostic], environment: Environment | None
) -> Iterator[Diagnostic]:
    """The diagnostics, with each warning of such a mistake made an error."""
    levels = environment.lint_levels if environment else {}
    about_variables = environment.variable_diagnostics if environment else ()
    for diagnostic in diagnostics:
        is_mistake = diagnostic.code in _CODES or diagnostic in about_variables
        if diagnostic.severity is not Severity.WARNING or not is_mistake:
            yield diagnostic
        elif (level := levels.get(diagnostic.code, "error")) != "off":
            yield replace(diagnostic, severity=Severity(level))
