"""Bringing a reading up to date with one step of an apply, without asking the cluster."""

from dataclasses import replace

from dectl.model.address import Kind
from dectl.model.cluster.health import Condition, Health
from dectl.model.cluster.observed import State
from dectl.model.results import Progress, Result, Step
from dectl.plan.change import Action
from dectl.watch.reading import ObjectState, Reading


def after_step(reading: Reading, progress: Progress) -> Reading:
    address, is_done = progress.address, progress.result is Result.DONE
    action = next((each.action for each in reading.changes if each.address == address), None)
    # A deploy or a verification saves nothing, so the object keeps the commit in its stamp.
    commit = None if action in (Action.DEPLOY, Action.VERIFY) else reading.commit.sha[:12]
    objects = [
        _object_after(each, progress, commit) if each.address == address else each
        for each in reading.objects
    ]
    if not is_done:
        return replace(reading, objects=tuple(objects))
    if action in (Action.DELETE, Action.FORGET):
        objects = [each for each in objects if each.address != address]
    return replace(
        reading,
        objects=tuple(objects),
        changes=tuple(each for each in reading.changes if each.address != address),
        findings=tuple(each for each in reading.findings if each.address != address),
    )


def _object_after(before: ObjectState, progress: Progress, commit: str | None) -> ObjectState:
    """`commit` is the one that the change stamps the object with, if it saves the object."""
    after = replace(before, has_progress=True)
    if progress.result is Result.DONE:
        after = replace(after, has_pending_change=False)
    if progress.step is Step.RESTORING:
        after = replace(after, commit=None)
    elif progress.result is Result.DONE or progress.step in (Step.SAVING, Step.DEPLOYING):
        after = replace(after, exists=True, commit=commit or before.commit)
    if progress.images:
        after = replace(after, images=progress.images)
    return _pipeline_after(after, progress) if before.address.kind is Kind.PIPELINE else after


def _pipeline_after(pipeline: ObjectState, progress: Progress) -> ObjectState:
    if progress.images and (flow := pipeline.flow):
        nodes = (replace(node, image=progress.images.get(node.name)) for node in flow.nodes)
        flow = replace(flow, nodes=tuple(nodes))
        pipeline = replace(pipeline, flow=flow, deployed_revision=progress.revision)
    if progress.result in (Result.DONE, Result.ROLLED_BACK):
        return replace(pipeline, status=State.READY, health=Health(Condition.READY, ""))
    if progress.result in (Result.FAILED, Result.TIMED_OUT):
        status, health = "", Health(Condition.UNKNOWN, progress.message)
    elif progress.step in (Step.DEPLOYING, Step.RESTORING):
        status, health = State.IN_PROGRESS, Health(Condition.ROLLING, "")
    elif progress.step is Step.VERIFYING:
        status, health = State.READY, Health(Condition.READY, "", is_unverified=True)
    else:
        return pipeline
    # An unhealthy pipeline stays unhealthy until it is done. Otherwise each retry ends its alert.
    is_unhealthy = pipeline.health is not None and not pipeline.health.ok
    return replace(pipeline, status=status, health=pipeline.health if is_unhealthy else health)
