"""`--stages`: reading the list, and making sure that no other workflow skips a stage."""

from collections.abc import Collection, Iterator
from pathlib import Path

import yaml

from dectl.commands.init.scaffold.github import ACTION, Workflows
from dectl.model.diagnostics import DectlError, Location, close_or_all, error

_EXAMPLE = "List the environments in the order of a release, such as --stages staging,prod."


def read_stages(text: str, known: Collection[str], chosen: str | None) -> list[str]:
    """Parse and check --stages. `chosen` is the environment that --env or DECTL_ENV names."""
    names = [name.strip() for name in text.split(",") if name.strip()]
    for index, name in enumerate(names):
        if name not in known:
            message = f'--stages names "{name}", and there is no such environment'
            raise DectlError.of("unknown-environment", message, hint=close_or_all(name, known))
        if name.lower() in map(str.lower, names[:index]):  # GitHub ignores the case
            raise DectlError.of("usage", f"--stages names {name} twice", hint=_EXAMPLE)
    if len(names) < 2:
        hint = f"{_EXAMPLE} For a single one, use --env."
        raise DectlError.of("usage", "--stages needs at least two environments", hint=hint)
    if chosen and chosen not in names:
        message = f"the environment {chosen} is chosen, but is not one of --stages"
        raise DectlError.of("usage", message, hint="Add it there, or drop --env or DECTL_ENV.")
    return names


def refuse_rivals(top: Path, workflows: Workflows) -> None:
    """Raise if a stage would be applied both by the staged workflow and by another."""
    names = {target.name for target in workflows.targets}
    errors = []
    for file in sorted((top / ".github/workflows").glob("*.y*ml")):
        if (file.name == workflows.staged_file) == workflows.is_staged:
            continue
        if applied := ", ".join(sorted(names.intersection(_applied_by(file, workflows.directory)))):
            if workflows.is_staged:
                message = f"this workflow applies {applied} without waiting for the stages"
                hint = "Delete it, and run init again. The staged workflow takes its place."
            else:
                message = f"this workflow applies {applied} as a stage, which another would skip"
                hint = "Pass the same --stages again, or delete this file."
            location = Location(file.relative_to(top).as_posix())
            errors.append(error("rival-workflow", message, location, hint))
    if errors:
        raise DectlError(errors)


def _applied_by(file: Path, directory: str) -> Iterator[str]:
    """The environments that a workflow applies with our action, for the project in `directory`."""
    try:
        for job in yaml.safe_load(file.read_bytes())["jobs"].values():
            for step in job.get("steps", ()):
                if step.get("uses") != f"./{ACTION}":
                    continue
                given = step["with"]
                if "apply" in given["command"] and given.get("directory", ".") == directory:
                    yield str(given["environment"])
    except (OSError, yaml.YAMLError, AttributeError, KeyError, TypeError):
        return  # GitHub cannot run such a file either
