"""What runs, as a table, and what a health check found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from dectl.engine.status import ObjectStatus, holds_among
from dectl.model.cluster.health import Condition, Health
from dectl.model.cluster.observed import State
from dectl.model.command import DEPLOY_AGAIN, LOST_EVENTS, RECREATE, ROLL_BACK, Command, dectl
from dectl.report.holds import hold_lines, holds_json
from dectl.report.lines import Line, PlainView, Style, View, counted, table

HEADLINES = {
    Condition.READY: "Ready",
    Condition.ROLLING: "rolling out",
    Condition.NOT_RUNNING: "not running",
    Condition.ERROR: "in error",
    Condition.STUCK: "stuck",
    Condition.FAILING: "failing",
    Condition.UNKNOWN: "of unknown health",
    Condition.ABSENT: "absent",
    Condition.NOT_OWNED: "not owned",
}


def status_view(objects: Sequence[ObjectStatus]) -> View:
    rows = (row for status in objects for row in _rows(status))
    lines = table(("OBJECT", "STATUS", "REVISION", "COMMIT", "IMAGE", "NOTES"), rows)
    if holds := holds_among(objects):
        lines = chain(lines, [Line()], hold_lines(holds))
    data = {"objects": list(map(object_json, objects)), "holds": holds_json(holds)}
    return PlainView(lines if objects else [Line("Nothing is declared or owned.")], data)


def health_view(objects: Sequence[ObjectStatus], options: Sequence[str]) -> View:
    """`options` are added to every command shown."""
    status, verdict = status_view(objects), verdict_view(objects, options)
    return PlainView([*status.text(), Line(), *verdict.text()], status.json() | verdict.json())


def verdict_view(objects: Sequence[ObjectStatus], options: Sequence[str]) -> View:
    """Each pipeline that is unhealthy or has failed events, with what to do; then the totals."""
    lines, problems = [], []
    for status in objects:
        health = status.health
        if health is None or (health.ok and not health.has_failed_events):
            continue
        steps = next_commands(status, options)
        headline = "some events failed" if health.ok else HEADLINES[health.condition]
        lines += [
            Line(f"! {status.address}: {headline}", Style.YELLOW if health.ok else Style.RED),
            Line(f"    {health.detail}"),
            *(Line(f"    {step.label + ':':<14}{step}") for step in steps),
            Line(),
        ]
        if not health.ok:
            typed = list(map(str, steps))
            problems.append({"address": str(status.address), **_health_json(health), "next": typed})
    summary = _summary(objects, len(problems))
    data = {"healthy": not problems, "problems": problems, "summary": summary}
    return PlainView([*lines, Line(summary, Style.BOLD)], data)


def next_commands(status: ObjectStatus, options: Sequence[str]) -> list[Command]:
    """Return the commands that help with a troubled pipeline, each ending in `options`."""
    assert status.health
    address, condition = status.address, status.health.condition
    if condition is Condition.UNKNOWN:
        return [dectl("Look", "doctor", *options)]
    if status.is_deleted and not (status.pending and status.pending.block):
        return [dectl(RECREATE, "apply", "--target", address, *options)]
    if condition in (Condition.ABSENT, Condition.NOT_OWNED):
        return [dectl("Look", "plan", "--target", address, *options)]
    steps = [dectl("Look", "logs", address.name, "--severity", "ERROR", *options)]
    lost_events = dectl(LOST_EVENTS, "dead-letters", address.name, *options)
    if condition is Condition.READY:
        return [*steps, lost_events]
    if status.can_deploy_again and condition is not Condition.FAILING:
        steps.append(dectl(DEPLOY_AGAIN, "apply", "--target", address, *options))
    if status.can_roll_back:
        steps.append(dectl(ROLL_BACK, "rollback", address, *options))
    if condition is Condition.FAILING:  # last, so that a broker that is down holds up no rollback
        steps.append(lost_events)
    return steps


def _summary(objects: Sequence[ObjectStatus], unhealthy: int) -> str:
    checked = [each.health for each in objects if each.health]
    unchecked = [each.unchecked for each in objects if each.unchecked]
    if unhealthy:
        sentences = [f"Unhealthy: {unhealthy} of {_tally(checked)}."]
    else:
        read = [each for each in checked if each.is_checked]
        groups = {
            "Healthy": [each for each in read if not each.has_failed_events],
            "Some events failed": [each for each in read if each.has_failed_events],
            "No fault seen, events not read": [each for each in checked if not each.is_checked],
        }
        sentences = [f"{verdict}: {_tally(some)}." for verdict, some in groups.items() if some]
    if unchecked:
        sentences.append(f"Not checked: {_tally(unchecked)}.")
    return " ".join(sentences) or "There is no pipeline to check."


def _tally(healths: Sequence[Health]) -> str:
    counts = Counter(HEADLINES[health.condition] for health in healths)
    parts = ", ".join(f"{count} {headline}" for headline, count in counts.most_common())
    return f"{counted(len(healths), 'pipeline')} ({parts})"


def _rows(status: ObjectStatus) -> Iterator[tuple[Sequence[str], Style]]:
    data, live = object_json(status), status.live
    revision = str(data["deployed_revision"] or data["revision"] or "")
    notes = [
        note
        for note, applies in (
            ("held by a rollback", data["held"]),
            ("protected", data["protected"]),
            ("no longer declared", not status.declared),
            (data["pending"], live and status.pending and not data["held"]),
            (data["reason"], data["status"] != State.READY and not status.pending),
            (_health_note(status), True),
        )
        if applies and note
    ]
    is_pipeline = live is not None and live.deployed is not None
    image = "" if is_pipeline else "".join(status.images.values())
    state = data["status"] or ("present" if live else "absent")
    is_red = status.is_unhealthy or state == State.ERROR
    style = Style.RED if is_red else Style.YELLOW if status.pending else Style.PLAIN
    yield (data["address"], state, revision, data["commit"] or "", image, "; ".join(notes)), style
    if is_pipeline:
        for name, running in status.images.items():
            yield (f"  {name}", "", "", "", running, ""), Style.DIM


def _health_note(status: ObjectStatus) -> str | None:
    """What the health check found that the cluster's own status does not show."""
    health = status.health
    if health and health.condition in (Condition.STUCK, Condition.FAILING, Condition.UNKNOWN):
        return HEADLINES[health.condition]
    return health.detail if health and health.condition is Condition.READY else None


def object_json(status: ObjectStatus) -> dict[str, Any]:
    live = status.live
    stamp = live.stamp if live else None
    return {
        "address": str(status.address),
        "declared": status.declared,
        "exists": live is not None,
        "status": (live and live.status.state) or None,
        "reason": (live and live.status.reason) or None,
        "revision": (live and live.revision) or None,
        "deployed_revision": live and live.deployed_revision,
        "owner": stamp and str(stamp.owner),
        "commit": str(stamp.commit) if stamp and stamp.commit else None,
        "held": bool(stamp and stamp.held),
        "protected": bool(stamp and stamp.protected),
        "images": dict(status.images),
        "pending": status.pending and status.pending.reason,
    } | ({"health": _health_json(status.health)} if status.health else {})


def _health_json(health: Health) -> dict[str, str]:
    return {"condition": health.condition, "detail": health.detail}
