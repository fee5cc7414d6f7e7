"""The cases. Each sets its tenants up without latency, then measures them with it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from bench.developing import dev, develop
from bench.measuring import Command, Cost, Row, measure, side_by_side
from bench.objects import RULES
from bench.peer import tofu
from bench.tenant import LATENCY_MS, Project, Server, add_revisions, serve
from bench.watching import watch

PLAN = ("plan", "--detailed-exitcode")
SCHEMAS = Path(__file__).absolute().parents[1] / "schemas"
APPLY = ("apply", "--yes")


def peer(work: Path) -> Iterator[Row]:
    def plans(pipelines: int) -> list[Cost]:
        project = Project(work / f"plan-{pipelines}", pipelines)
        with _setting_up(project) as server:
            tofu(project, server, "apply", "-auto-approve").run()
            project.dectl(server, *APPLY, "--adopt", "--overwrite-drift").run()
        with _measuring(project) as server:
            return side_by_side(
                project.dectl(server, *PLAN), tofu(project, server, "plan", "-detailed-exitcode")
            )

    ours, theirs = plans(300)
    yield Row(
        "No-change plan, 900 objects",
        str(ours),
        f"OpenTofu: {theirs}",
        f"{theirs.seconds / ours.seconds:.1f}x as fast",
        "6x as fast, less memory, half the requests",
        ours.seconds * 6 <= theirs.seconds
        and ours.megabytes < theirs.megabytes
        and len(ours.requests) * 2 < len(theirs.requests),
    )
    ours, theirs = plans(10)
    yield Row(
        "No-change plan, 30 objects",
        str(ours),
        f"OpenTofu: {theirs}",
        f"{theirs.seconds / ours.seconds:.2f}x as fast",
        "as fast",
        ours.seconds <= theirs.seconds,
    )


def scale(work: Path) -> Iterator[Row]:
    small, large = _applied(work / "small", 300), _applied(work / "large", 3000)
    with _measuring(small) as few, _measuring(large) as many:
        for words in (PLAN, ("drift",)):
            ours, base = side_by_side(large.dectl(many, *words), small.dectl(few, *words))
            time, memory = ours.seconds / base.seconds, ours.megabytes / base.megabytes
            yield Row(
                f"{words[0].capitalize()}, 9,000 objects",
                str(ours),
                f"900 objects: {base}",
                f"{time:.1f}x the time, {memory:.1f}x the memory",
                "at most 11x",
                max(time, memory) <= 11,
            )


def history(work: Path) -> Iterator[Row]:
    young, old = _applied(work / "young", 300), _applied(work / "old", 300)
    with _setting_up(old) as server:
        add_revisions(server, 49)
        old.release("2.0.0")
        old.dectl(server, *APPLY, "--overwrite-drift", "--parallelism=100").run()
    yield _plan_against("Plan, 900 objects with 50 old revisions", old, "No history", young, 1.5)


def crowd(work: Path) -> Iterator[Row]:
    alone, crowded = _applied(work / "alone", 10), _applied(work / "crowded", 10)
    with _setting_up(crowded) as server:
        Project(work / "others", 1000).dectl(server, *APPLY, "--parallelism=50").run()
    yield _plan_against("Plan, 10 pipelines among 3,000 objects", crowded, "Alone", alone, 2)


def apply(work: Path) -> Iterator[Row]:
    pipelines, parallelism = 100, 20

    def first_apply(rollout_seconds: int) -> Cost:
        project = Project(work / f"apply-{rollout_seconds}", pipelines)
        with serve(
            _state(project), latency_ms=LATENCY_MS, rollout_seconds=rollout_seconds
        ) as server:
            return measure(project.dectl(server, *APPLY, f"--parallelism={parallelism}"))

    ours, ideal = first_apply(5), pipelines * 5 / parallelism
    yield Row(
        "First apply, 100 pipelines, 5 s rollouts, 20 at once",
        str(ours),
        f"Ideal: {ideal:.0f} s",
        f"{ours.seconds / ideal:.2f}x the time",
        "at most 1.4x",
        ours.seconds <= 1.4 * ideal,
    )
    # All that longer rollouts add is polling, whichever route it takes.
    slower = first_apply(10)
    rate = (len(slower.requests) - len(ours.requests)) / (slower.seconds - ours.seconds)
    yield Row(
        "Polling: the same with 10 s rollouts",
        str(slower),
        "The row above",
        f"{rate:.1f} requests for each added second",
        "at most 5 for all 20 pipelines",
        rate <= 5,
    )


def validate(work: Path) -> Iterator[Row]:
    project = Project(work / "validate", 300)
    checks = [
        Command(
            ["check-jsonschema", "--schemafile", SCHEMAS / f"{kind}.json", *files], project.folder
        )
        for kind in ("pipeline", "function", "trigger")
        if (files := sorted(project.folder.glob(f"{kind}s/*.yaml")))
    ]
    ours, *theirs = side_by_side(project.dectl(None, "validate"), *checks)
    seconds = sum(cost.seconds for cost in theirs)
    yield Row(
        "Validate, 900 files",
        str(ours),
        f"check-jsonschema, a run for each kind: {seconds:.2f} s",
        f"{seconds / ours.seconds:.1f}x as fast",
        "as fast",
        ours.seconds <= seconds,
    )


def rules(work: Path) -> Iterator[Row]:
    ruled, free = Project(work / "ruled", 300, rules=RULES), Project(work / "free", 300)
    ours, base = side_by_side(ruled.dectl(None, "validate"), free.dectl(None, "validate"))
    ratio = ours.cpu_seconds / base.cpu_seconds
    yield Row(
        "Validate, 900 files, ten rules",
        f"{ours.cpu_seconds:.2f} s of CPU",
        f"No rules: {base.cpu_seconds:.2f} s",
        f"{ratio:.2f}x the time",
        "at most 1.2x",
        ratio <= 1.2,
    )


CASES = {
    case.__name__: case
    for case in (peer, scale, history, crowd, apply, validate, rules, develop, dev, watch)
}


def _plan_against(case: str, project: Project, label: str, base: Project, most: float) -> Row:
    with _measuring(project) as server, _measuring(base) as other:
        ours, theirs = side_by_side(project.dectl(server, *PLAN), base.dectl(other, *PLAN))
    ratio = ours.seconds / theirs.seconds
    return Row(
        case,
        str(ours),
        f"{label}: {theirs}",
        f"{ratio:.2f}x the time",
        f"at most {most}x",
        ratio <= most,
    )


def _applied(folder: Path, pipelines: int) -> Project:
    project = Project(folder, pipelines)
    with _setting_up(project) as server:
        project.dectl(server, *APPLY, "--parallelism=50").run()
    return project


def _setting_up(project: Project) -> AbstractContextManager[Server]:
    return serve(_state(project), latency_ms=0)


def _measuring(project: Project) -> AbstractContextManager[Server]:
    return serve(_state(project), latency_ms=LATENCY_MS)


def _state(project: Project) -> Path:
    return project.folder.with_suffix(".db")
