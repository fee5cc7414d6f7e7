"""Validates a project's files, and the fixtures of its embedded simulators."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from dectl.model.diagnostics import Diagnostic, Location, Validation, error
from dectl.project.objects.discovery import is_within
from dectl.project.project import sorted_by_location
from dectl.project.validation import validate_project
from dectl.workspace.workspace import Workspace


def validate_with_fixtures(workspace: Workspace, paths: Sequence[str] = ()) -> Validation:
    """Return every finding; `paths` are relative to the project's root."""
    project, variables = workspace.project, workspace.variables
    checked = validate_project(project, workspace.environment_name, variables, paths)
    environments = (project.environment(name, variables) for name in checked.environments)
    fixtures = {
        environment.fixture
        for environment in environments
        if environment.fixture and environment.url.startswith("sim:")
    }
    diagnostics = list(checked.diagnostics)
    for fixture in fixtures:
        (shown,) = workspace.from_root([fixture])
        if is_within(shown, paths):
            diagnostics += _fixture_errors(fixture, shown)
    return replace(checked, diagnostics=sorted_by_location(diagnostics))


def _fixture_errors(fixture: Path, shown: str) -> Iterator[Diagnostic]:
    # The simulator is slow to import, and many projects have no fixture.
    from dectl.simulator.state.fixture import FixtureError, read_fixture

    try:
        read_fixture(fixture)
    except FixtureError as failure:
        yield error("simulator", failure.problem, Location(shown, failure.line))
