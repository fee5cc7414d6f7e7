"""Tells which schema errors in dectl.yaml go away once its templates are filled in."""

from typing import Any

from dectl.model.files.desired import DocumentPath
from dectl.project.findings import Finding
from dectl.project.templates.rendering import is_template

_NEVER_TEMPLATED = frozenset(
    {"project", "default_environment", "environments", "var_files", "secrets", "lint", "rules"}
    | {"vars", "defaults"}
)


def awaits_rendering(settings: Any, finding: Finding) -> bool:
    """Whether a schema error is only about a template that has not been filled in yet."""
    if finding.code not in ("wrong-type", "bad-value"):
        return False
    value = settings
    for step in finding.path:
        value = value[step]
    return is_template(value) and _may_be_template(finding.path)


def _may_be_template(path: DocumentPath) -> bool:
    is_environment = path[:-1] == ("environments",)
    is_lint_level = path[-2:-1] == ("lint",)
    is_in_rule = path[0] == "rules"
    return not (is_environment or is_lint_level or is_in_rule or path[-1] in _NEVER_TEMPLATED)
