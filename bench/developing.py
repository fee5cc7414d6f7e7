"""The cases of developing a function, on a copy of examples/thumbnails."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import boto3

from bench.measuring import RUNS, WITH_RUNTIME, Command, Row, side_by_side
from bench.setups import size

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


def dev(work: Path) -> Iterator[Row]:
    with _session(work / "saves") as session:
        session.upload(1)
        seconds = median(session.save() for _ in range(RUNS))
    yield Row(
        "`dev`: from a save to the flow's result",
        f"{seconds:.2f} s",
        "",
        f"{seconds:.1f} s",
        "within 1.5 s",
        seconds <= 1.5,
    )
    (few, few_once), (many, many_once) = (_burst(work, size(count)) for count in (250, 1000))
    once = few_once and many_once
    yield Row(
        "`dev`: 1,000 uploads, 16 at once",
        f"{many:.2f} s",
        f"250 uploads: {few:.2f} s",
        f"{many / few:.1f}x the time, {'each' if once else 'not each'} handled once",
        "exactly once, at most 5x",
        once and many <= 5 * few,
    )


class _Session:
    def __init__(self, folder: Path, lines: Iterator[str]) -> None:
        self._folder, self._entries = folder, map(json.loads, lines)
        url = self._next("ready")["endpoint"]
        self._s3 = boto3.client(
            "s3", "us-east-1", endpoint_url=url, aws_access_key_id="a", aws_secret_access_key="a"
        )

    def upload(self, count: int, name: str = "photo") -> Counter[str]:
        """How often each photo's index record was written."""
        photo = (EXAMPLE / "tests/cat.jpg").read_bytes()

        def put(number: int) -> None:
            self._s3.put_object(Bucket="photos", Key=f"in/{name}-{number}.jpg", Body=photo)

        with ThreadPoolExecutor(16) as pool:
            uploads = pool.map(put, range(count))
            written = Counter(self._record() for _ in range(count))
            list(uploads)
        return written

    def save(self) -> float:
        began = time.monotonic()
        with (self._folder / "functions/thumbnailer/main.py").open("a") as handler:
            handler.write("# saved\n")
        self._record()
        return time.monotonic() - began

    def _record(self) -> str:
        while not (key := str(self._next("write")["key"])).startswith("index/"):
            pass
        return key

    def _next(self, event: str) -> dict[str, Any]:
        for entry in self._entries:
            if entry.get("event") == event:
                return entry
            if entry.get("event") in (None, "error", "dead_letter"):
                sys.exit(f"dectl dev failed: {entry}")
        sys.exit("dectl dev ended early")


@contextmanager
def _session(folder: Path) -> Iterator[_Session]:
    command = thumbnails(folder, "dev", "-o", "json")
    with subprocess.Popen(
        command.words, cwd=folder, env=command.environ, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield _Session(folder, process.stdout)
        finally:
            process.terminate()
            process.communicate()


def _burst(work: Path, count: int) -> tuple[float, bool]:
    with _session(work / f"uploads-{count}") as session:
        session.upload(1, "first")
        began = time.monotonic()
        written = session.upload(count)
        seconds = time.monotonic() - began
        # Events keep their order, so one that was handled twice would show before this one.
        ends_there = list(session.upload(1, "last")) == ["index/last-0.json"]
    return seconds, len(written) == count and ends_there


def thumbnails(folder: Path, *words: str) -> Command:
    """A command in a new copy. Its first run installs from the index that this shell uses."""
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(".dectl"))
    environ = {name: value for name, value in os.environ.items() if not name.startswith("DECTL_")}
    cache = {"DECTL_CACHE_DIR": str(folder.parent / "cache")}
    return Command([WITH_RUNTIME, *words], folder, environ | cache)
