"""Commands that make a project's files say again what an earlier commit said."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from dectl.git import CommitTree, Source
from dectl.git.history import first_parents
from dectl.git.repository import Repository, has_repository
from dectl.model.address import Address, Kind
from dectl.model.command import Command, dectl
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Declared, Desired, Document
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import function_of
from dectl.model.forms.shapes import value_at
from dectl.model.masking import looks_like_credential
from dectl.model.record import image_key
from dectl.project import Project
from dectl.project.objects.renames import names_among, renamed
from dectl.project.templates.source_tag import awaits_source_tag
from dectl.project.templates.values import as_text
from dectl.workspace.follower import Follower
from dectl.workspace.past import cached_commit_reader
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace

Objects = Mapping[Address, Declared]

TAKE_BACK = "Take it back"
COMMITS_SEARCHED = 30


def declared_deployments(declared: Declared) -> list[Document]:
    return value_at(declared.document, ("manifest", "function_deployments")) or []


def declared_image(objects: Objects, deployment: Document) -> Document:
    """Return the fields that decide a deployment's image: its own, over its function's."""
    function = objects.get(function_of(deployment))
    return {**(function.document if function else {}), **deployment}


def declared_images(objects: Objects, address: Address) -> dict[str, str]:
    """Return, by their keys, the names of the images that the files give a function or pipeline."""
    if (declared := objects.get(address)) is None:
        return {}
    images = [declared.document]
    if address.kind is not Kind.FUNCTION:
        unpinned = (d for d in declared_deployments(declared) if "revision" not in d)
        images = [declared_image(objects, deployment) for deployment in unpinned]
    return {image_key(image): image_name(image) for image in images if "artifact_source" in image}


def earlier_commits(workspace: Workspace, sha: str) -> Iterator[tuple[str, Desired]]:
    """Yield a commit and some before it, newest first, each with what it declared."""
    read = cached_commit_reader(workspace)
    today = workspace.load().desired.objects if workspace.environment.lifecycle.moved else {}
    for entry in first_parents(workspace.root, sha, COMMITS_SEARCHED):
        if desired := read(entry.sha):
            yield entry.sha, as_named_today(workspace, desired, today)


def as_named_today(workspace: Workspace, earlier: Desired, today: Objects) -> Desired:
    """Give an earlier commit's objects the names that today's files have for them."""
    return renamed(earlier, names_among(today, earlier.objects, workspace.environment.lifecycle))


def command_options(workspace: Workspace, values: Mapping[str, str] | None = None) -> list[str]:
    """Return the options of a suggested command. `values` replace or add to its `--var`s."""
    options = list(shared_options(workspace, folder=not isinstance(workspace, Follower)))
    for name, value in (values or {}).items():
        old = f"{name}={workspace.variables.get(name)}"
        if name in workspace.variables and old in options:
            options[options.index(old)] = f"{name}={value}"
        else:
            options += ["--var", f"{name}={value}"]
    return options


def tag_variable(
    workspace: Workspace, project: Project, address: Address, image: str, wanted: str
) -> dict[str, str]:
    """Find the variable, and the value for it, that changes an object's `image` to `wanted`."""
    name, given = workspace.environment.name, workspace.variables
    old_tag, new_tag = image.rpartition(":")[2], wanted.rpartition(":")[2]
    for key, value in _scalars(project.environment(name, given).variables):
        if not value or value not in old_tag or looks_like_credential(key, value):
            continue
        before, _, after = old_tag.partition(value)
        candidate = {key: new_tag.removeprefix(before).removesuffix(after)}
        with suppress(DectlError):
            objects = project.load(project.environment(name, given | candidate)).desired.objects
            images = declared_images(objects, address).values()
            if wanted in images and image not in images:
                return candidate
    return {}


def _scalars(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _scalars(value, f"{prefix}{name}.")
        elif isinstance(value, str | int | float):
            yield f"{prefix}{name}", as_text(value)


def edits_back_to(
    workspace: Workspace, sha: str, old: Objects, new: Objects, addresses: Collection[Address]
) -> list[Command]:
    """Return the commands that make `addresses` as commit `sha` declared them.

    Git restores the objects' files. Variables are set one by one, since their files hold much else.
    A file that would bring an old name back is edited by `import --ref`. `old` has today's names.
    Code is taken back by reverting the commits that changed it.
    """
    has_new_code = any(_has_other_source_tag(old.get(a), new.get(a)) for a in addresses)
    if has_new_code and (reverting := _reverting(workspace, sha, addresses)):
        return reverting
    today, tree = workspace.environment, CommitTree(workspace.root, sha)
    then = Project.open(tree).environment(today.name, workspace.variables)
    commit = workspace.load().desired.commit if isinstance(workspace, Follower) else None
    now = CommitTree(workspace.root, commit.sha) if commit else workspace.tree
    involved = {
        objects[a].location.file for a in addresses for objects in (old, new) if a in objects
    }
    renaming = _files_with_renames(workspace, sha, old, new)
    edited = sorted(
        a
        for a in addresses
        if a in old and a in new and old[a] != new[a]
        if renaming & {old[a].location.file, new[a].location.file}
    )
    files = {file for file in involved - renaming if _content(tree, file) != _content(now, file)}
    words = {word for file in involved for word in re.findall(rb"\w+", _content(tree, file))}
    assignments = []
    for name, value in then.variables.items():
        if name.encode() in words and today.variables.get(name) != value:
            is_plain = isinstance(value, str | int | float) and not awaits_source_tag(value)
            if is_plain and not looks_like_credential(name, value):
                assignments.append(f"{name}={as_text(value)}")
            else:
                files.update(
                    e.variable_files[name] for e in (then, today) if name in e.variable_files
                )
    commands = _restoring(workspace, tree, sha, files)
    if assignments:
        commands.append(dectl(TAKE_BACK, "set", *command_options(workspace), *assignments))
    if edited:
        options = command_options(workspace)
        commands.append(dectl(TAKE_BACK, "import", *options, "--ref", sha[:12], *edited))
    return commands or _reverting(workspace, sha, addresses)


def _has_other_source_tag(old: Declared | None, new: Declared | None) -> bool:
    if not (old and new and old.build and old.build.has_source_tag):
        return False
    return bool(old.document["image_tag"] != new.document["image_tag"])


def _files_with_renames(workspace: Workspace, sha: str, old: Objects, new: Objects) -> set[str]:
    """Return the files, then and now, of the objects whose name or references have been moved."""
    if not workspace.environment.lifecycle.moved:
        return set()
    as_written = workspace.load_at(sha).desired.objects
    touched = [a for a in old if old[a] != as_written.get(a)]
    return {objects[a].location.file for a in touched for objects in (old, new) if a in objects}


def _restoring(
    workspace: Workspace, tree: CommitTree, sha: str, files: Collection[str]
) -> list[Command]:
    git, folder = _git(workspace)
    commands, restored = [], []
    for file in sorted(files):
        path = os.path.relpath(workspace.root / file, folder)
        if in_submodule := _restoring_in_submodule(workspace, tree, sha, file):
            commands.append(in_submodule)
        elif tree.old_folder is None:
            restored.append(path)
        elif _content(tree, file):  # `git restore` cannot take a file from another path
            words = (*git, "show", f"{sha[:12]}:{tree.old_folder}{file}")
            output = os.path.relpath(workspace.root / file, _shell_folder(workspace))
            commands.append(Command(TAKE_BACK, words, output))
        else:
            commands.append(Command(TAKE_BACK, (*git, "rm", "--", path)))
    if restored:
        commands.append(
            Command(TAKE_BACK, (*git, "restore", f"--source={sha[:12]}", "--", *restored))
        )
    return commands


def _restoring_in_submodule(
    workspace: Workspace, tree: CommitTree, sha: str, file: str
) -> Command | None:
    """Restore a submodule's file, from the commit that the submodule was at. None if in none."""
    parents = (workspace.root / parent for parent in reversed(Path(file).parents[:-1]))
    if not (submodules := list(filter(has_repository, parents))):
        return None
    outer = Repository.require(workspace.root)
    prefix = outer.prefix if tree.old_folder is None else tree.old_folder
    commit: str | None = sha
    for folder in submodules:
        link = f"{commit}:{prefix}{folder.relative_to(outer.folder).as_posix()}"
        commit = commit and outer.ask("rev-parse", "--verify", link)
        outer, prefix = Repository(folder, folder), ""
    git = ("git", "-C", os.path.relpath(outer.top, _shell_folder(workspace)))
    action = ("restore", f"--source={commit[:12]}") if commit else ("rm",)
    return Command(
        TAKE_BACK, (*git, *action, "--", os.path.relpath(workspace.root / file, outer.top))
    )


def _reverting(workspace: Workspace, sha: str, addresses: Collection[Address]) -> list[Command]:
    """Return a `git revert` of the commits since `sha` that changed the objects in any way.

    This covers changes outside the objects' own files, such as to their code or to `defaults`.
    """
    changing: list[str] = []
    with suppress(DectlError):
        head = workspace.load().desired.commit
        if not (head and addresses):
            return []
        commits = earlier_commits(workspace, head.sha)
        for (newer_sha, newer), (older_sha, older) in pairwise(commits):
            if newer_sha.startswith(sha):
                break
            if any(newer.objects.get(a) != older.objects.get(a) for a in addresses):
                changing.append(newer_sha[:12])
            if older_sha.startswith(sha) and changing:
                git, _ = _git(workspace)
                return [Command(TAKE_BACK, (*git, "revert", "--no-commit", "-m", "1", *changing))]
    return []


def _git(workspace: Workspace) -> tuple[tuple[str, ...], Path]:
    """Return how a Git command for this project begins, and the folder that its paths start at."""
    here, repository = _shell_folder(workspace), Repository.find(_shell_folder(workspace))
    if repository and repository.top == Repository.require(workspace.root).top:
        return ("git",), here
    return ("git", "-C", str(workspace.root)), workspace.root


def _shell_folder(workspace: Workspace) -> Path:
    """Return the folder that a command will be run in. For `watch`, that is the project's root."""
    return workspace.root if isinstance(workspace, Follower) else workspace.host.cwd.resolve()


def _content(source: Source, path: str) -> bytes:
    with suppress(FileNotFoundError, DectlError):
        return source.read(path)
    return b""
