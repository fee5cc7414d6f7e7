"""What a branch changes in the final objects. Needs Git, but no cluster."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from dectl.git import CommitTree, Source, merge_base
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError, Diagnostic, Location, warning
from dectl.model.stamp import Commit
from dectl.plan.between import changes_between
from dectl.plan.change import Change
from dectl.project.config import Config
from dectl.workspace.past import desired_at
from dectl.workspace.workspace import Workspace

_SHOWN_BY_OBJECTS = {"environments", "vars", "var_files", "include", "exclude", "defaults"}


@dataclass(frozen=True)
class Comparison:
    """What differs from the commit `base` at which a branch began, or from another environment."""

    base: Commit | None
    changes: tuple[Change, ...]
    diagnostics: tuple[Diagnostic, ...]
    against: str | None = None
    """The environment that the changes start from, if it is another."""
    settings: tuple[str, ...] = ()
    """The keys of dectl.yaml in which that one differs."""


def diff(workspace: Workspace, base: str) -> Comparison:
    """Compare the working tree with the commit at which it left `base`."""
    loaded = workspace.load()
    fork = Commit(merge_base(workspace.root, base))
    old, new = desired_at(workspace, str(fork)), loaded.desired
    diagnostics = (*_changed_settings(workspace, fork), *loaded.diagnostics)
    return Comparison(fork, changes_between(old, new), diagnostics)


def _changed_settings(workspace: Workspace, fork: Commit) -> Iterator[Diagnostic]:
    """Where credentials and secrets go shows in no object, yet a reviewer must see it."""
    with suppress(DectlError):  # the base has no project
        trees: tuple[Source, ...] = (CommitTree(workspace.root, fork.sha), workspace.tree)
        old, new = (_settings(tree, workspace.environment.name) for tree in trees)
        if changed := sorted(
            {key for key, at in old | new if old.get((key, at)) != new.get((key, at))}
        ):
            message = f"this branch also changes the environment's settings: {', '.join(changed)}"
            yield warning("settings-changed", message, Location(CONFIG_FILE), "Review them there.")


def _settings(source: Source, environment: str) -> dict[tuple[str, int], object]:
    project = Config.read(source).settings
    layers = enumerate((project, project["environments"].get(environment, {})))
    return {
        (key, at): layer[key] for at, layer in layers for key in layer.keys() - _SHOWN_BY_OBJECTS
    }
