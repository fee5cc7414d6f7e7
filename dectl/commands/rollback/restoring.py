"""After a rollback: the commands that make the branch say what now runs."""

import os
import re
import shlex
from contextlib import suppress

from dectl.git import CommitTree, Source
from dectl.model.diagnostics import DectlError
from dectl.model.masking import looks_like_credential
from dectl.plan.change import Plan
from dectl.project import Project
from dectl.project.templates.values import as_text
from dectl.workspace.workspace import Workspace


def restoring_command(workspace: Workspace, plan: Plan) -> str | None:
    """Restore objects' files with Git, but set variables one by one: their files hold much else."""
    assert plan.desired.commit
    today, sha = workspace.environment, plan.desired.commit.sha
    tree = CommitTree(workspace.root, sha)
    then = Project.open(tree).environment(today.name, workspace.variables)
    old, new = plan.desired.objects, workspace.project.load(today).desired.objects
    differing = [
        c.address for c in plan.changes if c.address in old and old[c.address] != new.get(c.address)
    ]
    involved = {each[a].location.file for a in differing for each in (old, new) if a in each}
    files = {file for file in involved if _content(tree, file) != _content(workspace.tree, file)}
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
    if tree.moved_from is not None:  # `git restore` cannot take a file from another path
        commands += [
            f"git show {shlex.quote(f'{sha[:12]}:{tree.moved_from}{file}')} > {shlex.quote(path)}"
            if _content(tree, file)
            else shlex.join(["git", "rm", "--", path])
            for file, path in paths.items()
        ]
    elif files:
        commands.append(
            shlex.join(["git", "restore", f"--source={sha[:12]}", "--", *paths.values()])
        )
    if assignments:
        folder = (
            []
            if here.is_relative_to(workspace.root)
            else ["-C", os.path.relpath(workspace.root, here)]
        )
        commands.append(shlex.join(["dectl", "set", *folder, "-e", today.name, *assignments]))
    return " && ".join(commands) or None


def _content(source: Source, path: str) -> bytes:
    with suppress(FileNotFoundError, DectlError):
        return source.read(path)
    return b""
