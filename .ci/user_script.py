"""A user's program, which .ci/smoke type-checks and runs against the installed wheel."""

import threading
from typing import assert_type

import dectl
from dectl import Applied, Backend, Change, Diagnostic, Plan, Workspace


def right(workspace: Workspace) -> None:
    assert_type(dectl.validate(workspace).diagnostics, tuple[Diagnostic, ...])
    plan = assert_type(dectl.make_plan(workspace, dectl.PlanOptions(prune=True)), Plan)
    assert_type(plan.changes, tuple[Change, ...])
    assert_type(workspace.backend, Backend)
    applied = dectl.apply_plan(
        workspace,
        plan,
        dectl.ApplyOptions(timeout=60),
        on_progress=lambda step: print(step.address, step.message),
        cancel=threading.Event(),
    )
    assert assert_type(applied, Applied).succeeded
    assert not dectl.check_drift(workspace).findings
    assert all(each.declared for each in dectl.get_status(workspace))


def wrong(workspace: Workspace, failure: dectl.DectlError) -> None:
    dectl.make_plans(workspace)  # type: ignore[attr-defined]
    dectl.make_plan("examples/thumbnails")  # type: ignore[arg-type]
    dectl.PlanOptions(purge=True)  # type: ignore[call-arg]
    dectl.ApplyOptions(timeout="1m")  # type: ignore[arg-type]
    dectl.apply_plan(workspace, dectl.plan_rollback(workspace), cancel=True)  # type: ignore[arg-type]
    print(dectl.check_drift(workspace).finding)  # type: ignore[attr-defined]
    print(dectl.get_status(workspace)[0].name)  # type: ignore[attr-defined]
    print(failure.diagnostics[0].text)  # type: ignore[attr-defined]


with Workspace() as opened:
    right(opened)
