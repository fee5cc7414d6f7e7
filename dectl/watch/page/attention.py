"""Whether all is well and, if not, what to do next."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dectl.watch.page.rows import CONDITIONS, Tone
from dectl.watch.state import Failure, Json, Reading, Stage, State

_STAGES = {
    Stage.FETCH: "Cannot fetch from Git",
    Stage.COMMIT: "The latest commit cannot be used",
    Stage.CLUSTER: "Cannot read the cluster",
    Stage.APPLY: "The latest commit is not fully applied",
    Stage.INTERNAL: "The round failed",
}
_DRIFT = {
    "edited": "Edited on the cluster",
    "deleted": "Deleted on the cluster",
    "unstamped": "No owner stamp",
    "other-owner": "Owned by someone else",
    "cannot-tell": "Differs from Git",
}
_STEPS = {"apply": "Deploy again", "rollback": "Roll back"}


@dataclass(frozen=True)
class Concern:
    tone: Tone
    title: str
    tally: str
    """How the verdict counts it, after a number; empty if the title says it all."""
    address: str = ""
    lines: Sequence[str | None] = ()
    commands: Sequence[tuple[str, str]] = ()
    fields: Sequence[Json] = ()
    headline: str = ""
    """What the verdict says in place of the title."""


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    detail: str
    is_stale: bool = False
    """What the page shows of the cluster may no longer be so."""


def verdict(state: State, found: Sequence[Concern], now: float) -> Verdict:
    last, reading = state.last, state.reading
    if state.is_stuck(now):
        detail = "No round has finished in time. Read the watcher's log, and restart it."
        return Verdict(Tone.BAD, "Stale: the watcher is stuck", detail, is_stale=True)
    is_stale = state.has_stale_reading
    if found:
        counts = Counter(each.tally for each in found if each.tally)
        parts = [each.headline or each.title for each in found if not each.tally]
        parts += [f"{count} {tally}" for tally, count in counts.items()]
        headline = " · ".join(dict.fromkeys(parts))
        return Verdict(found[0].tone, headline, "", is_stale)
    if state.applying:
        return Verdict(Tone.BUSY, "Applying", state.applying.commit.subject)
    if not last or not reading:
        return Verdict(Tone.IDLE, "Waiting for the first round", "Nothing has been read yet.")
    if is_stale or not last.in_sync:
        return Verdict(Tone.WARN, "Not known to be in sync", last.summary, is_stale)
    if not reading.objects:
        return Verdict(Tone.IDLE, "Nothing is declared", f"Push a pipeline to {state.ref}.")
    states = Counter(each["health"]["condition"] for each in reading.objects if each.get("health"))
    pipelines = ", ".join(f"{n} {CONDITIONS[each][1].lower()}" for each, n in states.most_common())
    detail = f"The cluster matches {state.ref}." + (pipelines and f" Pipelines: {pipelines}.")
    if states["rolling"]:
        return Verdict(Tone.BUSY, "Rolling out", detail)
    return Verdict(Tone.GOOD, "All is well", detail)


def concerns(state: State) -> list[Concern]:
    """The gravest first."""
    found = [_failure(each, state) for each in state.last.failures] if state.last else []
    if reading := state.reading:
        found += _unhealthy(reading)
        found += map(_drifted, reading.drift)
        found += _held_up(reading, state)
    return sorted(found, key=lambda each: each.tone is not Tone.BAD)


def _failure(failure: Failure, state: State) -> Concern:
    command = {
        Stage.FETCH: shlex.join(("git", "fetch", state.ref.partition("/")[0])),
        Stage.COMMIT: _dectl(state, "validate"),
        Stage.CLUSTER: _dectl(state, "doctor"),
        Stage.APPLY: _dectl(state, "plan"),
    }.get(failure.stage)
    lines = [failure.location, failure.message]
    commands = [("Look", command)] if command else []
    if failure.hint and failure.hint.startswith("dectl ") and not failure.hint.endswith("."):
        commands.append(("Next", failure.hint))
    else:
        lines.append(failure.hint)
    if failure.stage in (Stage.COMMIT, Stage.APPLY):
        lines.append(f"If the commit is at fault, mend or revert it on {state.ref}.")
    title = _STAGES[failure.stage]
    headline = "The apply failed" if failure.stage is Stage.APPLY else ""
    return Concern(Tone.BAD, title, "", lines=lines, commands=commands, headline=headline)


def _unhealthy(reading: Reading) -> Iterator[Concern]:
    for each in reading.problems:
        tone, title = CONDITIONS[each["condition"]]
        commands = [(_STEPS.get(step.split()[1], "Look"), step) for step in each["next"]]
        yield Concern(tone, title, "unhealthy", each["address"], [each["detail"]], commands)
    told = {each["address"] for each in (*reading.problems, *reading.drift)}
    for each in reading.findings:
        if each["address"] not in told:
            lines = (each["detail"], each["advice"])
            yield Concern(Tone.BAD, "Unhealthy", "unhealthy", each["address"], lines, _ways(each))


def _drifted(finding: Json) -> Concern:
    others = ", ".join(finding["also_discards"])
    warning = others and f"The apply also discards the edits to {others}."
    return Concern(
        Tone.WARN,
        _DRIFT[finding["kind"]],
        "drifted",
        finding["address"],
        (finding["detail"], finding["advice"], warning),
        _ways(finding),
        [*finding["fields"], *finding["differences"]],
    )


def _ways(finding: Json) -> list[tuple[str, str]]:
    return [(way.title(), finding[way]) for way in ("keep", "discard", "repair") if finding[way]]


def _held_up(reading: Reading, state: State) -> Iterator[Concern]:
    """Holds, blocked changes, and a plan that nothing is applying."""
    changes = {each["address"]: each for each in reading.plan["changes"]} if reading.plan else {}
    for each in reading.objects:
        if each["held"]:
            address = each["address"]
            way_out = changes.pop(address, {}).get("way_out")
            lines = (f"It stays at {each['commit']} until Git agrees.", way_out)
            commands = [("Look", _dectl(state, "history", address))]
            yield Concern(Tone.WARN, "Held by a rollback", "held", address, lines, commands)
    for each in reading.findings:
        changes.pop(each["address"], None)
    for address, change in changes.items():
        if guard := change["blocked_by"]:
            lines = (f"{change['action']}: {change['reason']}", change["way_out"])
            commands = [("Look", _dectl(state, "plan"))]
            yield Concern(Tone.WARN, f"Blocked ({guard})", "blocked", address, lines, commands)
    waiting = [each for each in changes.values() if not (each["blocked_by"] or each["skipped_for"])]
    has_failed = state.last and state.last.failures
    if waiting and not (state.applying or has_failed):
        title = "1 change waits" if len(waiting) == 1 else f"{len(waiting)} changes wait"
        who = "The next round tries to apply." if state.applies else "This watcher only reports."
        commands = [("Review", _dectl(state, "plan")), ("Apply", _dectl(state, "apply"))]
        where = f"Run these in a checkout of {state.ref}."
        yield Concern(Tone.WARN, title, "", lines=[f"{who} {where}"], commands=commands)


def _dectl(state: State, *words: str) -> str:
    return shlex.join(("dectl", *words, "-e", state.environment))
