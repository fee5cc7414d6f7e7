"""The cases of `validate`, which needs no server."""

from collections.abc import Iterator
from pathlib import Path

from bench.measuring import Command, Row, side_by_side
from bench.objects import RULES
from bench.setups import size
from bench.tenant import Project

SCHEMAS = Path(__file__).absolute().parents[1] / "schemas"
_RUNS_FOR_A_SMALL_DIFFERENCE = 61


def validate(work: Path) -> Iterator[Row]:
    project = Project(work / "validate", size(300))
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
    ruled, free = Project(work / "ruled", size(300), rules=RULES), Project(work / "free", size(300))
    commands = ruled.dectl(None, "validate"), free.dectl(None, "validate")
    ours, base = side_by_side(*commands, runs=_RUNS_FOR_A_SMALL_DIFFERENCE)
    ratio = ours.cpu_seconds / base.cpu_seconds
    yield Row(
        "Validate, 900 files, ten rules",
        f"{ours.cpu_seconds:.2f} s of CPU",
        f"No rules: {base.cpu_seconds:.2f} s",
        f"{ratio:.2f}x the time",
        "at most 1.2x",
        ratio <= 1.2,
    )
