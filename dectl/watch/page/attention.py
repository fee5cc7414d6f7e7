"""Whether all is well and, if not, what to do next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from dectl.commands.drift.findings import Problem
from dectl.commands.drift.view import REACHES
from dectl.model.address import Address
from dectl.model.cluster.health import Condition
from dectl.model.command import Command, dectl, in_one_line
from dectl.report.holds import hold_texts
from dectl.report.lines import counted
from dectl.watch.page.rows import CONDITIONS, RESULT_TONES, Tone, waves
from dectl.watch.reading import CommitInfo, FieldValues, Finding, Reading
from dectl.watch.state import Applying, Detail, Failure, Stage, State

_STAGES = {
    Stage.FETCH: "Cannot fetch from Git",
    Stage.COMMIT: "The latest commit cannot be used",
    Stage.CLUSTER: "Cannot read the cluster",
    Stage.APPLY: "Not fully applied",
    Stage.INTERNAL: "The round failed",
}
_DRIFT = {
    Problem.EDITED: "Edited on the cluster",
    Problem.DELETED: "Deleted on the cluster",
    Problem.UNSTAMPED: "No owner stamp",
    Problem.OTHER_OWNER: "Owned by someone else",
    Problem.TWIN: "Has a twin",
    Problem.CANNOT_TELL: "Differs from Git",
}


@dataclass(frozen=True)
class Concern:
    """One entry under "Needs attention"."""

    tone: Tone
    title: str
    counted_as: str
    """The word under which the banner counts it, as in "2 held". Empty to show the title."""
    address: Address | None = None
    lines: Sequence[str | None] = ()
    commands: Sequence[tuple[str, str]] = ()
    """Each is a label and a line to paste."""
    fields: Sequence[FieldValues] = ()
    details: Sequence[Detail] = ()
    commit: CommitInfo | None = None
    """The commit that caused the problem."""
    headline: str = ""
    """What the banner says in place of the title."""


@dataclass(frozen=True)
class Banner:
    """The top of the page, which sums it up."""

    tone: Tone
    headline: str
    detail: str
    is_stale: bool = False
    """Whether what the page shows of the cluster may be out of date."""


def banner(state: State, all_concerns: Sequence[Concern], now: float) -> Banner:
    last, reading = state.last, state.reading
    if state.is_stuck(now):
        detail = "No round has finished in time. Read the watcher's log, and restart it."
        return Banner(Tone.BAD, "Stale: the watcher is stuck", detail, is_stale=True)
    is_stale, run = state.is_stale(now), state.applying
    if all_concerns:
        counts = Counter(concern.counted_as for concern in all_concerns if concern.counted_as)
        parts = [
            concern.headline or concern.title for concern in all_concerns if not concern.counted_as
        ]
        parts += [f"{count} {counted_as}" for counted_as, count in counts.items()]
        if run and not is_stale:
            parts.insert(0, _applying(run))
        headline = " · ".join(dict.fromkeys(parts))
        return Banner(all_concerns[0].tone, headline, "", is_stale)
    if run:
        return Banner(Tone.BUSY, _applying(run), "")
    if not last or not reading:
        return Banner(Tone.IDLE, "Waiting for the first round", "Nothing has been read yet.")
    if not state.in_sync(now):
        return Banner(Tone.WARN, "Not known to be in sync", last.summary, is_stale)
    if not reading.objects:
        return Banner(Tone.IDLE, "Nothing is declared", f"Push a pipeline to {state.ref}.")
    states = Counter(each.health.condition for each in reading.objects if each.health)
    pipelines = ", ".join(f"{n} {CONDITIONS[each][1].lower()}" for each, n in states.most_common())
    detail = f"The cluster matches {state.ref}." + (pipelines and f" Pipelines: {pipelines}.")
    if states[Condition.ROLLING]:
        return Banner(Tone.BUSY, "Rolling out", detail)
    return Banner(Tone.GOOD, "All is well", detail)


def _applying(run: Applying) -> str:
    all_waves = waves(run)
    begun = [wave.number for wave in all_waves if wave.tone is not Tone.IDLE]
    if begun and len(all_waves) > 1:
        return f"Applying wave {begun[-1]} of {len(all_waves)}"
    return "Applying"


def concerns(state: State, now: float) -> list[Concern]:
    """Everything that needs attention, the most serious first."""
    on_cluster: list[Concern] = []
    is_changing = bool(state.applying) or state.is_stale(now)
    if reading := state.reading:
        on_cluster += _failed_steps(state)
        on_cluster += _unhealthy(reading, shown={concern.address for concern in on_cluster})
        on_cluster += _holds(replace(reading, take_back=()) if is_changing else reading)
        on_cluster += map(_drifted, reading.drift)
        on_cluster += _waiting_changes(reading, state)
    if is_changing:
        # These commands were chosen for a cluster that is changing, or may have changed.
        on_cluster = [replace(concern, commands=()) for concern in on_cluster]
    failures = [_failure(failure, state) for failure in state.failures_at(now)]
    return sorted(failures + on_cluster, key=lambda concern: concern.tone is not Tone.BAD)


def _failure(failure: Failure, state: State) -> Concern:
    look = {
        Stage.FETCH: Command("Look", ("git", "fetch", state.remote)) if state.remote else None,
        Stage.COMMIT: _dectl(state, "Look", "validate"),
        Stage.CLUSTER: _dectl(state, "Look", "doctor"),
        Stage.APPLY: _dectl(state, "Look", "plan"),
    }.get(failure.stage)
    has_list = len(failure.details) > 1 or any(detail.address for detail in failure.details)
    lines = [] if has_list else [failure.location, failure.message, failure.hint]
    if failure.stage in (Stage.COMMIT, Stage.APPLY):
        lines.append(f"If the commit is at fault, fix or revert it on {state.ref}.")
    headlines = {
        Stage.APPLY: "The apply failed",
        Stage.CLUSTER: "Stale: cannot read the cluster" if state.reading else "",
    }
    return Concern(
        Tone.BAD,
        _STAGES[failure.stage],
        "",
        lines=lines,
        commands=_labelled(look),
        details=failure.details if has_list else (),
        commit=failure.commit,
        headline=headlines.get(failure.stage, ""),
    )


def _failed_steps(state: State) -> Iterator[Concern]:
    if not state.applying:
        return
    for step in state.applying.steps.values():
        if RESULT_TONES[step.result] is Tone.BAD:
            yield Concern(Tone.BAD, "Failed", "failed", step.address, [step.message])


def _unhealthy(reading: Reading, shown: set[Address | None]) -> Iterator[Concern]:
    for pipeline, health in reading.unhealthy:
        # A deleted pipeline is shown once, as drift.
        if pipeline.address not in shown and health.condition is not Condition.ABSENT:
            tone, title = CONDITIONS[health.condition]
            commands = _labelled(*pipeline.next_commands)
            yield Concern(tone, title, "unhealthy", pipeline.address, [health.detail], commands)
    shown = shown | {each.address for each, _ in reading.unhealthy}
    shown |= {finding.address for finding in reading.drift}
    for finding in reading.findings:
        if finding.address not in shown:
            lines, commands = (finding.detail, finding.remedy.advice), _remedy_commands(finding)
            yield Concern(Tone.BAD, "Unhealthy", "unhealthy", finding.address, lines, commands)


def _holds(reading: Reading) -> Iterator[Concern]:
    """One concern per hold. The first also counts the blocked changes and offers the undo."""
    blocks = {
        change.address: change.block
        for change in reading.changes
        if change.block and change.block.guard == "hold"
    }
    for hold in reading.holds:
        lines, commands = hold_texts([hold]), []
        if hold is reading.holds[0]:
            if blocks:
                lines.append(f"Blocked by what is held: {counted(len(blocks), 'change')}.")
            if reading.take_back:
                lines.append("Fix it in Git, or take it back with this edit. Then commit and push.")
                commands.append(("Take it back", in_one_line(reading.take_back)))
        if not reading.take_back and hold.address in blocks:
            lines.append(blocks[hold.address].way_out)
        commit = reading.commit_of(hold)
        yield Concern(Tone.WARN, "Held", "held", hold.address, lines, commands, commit=commit)


def _drifted(finding: Finding) -> Concern:
    others = ", ".join(map(str, finding.remedy.also_discards))
    warning = others and f"The apply also discards the edits to {others}."
    return Concern(
        Tone.WARN,
        _DRIFT[finding.problem] + REACHES[finding.reach],
        "drifted",
        finding.address,
        (finding.detail, finding.remedy.advice, warning),
        _remedy_commands(finding),
        (*finding.edits, *finding.differences),
    )


def _remedy_commands(finding: Finding) -> list[tuple[str, str]]:
    return _labelled(finding.remedy.keep, finding.remedy.discard, finding.remedy.repair)


def _waiting_changes(reading: Reading, state: State) -> Iterator[Concern]:
    """Blocked changes that no other concern explains, and a plan that nothing is applying."""
    changes = {change.address: change for change in reading.changes}
    for finding in reading.findings:
        changes.pop(finding.address, None)
    for address, change in changes.items():
        if change.to_be_built:
            lines = (
                f"The registry has no {', '.join(change.to_be_built)}.",
                "Each round looks again.",
            )
            commands = _labelled(_dectl(state, "Build", "build"))
            yield Concern(Tone.WARN, "Waits for a build", "to be built", address, lines, commands)
        elif (block := change.block) and not (block.guard == "hold" and reading.holds):
            title = f"Blocked ({block.guard})"
            lines = (f"{change.action}: {change.reason}", block.way_out)
            commands = _labelled(_dectl(state, "Look", "plan"))
            yield Concern(Tone.WARN, title, "blocked", address, lines, commands)
    waiting = [change for change in changes.values() if change.can_run]
    if waiting and not (state.applying or state.failures):
        title = "1 change waits" if len(waiting) == 1 else f"{len(waiting)} changes wait"
        who = "The next round tries to apply." if state.applies else "This watcher only reports."
        commands = _labelled(_dectl(state, "Review", "plan"), _dectl(state, "Apply", "apply"))
        where = f"Run these in a checkout of {state.ref}."
        yield Concern(Tone.WARN, title, "", lines=[f"{who} {where}"], commands=commands)


def _dectl(state: State, label: str, *arguments: str | Address) -> Command:
    options = (state.reading and state.reading.command_options) or state.command_options
    return dectl(label, *arguments, *options)


def _labelled(*commands: Command | None) -> list[tuple[str, str]]:
    return [(command.label, str(command)) for command in commands if command]
