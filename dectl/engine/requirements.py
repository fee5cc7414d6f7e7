"""Whether an environment's `require` lets a plan's commit be applied."""

from collections.abc import Iterator

from dectl.git.ancestry import branch_tips
from dectl.model.diagnostics import Diagnostic, error, warning
from dectl.model.stamp import Commit
from dectl.plan.change import Plan
from dectl.workspace.workspace import Workspace


def unmet_requirements(workspace: Workspace, plan: Plan) -> Iterator[Diagnostic]:
    """Asked when applying, so that any branch can be planned."""
    require, commit, name = plan.desired.require, plan.desired.commit, workspace.environment.name
    if require is None:
        return
    if commit is None:
        message = f"{name} takes only commits, and Git knows of none for these files"
        yield error("require-commit", message, hint="Apply from a clone, with git on PATH.")
        return
    if require.branch:
        yield from _off_branch(workspace, commit, require.branch)
    if require.clean and commit.dirty:
        if workspace.variables:
            what = f"--var sets {', '.join(workspace.variables)}"
            hint = "Write the value with `dectl set`, and commit it."
        else:
            what, hint = "some are uncommitted", "Commit or stash what `git status` lists."
        yield error("require-clean", f"{name} takes only committed files, and {what}", hint=hint)


def foreseen_refusals(workspace: Workspace, plan: Plan) -> Iterator[Diagnostic]:
    """For a plan that is saved in order to be applied."""
    for found in unmet_requirements(workspace, plan):
        yield warning(found.code, f"apply would refuse this plan: {found.message}", hint=found.hint)


def _off_branch(workspace: Workspace, commit: Commit, branch: str) -> Iterator[Diagnostic]:
    tips = branch_tips(workspace.root, branch)
    if commit.sha in tips.values():
        return
    if tips:
        places = ", ".join(f"{name} is at {sha[:12]}" for name, sha in tips.items())
        why = f"this is {commit.sha[:12]} ({places})"
        hint = f"Merge into {branch}, and apply from there. To go back, use `dectl rollback`."
    else:
        why = "this clone has no such branch"
        hint = "Fetch it (in CI, `fetch-depth: 0`), or give `require.branch` its plain name."
    message = f"{workspace.environment.name} takes only the tip of {branch}, and {why}"
    yield error("require-branch", message, hint=hint)
