"""The cases of `plan` and `drift`, on tenants where they find nothing to do."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from bench.measuring import RUNS, SLOW_RUNS, WITH_RUNTIME, Row, side_by_side
from bench.peer import floor, tofu
from bench.setups import APPLY, PLAN, applied, measuring, setting_up, size
from bench.tenant import Project, add_revisions


def peer(work: Path) -> Iterator[Row]:
    yield from _against_tofu(work, 300, times=15, runs=SLOW_RUNS)
    yield from _against_tofu(work, 10, times=1.5, runs=RUNS)


def scale(work: Path) -> Iterator[Row]:
    small, large = applied(work, "small", 300), applied(work, "large", 3000)
    with measuring(small) as few, measuring(large) as many:
        for words in (PLAN, ("drift",)):
            ours, base = side_by_side(
                large.dectl(many, *words), small.dectl(few, *words), runs=SLOW_RUNS
            )
            time, memory = ours.seconds / base.seconds, ours.megabytes / base.megabytes
            yield Row(
                f"{words[0].capitalize()}, 9,000 objects",
                str(ours),
                f"900 objects: {base}",
                f"{time:.2f}x the time, {memory:.2f}x the memory",
                "at most 11x",
                time <= 11 and memory <= 11,
            )


def revisions(work: Path) -> Iterator[Row]:
    young, old = applied(work, "young", 300), applied(work, "old", 300)
    with setting_up(old) as server:
        add_revisions(server, 49)
        old.release("2.0.0")
        old.dectl(server, *APPLY, "--overwrite-drift", "--parallelism=100").run()
    yield _plan_against("Plan, 900 objects with 50 old revisions", old, "No history", young, 1.5)


def crowd(work: Path) -> Iterator[Row]:
    alone, crowded = applied(work, "alone", 10), applied(work, "crowded", 10)
    with setting_up(crowded) as server:
        Project(work / "others", size(1000)).dectl(server, *APPLY, "--parallelism=50").run()
    yield _plan_against("Plan, 10 pipelines among 3,000 objects", crowded, "Alone", alone, 2)


def _against_tofu(work: Path, pipelines: int, times: float, runs: int) -> Iterator[Row]:
    project = Project(work / f"plan-{pipelines}", size(pipelines))
    with setting_up(project) as server:
        tofu(project, server, "apply", "-auto-approve").run()
        project.dectl(server, *APPLY, "--adopt", "--overwrite-drift").run()
    with measuring(project) as server:
        plan = project.dectl(server, *PLAN)
        ours, theirs, least, with_runtime = side_by_side(
            plan,
            tofu(project, server, "plan", "-detailed-exitcode"),
            floor(plan, server),
            replace(plan, words=[WITH_RUNTIME, *PLAN]),
            runs=runs,
        )
    yield Row(
        f"No-change plan, {3 * pipelines} objects",
        str(ours),
        f"OpenTofu: {theirs}",
        f"{theirs.seconds / ours.seconds:.2f}x as fast",
        f"at least {times}x as fast",
        ours.seconds * times <= theirs.seconds,
    )
    yield Row(
        f"That plan with the `runtime` extra installed, {3 * pipelines} objects",
        str(with_runtime),
        f"OpenTofu: {theirs}",
        f"{theirs.seconds / with_runtime.seconds:.2f}x as fast",
        "",
        met=True,
    )
    yield Row(
        f"The floor of that plan, {3 * pipelines} objects",
        str(ours),
        f"Bare Python: {least}",
        f"{ours.seconds / least.seconds:.1f}x the time; "
        f"the floor is {theirs.seconds / least.seconds:.1f}x as fast as OpenTofu",
        "",
        met=True,
    )


def _plan_against(case: str, project: Project, label: str, base: Project, most: float) -> Row:
    with measuring(project) as server, measuring(base) as other:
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
