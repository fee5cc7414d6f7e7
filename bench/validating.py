"""The cases of `validate`, which needs no server."""

from collections.abc import Iterator
from pathlib import Path

from bench.measuring import Command, Row, side_by_side
from bench.setups import size
from bench.tenant import Project

SCHEMAS = Path(__file__).absolute().parents[1] / "schemas"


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
