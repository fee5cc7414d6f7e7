"""The cases of `apply`."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

from bench import objects
from bench.measuring import SLOW_RUNS, Cost, Row, measure, side_by_side
from bench.setups import APPLY, PLAN, applied, measuring, size
from bench.tenant import Project

ROLLOUT_SECONDS = 5


def apply(work: Path) -> Iterator[Row]:
    pipelines, parallelism = size(100), size(20)

    def first_apply(rollout_seconds: int) -> Cost:
        project = Project(work / f"apply-{rollout_seconds}", pipelines)
        with measuring(project, rollout_seconds) as server:
            return measure(project.dectl(server, *APPLY, f"--parallelism={parallelism}"))

    ours, ideal = first_apply(ROLLOUT_SECONDS), pipelines * ROLLOUT_SECONDS / parallelism
    yield Row(
        "First apply, 100 pipelines, 5 s rollouts, 20 at once",
        str(ours),
        f"Ideal: {ideal:.0f} s",
        f"{ours.seconds / ideal:.2f}x the time",
        "at most 1.2x, and 1,300 requests",
        ours.seconds <= 1.2 * ideal and len(ours.requests) <= 1300,
    )
    # All that longer rollouts add is polling, whichever route it takes.
    slower = first_apply(2 * ROLLOUT_SECONDS)
    rate = (len(slower.requests) - len(ours.requests)) / (slower.seconds - ours.seconds)
    yield Row(
        "Polling: the same with 10 s rollouts",
        str(slower),
        "The row above",
        f"{rate:.1f} requests for each added second",
        "at most 5 for all 20 pipelines",
        rate <= 5,
    )


def change(work: Path) -> Iterator[Row]:
    """Only the rollout itself is taken off, so the delay in seeing its end counts against dectl."""
    project, edits = applied(work, "change", 300), count()

    def edit() -> None:
        time.sleep(ROLLOUT_SECONDS)  # the lease of the run before takes that long to be deleted
        pipeline = objects.pipeline(name := project.names[0])
        pipeline["manifest"]["config"]["environment_variables"][0]["value"] = f"b-{next(edits)}"
        project.write(f"pipelines/{name}.yaml", pipeline)
        project.git("commit", "--quiet", "--all", "--message=Change a pipeline")

    with measuring(project, ROLLOUT_SECONDS) as server:
        # The plan follows each apply, and fails if that left anything to do.
        ours, plan = side_by_side(
            replace(project.dectl(server, *APPLY), before=edit),
            project.dectl(server, *PLAN),
            runs=SLOW_RUNS,
        )
    ratio = (ours.seconds - ROLLOUT_SECONDS) / plan.seconds
    yield Row(
        "One changed pipeline among 900 objects, applied, 5 s rollout",
        str(ours),
        f"No-change plan: {plan}",
        f"{ratio:.2f}x the time, plus the rollout",
        "at most 2x, plus the rollout",
        0 < ratio <= 2,
    )
