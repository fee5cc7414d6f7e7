"""Tells which schema errors in dectl.yaml go away once its templates are filled in."""

from typing import Any

from dectl.project.findings import Finding
from dectl.project.templates.rendering import is_template

_NEVER_TEMPLATED = frozenset(
    {"project", "default_environment", "environments", "var_files", "secrets", "lint", "rules"}
)


def awaits_rendering(settings: Any, finding: Finding) -> bool:
    """Whether a schema error is only about a template that has not been filled in yet."""
    if finding.code not in ("wrong-type", "bad-value"):
        return False
    value = settings
    for step in finding.path:
        value = value[step]
    is_untemplated_entry = finding.path[:-1] == ("environments",) or finding.path[-2:-1] == (
        "lint",
    )
    is_untemplated_entry |= finding.path[0] == "rules"
    cannot_be_template = is_untemplated_entry or finding.path[-1] in {
        "vars",
        "defaults",
        *_NEVER_TEMPLATED,
    }
    return is_template(value) and not cannot_be_template
