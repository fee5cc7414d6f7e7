"""The cases of developing a function, on a copy of examples/thumbnails."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from bench.measuring import Command, Row, side_by_side

EXAMPLE = Path(__file__).absolute().parents[1] / "examples/thumbnails"


def develop(work: Path) -> Iterator[Row]:
    test = thumbnails(work / "test", "test", "-k", "a photo is resized")
    [ours] = side_by_side(test)
    yield Row(
        "The thumbnail flow's test, warm",
        str(ours),
        "",
        f"{ours.seconds:.1f} s",
        "under 4 s",
        ours.seconds < 4,
    )


def thumbnails(folder: Path, *words: str) -> Command:
    """A command in a new copy. Its first run installs from the index that this shell uses."""
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(".dectl"))
    environ = {name: value for name, value in os.environ.items() if not name.startswith("DECTL_")}
    cache = {"DECTL_CACHE_DIR": str(folder.parent / "cache")}
    return Command(["dectl", *words], folder, environ | cache)
