"""The lint rule `code-changed`: a function has new code, but still names its old image."""

import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dectl.git import CommitTree, WorkingTree
from dectl.git.history import changes_to
from dectl.git.repository import Repository
from dectl.git.tree_reader import TreeReader
from dectl.model.diagnostics import DectlError, Diagnostic, Severity
from dectl.model.files.desired import Declared, Desired
from dectl.model.forms.kinds.function import image_name
from dectl.project import Loaded, Project
from dectl.project.objects.memo import Memo
from dectl.workspace.workspace import Workspace

RULE = "code-changed"

_COMMITS_SEARCHED = 200
_EDITS_FOLLOWED = 5
"""How many edits of one function's code to go back through, in case later ones undid them."""

Edits = Mapping[str, list[Declared]]
"""The functions whose code was edited right after each commit. The newest commit comes first."""


def with_changed_code(
    workspace: Workspace, loaded: Loaded, *, ref: str | None = None, base: str | None = None
) -> Loaded:
    """Report each function with a fixed tag whose code has changed since it got that tag.

    `ref` is the commit that was loaded, if it is not the workspace's own files. With the commit
    `base`, only changes since then count. Raises if the rule's level is `error`.
    """
    findings = _findings(workspace, loaded.desired, ref, base)
    return replace(loaded, diagnostics=(*loaded.diagnostics, *findings)).or_raise()


def code_changed_level(workspace: Workspace) -> str:
    return workspace.environment.lint_levels.get(RULE, "warning")


def _findings(
    workspace: Workspace, desired: Desired, ref: str | None, base: str | None
) -> list[Diagnostic]:
    level = code_changed_level(workspace)
    if level == "off" or desired.commit is None:
        return []
    project = workspace.project if ref is None else Project.open(CommitTree(workspace.root, ref))
    if not (functions := _with_fixed_tag_and_code(workspace, project, desired)):
        return []
    changed = []
    with suppress(DectlError):  # a history that cannot be read must not stop a plan
        edits = _edits(project, functions, desired.commit.sha, base)
        for function, old in _fingerprints_when_tagged(workspace, edits):
            if _fingerprint(project, function) not in (old, None):
                changed.append(function)
    hint = 'Build it under a new tag, or write `image_tag: "{{ source_tag }}"`.'
    return [
        Diagnostic(
            Severity(level),
            RULE,
            f"the code of {function.address} has changed since it got the tag"
            f" {function.document['image_tag']}, so that change is not released",
            function.locate(("image_tag",)),
            hint,
        )
        for function in sorted(changed, key=lambda function: function.address)
    ]


def _with_fixed_tag_and_code(
    workspace: Workspace, project: Project, desired: Desired
) -> list[Declared]:
    """The functions that have a fixed tag and Python code in the project.

    A function whose image is named by a `--var` is left out, as no commit shows when that changed.
    """
    folders = {
        posixpath.dirname(path) or "." for path in project.reader.paths if path.endswith(".py")
    }
    given = [value for value in workspace.variables.values() if value]
    return [
        function
        for function in (desired.objects[address] for address in desired.builds)
        if function.code and function.code.folder in folders
        if not desired.builds[function.address].has_source_tag
        if not any(value in image_name(function.document) for value in given)
    ]


def _edits(project: Project, functions: list[Declared], head: str, base: str | None) -> Edits:
    """Find the commits that edited each function's code, and any uncommitted edits."""
    repository = Repository.require(project.source.root)
    functions_by_path: dict[str, list[Declared]] = {}
    for function in functions:
        assert function.code
        for path in (function.code.folder, *function.code.include):
            from_top = posixpath.normpath(repository.prefix + path)
            if not from_top.startswith(("/", "../")):
                functions_by_path.setdefault(from_top, []).append(function)
    changes = changes_to(
        repository, functions_by_path, f"{base}..{head}" if base else head, _COMMITS_SEARCHED
    )
    if isinstance(project.source, WorkingTree):
        # Only the project's own folder has a known status, so any path outside it may be edited.
        outside = [
            path for path in functions_by_path if not f"{path}/".startswith(repository.prefix)
        ]
        edited = [repository.prefix + path for path in project.source.changed_paths]
        changes.insert(0, (head, [*edited, *outside]))
    edits: dict[str, dict[int, Declared]] = {}
    for before, files in changes:
        touched = {
            place.as_posix() for file in files for place in (Path(file), *Path(file).parents)
        }
        for path in touched & functions_by_path.keys():
            for function in functions_by_path[path]:
                edits.setdefault(base or before, {})[id(function)] = function
    return {sha: list(edited.values()) for sha, edited in edits.items()}


def _fingerprints_when_tagged(workspace: Workspace, edits: Edits) -> Iterator[tuple[Declared, str]]:
    """Yield each function with the fingerprint of the oldest code that had today's image.

    A function is left out if its last edit also changed its tag.
    """
    trees, memo = TreeReader(workspace.root, list(edits)), Memo()
    edits_left = {
        function.address: _EDITS_FOLLOWED for edited in edits.values() for function in edited
    }
    oldest = {}
    for sha, edited in edits.items():
        if not (functions := [function for function in edited if edits_left[function.address]]):
            continue
        with suppress(DectlError):  # this commit is broken, or older than the environment
            project = Project.open(trees.tree(sha), memo)
            environment = project.environment(workspace.environment.name, workspace.variables)
            then = project.reader.declared_in(environment, {f.location.file for f in functions})
            for function in functions:
                name = function.address.name.removeprefix(workspace.environment.owner.prefix)
                old = then.get(function.address._replace(name=name))
                if not (old and image_name(old.document) == image_name(function.document)):
                    edits_left[function.address] = 0
                    continue
                edits_left[function.address] -= 1
                if fingerprint := _fingerprint(project, old):
                    oldest[function.address] = function, fingerprint
    return iter(oldest.values())


def _fingerprint(project: Project, function: Declared) -> str | None:
    with suppress(DectlError):
        return project.reader.tagger.contexts.fingerprint(function)
    return None
