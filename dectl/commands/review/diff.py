"""What a branch changes in the final objects, and its view. Needs Git, but no cluster."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dectl.git import CommitTree, Source, merge_base
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError, Diagnostic, Location, warning
from dectl.model.stamp import Commit
from dectl.plan.between import changes_between
from dectl.plan.change import Action, Change, Reason
from dectl.project.config import Config
from dectl.report.fields import field_lines
from dectl.report.lines import Line, Style
from dectl.report.markdown import Page, Section, texts
from dectl.report.plan import change_json, change_lines, changes_page, fields_to_show
from dectl.workspace.code_changes import with_changed_code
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
    found = with_changed_code(workspace, loaded, base=fork.sha).diagnostics
    diagnostics = (*_changed_settings(workspace, fork), *found)
    return Comparison(fork, changes_between(old, new), diagnostics)


def _changed_settings(workspace: Workspace, fork: Commit) -> Iterator[Diagnostic]:
    """Warn of changed settings in dectl.yaml, such as `url`, which no object would show."""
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


_WORDS = {
    Action.CREATE: "new",
    Action.UPDATE: "changed",
    Action.FORGET: "given up",
    Action.DELETE: "no longer declared",
}
_WORDS_AGAINST = {
    Action.CREATE: "only here",
    Action.UPDATE: "different",
    Action.DELETE: "only there",
}


@dataclass(frozen=True)
class ComparisonView:
    comparison: Comparison

    def text(self) -> Iterator[Line]:
        for change in self.comparison.changes:
            yield from (_difference if self.comparison.against else change_lines)(change)
            yield Line()
        yield Line(self._summary(), Style.BOLD)

    def json(self) -> dict[str, Any]:
        base, against = self.comparison.base, self.comparison.against
        return {
            "base": base and base.sha,
            **({"against": against, "settings": self.comparison.settings} if against else {}),
            "changes": [change_json(change) for change in self.comparison.changes],
            "summary": self._summary(),
        }

    def page(self) -> Page:
        changes = self.comparison.changes
        if not self.comparison.against:
            return changes_page(self._summary(), changes, {})
        lines = [text for change in changes for text in texts(_difference(change))]
        return Page(self._summary(), [Section("Differences", lines, language="diff")], [])

    def _summary(self) -> str:
        actions = Counter(change.action for change in self.comparison.changes)
        base, against = self.comparison.base, self.comparison.against
        if against:  # a field that cannot be changed in place is a difference like any other
            actions[Action.UPDATE] = (
                actions.total() - actions[Action.CREATE] - actions[Action.DELETE]
            )
        words = _WORDS_AGAINST if against else _WORDS
        parts = ", ".join(
            f"{actions[action]} {words[action]}" for action in words if actions[action]
        )
        if not against:
            return f"Since {base}: {parts or 'no changes'}. The cluster was not read."
        sentences = [
            f"Against {against}{f' at {base}' if base else ''}: {parts or 'same objects'}."
        ]
        if settings := self.comparison.settings:
            sentences.append(f"Settings that differ: {', '.join(settings)}.")
        return " ".join((*sentences, "No cluster was read."))


def _difference(change: Change) -> Iterator[Line]:
    """Show how an object differs between environments, without a plan's verbs."""
    if change.action is Action.CREATE:
        yield Line(f"+ {change.address}: {change.reason}", Style.GREEN)
    elif change.action is Action.DELETE:
        yield Line(f"- {change.address}: {change.reason}", Style.RED)
    else:
        how = "differs as it" if change.reason_code is Reason.FOLLOWS else "differs,"
        yield Line(f"~ {change.address}: {how} {change.reason}", Style.YELLOW)
        for field in fields_to_show(change):
            yield from field_lines(field)
