"""What an apply needs and a plan does not: a commit that `require` allows, and secret values."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from dectl.git.ancestry import branch_tips
from dectl.model.address import Address
from dectl.model.diagnostics import Diagnostic, error, warning
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds import KINDS
from dectl.model.stamp import Commit
from dectl.plan.changes.secrets import declared_secrets
from dectl.plan.plan import Plan
from dectl.workspace.workspace import Workspace


def unmet_requirements(workspace: Workspace, plan: Plan) -> Iterator[Diagnostic]:
    """Yield an error for each `require` setting that the plan's commit does not meet."""
    name = workspace.environment.name
    for_preview = (
        f"If {name} is only for previews, put `require: null` under it in dectl.yaml: "
        "a preview is applied from a branch, with --var."
    )
    for unmet in _unmet(workspace, plan):
        yield replace(unmet, hint=for_preview) if workspace.has_many_prefixes else unmet


def _unmet(workspace: Workspace, plan: Plan) -> Iterator[Diagnostic]:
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
    """Yield the unmet requirements as warnings, for a plan that is saved to apply later."""
    for unmet in unmet_requirements(workspace, plan):
        yield warning(unmet.code, f"apply would refuse this plan: {unmet.message}", hint=unmet.hint)


def missing_values(plan: Plan) -> list[Diagnostic]:
    """Return an error for each secret that the apply could neither send nor compare."""
    if not plan.options.sends_secrets:
        return list(_without_credentials(plan))
    writes = (change for change in plan.changes if not change.disowns)
    needed = {need for change in writes for need in (change.address, *change.needs)}
    hint = "Nothing was changed. Supply the values, or keep the cluster's with --skip-secrets."
    return [
        error(
            "secret-missing",
            f"{a} cannot be sent {secret.values.missing_note}",
            secret.location,
            hint,
        )
        for a, secret in declared_secrets(plan.desired, plan.selected | needed).items()
        if secret.values.missing
    ] + list(_placeholders(plan.desired, needed))


def _without_credentials(plan: Plan) -> Iterator[Diagnostic]:
    """Refuse to create an object that needs credentials in a run that sends none."""
    for change in plan.changes:
        secret = plan.desired.credentials.get(change.address)
        live = None if change.deletes else change.live
        has_some = live and KINDS[change.address.kind].sources(live.spec)
        if secret and not (has_some or change.block):
            message = f"{change.address} needs its credentials, and this run sends none"
            hint = "Nothing was changed. Apply it with its values, and without --skip-secrets."
            yield error("secret-missing", message, secret.location, hint)


def _placeholders(desired: Desired, needed: Collection[Address]) -> Iterator[Diagnostic]:
    hint = (
        "Nothing was changed. Fill in the values, or keep the cluster's with --skip-secrets.\n"
        "A real value that holds such signs can be given under `entries` in dectl.yaml."
    )
    for address, secret in declared_secrets(desired, needed).items():
        if secret.values.unfilled:
            keys = ", ".join(secret.values.unfilled)
            message = f"{address} cannot be sent with an unfilled placeholder for {keys}"
            yield error("placeholder", message, secret.location, hint)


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
