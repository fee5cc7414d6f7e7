"""What happens to a pipeline as time passes.

There is no background worker. A deploy or a delete notes its future `steps` on the pipeline, and
the first request that comes after a step is due carries it out. The notes also hold the last
accepted `deploy` and the one that is `running`.
"""

from dataclasses import replace
from typing import Literal, TypedDict

from dectl.simulator.cluster import deploys, platform, resources, telemetry, traffic
from dectl.simulator.cluster.call import Call
from dectl.simulator.cluster.deploys import Deploy, ResolvedFunction
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Kind, Record

STALE_SECONDS = 5
_WAITING = "Waiting for pipeline to become ready..."

Effect = Literal["run", "fail", "crash", "remove"]


class Step(TypedDict):
    at: float
    status: str
    reason: str | None
    effect: Effect | None


def start(call: Call, pipeline: Record) -> Record:
    """Accept a deploy of the latest revision, in place of any rollout under way."""
    deploy = deploys.resolve(call, pipeline, latest_revision(call, pipeline))
    previous = pipeline.notes.get("deploy")
    first_attempt = not previous or previous["revision_number"] != deploy["revision_number"]
    begin = call.now + (STALE_SECONDS if call.on(Switch.STALE_STATUS) else 0)
    end = begin + call.settings.rollout_seconds
    steps = [_step(begin, "InProgress", _WAITING)]
    if call.on(Switch.FALSE_ERROR):
        steps = [
            _step(begin, "Error", "Not all functions are deployed yet"),
            _step((begin + end) / 2, "InProgress", _WAITING),
        ]
    if first_attempt and call.on(Switch.TRANSIENT_ERROR):
        outcome = _step(end, "Error", "Trigger subscriber is not ready: address not set", "fail")
    else:
        outcome = _outcome(call, deploy, end)
    if outcome["effect"] == "crash" and call.on(Switch.REASON_QUOTES_SECRETS):
        outcome["reason"] = f"{outcome['reason']}: exited with {_secrets_of(call, pipeline)}"
    if not call.on(Switch.DEPLOYED_ONCE_READY):
        _mark_deployed(call, pipeline, deploy)
    if call.on(Switch.DEPLOY_DATES_REVISION):
        call.update(latest_revision(call, pipeline))
    return _advance(call, pipeline.noting(deploy=deploy, steps=[*steps, outcome]))


def tear_down(call: Call, pipeline: Record) -> None:
    gone = _step(call.now + call.settings.rollout_seconds, "Deleting", None, "remove")
    _advance(call, pipeline.having(status="Deleting", reason=None).noting(steps=[gone]))


def break_down(call: Call, pipeline: Record, reason: str) -> None:
    """Stop a pipeline at once, because something that it needs is gone."""
    traffic.stop(call, pipeline, call.now)
    _advance(call, pipeline.having(status="Error", reason=reason).noting(steps=[], running=None))


def catch_up(call: Call) -> None:
    for pipeline in call.store.due(call.now):
        _advance(call, pipeline)


def latest_revision(call: Call, pipeline: Record) -> Record:
    return revision(call, pipeline, pipeline["last_revision_number"])


def revision(call: Call, pipeline: Record, number: int) -> Record:
    return call.get(Kind.PIPELINE_REVISION, parent=pipeline["guid"], number=number)


def is_rolling_out(pipeline: Record, revision: Record) -> bool:
    under_way = pipeline.due is not None
    return under_way and pipeline.notes["deploy"]["revision_number"] == revision["revision_number"]


def _step(at: float, status: str, reason: str | None, effect: Effect | None = None) -> Step:
    return {"at": at, "status": status, "reason": reason, "effect": effect}


def _outcome(call: Call, deploy: Deploy, at: float) -> Step:
    """The last step of a rollout, which depends on the faults that the fixture gives its images."""
    faults = {
        platform.image_fault(call, function["image"]) for function in deploy["functions"].values()
    }
    if any(_crashes(call, function) for function in deploy["functions"].values()):
        return _step(at, "Error", "RevisionMissing", "crash")
    if faults & {"hangs", "missing"}:
        return _step(at, "InProgress", _WAITING, "fail")
    return _step(at, "Ready", "Pipeline is ready and active.", "run")


def _secrets_of(call: Call, pipeline: Record) -> list[dict[str, str] | None]:
    manifest = latest_revision(call, pipeline)["manifest"]
    where = pipeline["kubernetes_cluster_vrn"], pipeline["namespace"]
    return [
        platform.secret(call.store, *where, name)
        for part in (manifest, *manifest["function_deployments"])
        for name in part.get("config", {}).get("secrets", [])
    ]


def _crashes(call: Call, function: ResolvedFunction) -> bool:
    fault = platform.image_fault(call, function["image"]) or ""
    if fault.startswith("needs ") and "max_memory" in function:
        return resources.is_less(function["max_memory"], fault.removeprefix("needs "))
    return fault == "crashes"


def _advance(call: Call, pipeline: Record) -> Record:
    """Carry out the steps that are due, and store the pipeline with the rest."""
    steps: list[Step] = list(pipeline.notes["steps"])
    while steps and steps[0]["at"] <= call.now:
        step = steps.pop(0)
        pipeline = pipeline.having(status=step["status"], reason=step["reason"])
        if step["effect"] == "crash":
            _log_crashes(call, pipeline, step["at"])
        match step["effect"]:
            case "run":
                _mark_deployed(call, pipeline, pipeline.notes["deploy"])
                pipeline = pipeline.noting(running=pipeline.notes["deploy"])
                traffic.start(call, pipeline, step["at"])
            case "fail" | "crash" if call.on(Switch.FAILED_DEPLOY_STOPS_OLD):
                pipeline = pipeline.noting(running=None)
                traffic.stop(call, pipeline, step["at"])
            case "remove":
                traffic.stop(call, pipeline, step["at"])
                call.store.remove(pipeline)
                return pipeline
    due = steps[0]["at"] if steps else None
    return call.store.save(replace(pipeline.noting(steps=steps), due=due))


def _log_crashes(call: Call, pipeline: Record, at: float) -> None:
    for name, function in pipeline.notes["deploy"]["functions"].items():
        if _crashes(call, function):
            telemetry.add_log(
                call.store,
                telemetry.resource(pipeline, name, function),
                round(at * telemetry.SECOND),
                "ERROR",
                f"Container {function['image']} exited before it became ready",
            )


def _mark_deployed(call: Call, pipeline: Record, deploy: Deploy) -> None:
    if not call.on(Switch.DEPLOYED_NEVER_CLEARED):
        flagged = {"parent = ?": pipeline["guid"], "deployed = ?": True}
        for older in call.store.select(Kind.PIPELINE_REVISION, flagged):
            call.store.save(older.having(deployed=False))
    call.store.save(revision(call, pipeline, deploy["revision_number"]).having(deployed=True))
