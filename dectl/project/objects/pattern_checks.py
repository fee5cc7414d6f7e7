"""Checks the `include` and `exclude` patterns of an environment."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from dectl.git.patterns import pattern_fault
from dectl.model.diagnostics import Diagnostic, Location, error, warning
from dectl.project.config import Config, Environment
from dectl.project.objects.discovery import matches_any, path_meant_by


def unusable_patterns(config: Config, environment: Environment) -> Iterator[Diagnostic]:
    for key, index, pattern in _patterns(environment):
        if fault := pattern_fault(pattern):
            location = config.locate_pattern(environment.name, key, index)
            hint = "Write a simpler pattern, as in .gitignore."
            yield error("bad-value", f"in `{key}`, {fault}", location, hint)


def unmatched_patterns(
    config: Config, environment: Environment, root: Path, paths: Sequence[str]
) -> Iterator[Diagnostic]:
    for key, index, pattern in _patterns(environment):
        # A pattern may name a Git-ignored file, which is on disk but not in `paths`.
        if not (os.path.lexists(root / pattern.strip("/")) or matches_any(pattern, paths)):
            location = config.locate_pattern(environment.name, key, index)
            yield _matches_nothing(f"{pattern} in `{key}`", path_meant_by(pattern, paths), location)


def _matches_nothing(subject: str, meant: str | None, location: Location | None) -> Diagnostic:
    message = f"{subject} matches nothing"
    if meant:
        hint = f'Did you mean "{meant}"? If not, remove it.'
        return warning("misspelt-pattern", message, location, hint)
    return warning("matches-nothing", message, location, "Correct it, or remove it.")


def _patterns(environment: Environment) -> Iterator[tuple[str, int, str]]:
    """Yield the key, the index in that key's list, and the text of each pattern."""
    for key, patterns in (("include", environment.include), ("exclude", environment.exclude)):
        yield from ((key, index, pattern) for index, pattern in enumerate(patterns))
