"""Applied projects. Each size is applied once, without latency, and every case gets a copy."""

import os
import shutil
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path

from bench.tenant import LATENCY_MS, Project, Server, serve

PLAN = ("plan", "--detailed-exitcode")
APPLY = ("apply", "--yes")
SHRINK = int(os.environ.get("BENCH_SHRINK", "1"))


def size(count: int) -> int:
    """`BENCH_SHRINK=30` tries the cases out at a thirtieth of their size."""
    return max(1, count // SHRINK)


def applied(work: Path, name: str, pipelines: int) -> Project:
    original = _original(work, size(pipelines))
    project = original.copy(work / name)
    shutil.copyfile(state(original), state(project))
    return project


def setting_up(project: Project) -> AbstractContextManager[Server]:
    return serve(state(project), latency_ms=0)


def measuring(project: Project, rollout_seconds: int = 0) -> AbstractContextManager[Server]:
    return serve(state(project), latency_ms=LATENCY_MS, rollout_seconds=rollout_seconds)


def state(project: Project) -> Path:
    return project.folder.with_suffix(".db")


@cache
def _original(work: Path, pipelines: int) -> Project:
    project = Project(work / f"applied-{pipelines}", pipelines)
    with setting_up(project) as server:
        project.dectl(server, *APPLY, "--parallelism=50").run()
    return project
