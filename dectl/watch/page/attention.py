"""Whether all is well and, if not, what to do next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dectl.commands.drift.findings import Problem
from dectl.model.address import Address
from dectl.model.cluster.health import Condition
from dectl.model.command import Command, dectl, in_one_line
from dectl.report.holds import hold_texts
from dectl.watch.page.rows import CONDITIONS, Tone
from dectl.watch.reading import FieldValues, Finding, Reading
from dectl.watch.state import Failure, Stage, State

_STAGES = {
    Stage.FETCH: "Cannot fetch from Git",
    Stage.COMMIT: "The latest commit cannot be used",
    Stage.CLUSTER: "Cannot read the cluster",
    Stage.APPLY: "The latest commit is not fully applied",
    Stage.INTERNAL: "The round failed",
}
_DRIFT = {
    Problem.EDITED: "Edited on the cluster",
    Problem.DELETED: "Deleted on the cluster",
    Problem.UNSTAMPED: "No owner stamp",
    Problem.OTHER_OWNER: "Owned by someone else",
    Problem.CANNOT_TELL: "Differs from Git",
}


@dataclass(frozen=True)
class Concern:
    tone: Tone
    title: str
    tally: str
    """How the banner counts it, after a number; empty if the title says it all."""
    address: Address | None = None
    lines: Sequence[str | None] = ()
    commands: Sequence[tuple[str, str]] = ()
    """Each is a label and a line to paste."""
    fields: Sequence[FieldValues] = ()
    headline: str = ""
    """What the banner says in place of the title."""


@dataclass(frozen=True)
class Banner:
    """The top of the page, which sums it up."""

    tone: Tone
    headline: str
    detail: str
    is_stale: bool = False
    """What the page shows of the cluster may no longer be so."""


def banner(state: State, found: Sequence[Concern], now: float) -> Banner:
    last, reading = state.last, state.reading
    if state.is_stuck(now):
        detail = "No round has finished in time. Read the watcher's log, and restart it."
        return Banner(Tone.BAD, "Stale: the watcher is stuck", detail, is_stale=True)
    is_stale = state.has_stale_reading
    if found:
        counts = Counter(each.tally for each in found if each.tally)
        parts = [each.headline or each.title for each in found if not each.tally]
        parts += [f"{count} {tally}" for tally, count in counts.items()]
        headline = " · ".join(dict.fromkeys(parts))
        return Banner(found[0].tone, headline, "", is_stale)
    if state.applying:
        return Banner(Tone.BUSY, "Applying", state.applying.commit.subject)
    if not last or not reading:
        return Banner(Tone.IDLE, "Waiting for the first round", "Nothing has been read yet.")
    if is_stale or not last.in_sync:
        return Banner(Tone.WARN, "Not known to be in sync", last.summary, is_stale)
    if not reading.objects:
        return Banner(Tone.IDLE, "Nothing is declared", f"Push a pipeline to {state.ref}.")
    states = Counter(each.health.condition for each in reading.objects if each.health)
    pipelines = ", ".join(f"{n} {CONDITIONS[each][1].lower()}" for each, n in states.most_common())
    detail = f"The cluster matches {state.ref}." + (pipelines and f" Pipelines: {pipelines}.")
    if states[Condition.ROLLING]:
        return Banner(Tone.BUSY, "Rolling out", detail)
    return Banner(Tone.GOOD, "All is well", detail)


def concerns(state: State) -> list[Concern]:
    """The gravest first."""
    found = [_failure(each, state) for each in state.last.failures] if state.last else []
    if reading := state.reading:
        found += _unhealthy(reading)
        found += map(_drifted, reading.drift)
        found += _held_up(reading, state)
    return sorted(found, key=lambda each: each.tone is not Tone.BAD)


def _failure(failure: Failure, state: State) -> Concern:
    look = {
        Stage.FETCH: Command("Look", ("git", "fetch", state.ref.partition("/")[0])),
        Stage.COMMIT: _dectl(state, "Look", "validate"),
        Stage.CLUSTER: _dectl(state, "Look", "doctor"),
        Stage.APPLY: _dectl(state, "Look", "plan"),
    }.get(failure.stage)
    commands = _labelled(look)
    if failure.next_commands:
        commands.append(("Next", in_one_line(failure.next_commands)))
    lines = [failure.location, failure.message, failure.hint]
    if failure.stage in (Stage.COMMIT, Stage.APPLY):
        lines.append(f"If the commit is at fault, fix or revert it on {state.ref}.")
    title = _STAGES[failure.stage]
    headline = "The apply failed" if failure.stage is Stage.APPLY else ""
    return Concern(Tone.BAD, title, "", lines=lines, commands=commands, headline=headline)


def _unhealthy(reading: Reading) -> Iterator[Concern]:
    shown = {finding.address for finding in reading.drift}
    for pipeline, health in reading.unhealthy:
        shown.add(pipeline.address)
        tone, title = CONDITIONS[health.condition]
        commands = _labelled(*pipeline.next_commands)
        yield Concern(tone, title, "unhealthy", pipeline.address, [health.detail], commands)
    for finding in reading.findings:
        if finding.address not in shown:
            lines, commands = (finding.detail, finding.remedy.advice), _remedy_commands(finding)
            yield Concern(Tone.BAD, "Unhealthy", "unhealthy", finding.address, lines, commands)


def _drifted(finding: Finding) -> Concern:
    others = ", ".join(map(str, finding.remedy.also_discards))
    warning = others and f"The apply also discards the edits to {others}."
    return Concern(
        Tone.WARN,
        _DRIFT[finding.problem],
        "drifted",
        finding.address,
        (finding.detail, finding.remedy.advice, warning),
        _remedy_commands(finding),
        (*finding.edits, *finding.differences),
    )


def _remedy_commands(finding: Finding) -> list[tuple[str, str]]:
    return _labelled(finding.remedy.keep, finding.remedy.discard, finding.remedy.repair)


def _held_up(reading: Reading, state: State) -> Iterator[Concern]:
    """Holds, blocked changes, and a plan that nothing is applying."""
    changes = {change.address: change for change in reading.changes}
    for hold in reading.holds:
        if hold.image or not any(e.is_held and e.address == hold.address for e in reading.objects):
            yield Concern(Tone.WARN, "Held", "held", hold.address, hold_texts([hold]))
    for held in (each for each in reading.objects if each.is_held):
        change = changes.pop(held.address, None)
        way_out = change.block.way_out if change and change.block else None
        own = hold_texts(h for h in reading.holds if h.address == held.address and not h.image)
        lines = (f"It stays at {held.commit} until Git agrees.", *own, way_out)
        commands = _labelled(_dectl(state, "Look", "history", held.address))
        yield Concern(Tone.WARN, "Held by a rollback", "held", held.address, lines, commands)
    for finding in reading.findings:
        changes.pop(finding.address, None)
    for address, change in changes.items():
        if block := change.block:
            title = f"Blocked ({block.guard})"
            lines = (f"{change.action}: {change.reason}", block.way_out)
            commands = _labelled(_dectl(state, "Look", "plan"))
            yield Concern(Tone.WARN, title, "blocked", address, lines, commands)
    waiting = [change for change in changes.values() if change.can_run]
    has_failed = state.last and state.last.failures
    if waiting and not (state.applying or has_failed):
        title = "1 change waits" if len(waiting) == 1 else f"{len(waiting)} changes wait"
        who = "The next round tries to apply." if state.applies else "This watcher only reports."
        commands = _labelled(_dectl(state, "Review", "plan"), _dectl(state, "Apply", "apply"))
        where = f"Run these in a checkout of {state.ref}."
        yield Concern(Tone.WARN, title, "", lines=[f"{who} {where}"], commands=commands)


def _dectl(state: State, label: str, *arguments: str | Address) -> Command:
    return dectl(label, *arguments, "-e", state.environment)


def _labelled(*commands: Command | None) -> list[tuple[str, str]]:
    return [(command.label, str(command)) for command in commands if command]
