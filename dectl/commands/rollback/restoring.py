"""After a rollback: the commands that make the branch say what now runs."""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from dectl.git import CommitTree, Source
from dectl.model.address import Address, Kind
from dectl.model.command import Command, dectl
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Declared, Document
from dectl.model.forms.kinds.function import Image
from dectl.model.forms.pipeline import function_of
from dectl.model.forms.shapes import value_at
from dectl.model.masking import looks_like_credential
from dectl.plan.lifecycle.twins import renamed_since
from dectl.plan.plan import Plan
from dectl.project import Project
from dectl.project.templates.values import as_text
from dectl.workspace.workspace import Workspace

Objects = Mapping[Address, Declared]

_RESTORE = "Make Git agree"


def restoring_commands(workspace: Workspace, plan: Plan) -> list[Command]:
    """Restore objects' files with Git, but set variables one by one: their files hold much else."""
    assert plan.desired.commit
    today, sha = workspace.environment, plan.desired.commit.sha
    tree = CommitTree(workspace.root, sha)
    then = Project.open(tree).environment(today.name, workspace.variables)
    old, new = plan.desired.objects, workspace.project.load(today).desired.objects
    moved = [change.address for change in plan.changes if change.address in old]
    left_behind = _functions_left_behind(moved, old, new)
    others = [each for a, each in new.items() if a.kind is Kind.PIPELINE and a not in moved]
    shared = {function_of(each) for other in others for each in _deployments(other)}
    # Restoring a shared function's file would move its other pipelines, so these get a tag.
    pinned = [address for address in left_behind if left_behind[address] & shared]
    differing = {a for a in moved if old[a] != new.get(a)}.union(*left_behind.values())
    differing -= shared.difference(moved)
    differing |= renamed_since(plan.desired, plan.selected).keys()
    involved = {each[a].location.file for a in differing for each in (old, new) if a in each}
    files = {file for file in involved if _content(tree, file) != _content(workspace.tree, file)}
    files -= {new[address].location.file for address in pinned if address in new}
    words = {word for file in involved for word in re.findall(rb"\w+", _content(tree, file))}
    assignments = []
    for name, value in then.variables.items():
        if name.encode() in words and today.variables.get(name) != value:
            if isinstance(value, str | int | float) and not looks_like_credential(name, value):
                assignments.append(f"{name}={as_text(value)}")
            else:
                files.update(
                    e.variable_files[name] for e in (then, today) if name in e.variable_files
                )

    here = workspace.host.cwd.resolve()
    commands = []
    paths = {file: os.path.relpath(workspace.root / file, here) for file in sorted(files)}
    if tree.old_folder is not None:  # `git restore` cannot take a file from another path
        commands += [
            Command(_RESTORE, ("git", "show", f"{sha[:12]}:{tree.old_folder}{file}"), path)
            if _content(tree, file)
            else Command(_RESTORE, ("git", "rm", "--", path))
            for file, path in paths.items()
        ]
    elif files:
        commands.append(
            Command(_RESTORE, ("git", "restore", f"--source={sha[:12]}", "--", *paths.values()))
        )
    is_inside = here.is_relative_to(workspace.root)
    where = [
        *([] if is_inside else ["-C", os.path.relpath(workspace.root, here)]),
        "-e",
        today.name,
    ]
    if assignments:
        commands.append(dectl(_RESTORE, "set", *where, *assignments))
    if pinned:
        commands.append(dectl(_RESTORE, "import", *where, *pinned))
    return commands


def _functions_left_behind(
    moved: Collection[Address], old: Objects, new: Objects
) -> dict[Address, set[Address]]:
    """For each pipeline, the functions that stay, and whose files would give it another image."""

    def image(objects: Objects, deployment: Document) -> object:
        declared = objects.get(function_of(deployment))
        function = declared.document if declared else {}
        return Image.of(function | deployment), function.get("default_revision_number")

    return {
        address: {
            function_of(each)
            for each in _deployments(old[address])
            if "revision" not in each and image(old, each) != image(new, each)
        }.intersection(old).difference(moved)
        for address in moved
    }


def _deployments(declared: Declared) -> list[Document]:
    return value_at(declared.document, ("manifest", "function_deployments")) or []


def _content(source: Source, path: str) -> bytes:
    with suppress(FileNotFoundError, DectlError):
        return source.read(path)
    return b""
