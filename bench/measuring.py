"""Whole-process measurements, taken in turns so that noise hits every side alike."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

RUNS = 7
SLOW_RUNS = 3
WITH_RUNTIME = Path(sys.executable).with_name("dectl")
"""dectl with its `runtime` extra, which the `dectl` on PATH lacks."""
_STOPWATCH = Path(__file__).with_name("stopwatch.py")


@dataclass(frozen=True)
class Command:
    """It must exit with 0, so a plan that finds changes is never timed as one that finds none."""

    words: Sequence[str | Path]
    folder: Path
    environ: Mapping[str, str] = field(default_factory=dict)
    served: Callable[[], list[str]] = list
    """The requests that its server has answered so far."""
    before: Callable[[], None] = lambda: None
    """Is done before each measurement, off the clock."""

    def run(self, *launcher: str | Path) -> str:
        done = subprocess.run(
            [*launcher, *self.words],
            cwd=self.folder,
            env={"PATH": os.environ["PATH"], "HOME": str(self.folder), **self.environ},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{done.stdout[-3000:]}\n{self.words} exited with {done.returncode}")
        return done.stdout


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    cpu_seconds: float
    requests: list[str]

    def __str__(self) -> str:
        requests = f", {len(self.requests)} requests" if self.requests else ""
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB{requests}"


@dataclass(frozen=True)
class Row:
    case: str
    measured: str
    against: str
    result: str
    target: str
    met: bool


def measure(command: Command) -> Cost:
    command.before()
    earlier = len(command.served())
    with tempfile.NamedTemporaryFile("r") as report:
        command.run(sys.executable, "-S", _STOPWATCH, report.name)
        seconds, megabytes, cpu_seconds = map(float, report.read().split())
    return Cost(seconds, megabytes, cpu_seconds, command.served()[earlier:])


def side_by_side(*commands: Command, runs: int = RUNS) -> list[Cost]:
    """The median cost of each command, after one run that warms the disk cache."""
    _, *rounds = ([measure(command) for command in commands] for _ in range(1 + runs))
    return [
        Cost(
            median(cost.seconds for cost in costs),
            median(cost.megabytes for cost in costs),
            median(cost.cpu_seconds for cost in costs),
            costs[-1].requests,
        )
        for costs in zip(*rounds, strict=True)
    ]
