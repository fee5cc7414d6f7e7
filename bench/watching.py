"""A real `dectl watch --apply` that meets one fault after another, and what it holds at the end."""

import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from bench.faults import FAULTS, Scene, scene
from bench.measuring import Command, Row, measure
from bench.setups import size

ROUNDS = int(os.environ.get("BENCH_ROUNDS", "1000"))
SEED = int(os.environ.get("BENCH_SEED", "1"))
PIPELINES = size(300)
EARLY = 50
ROUNDS_TO_HEAL = 10
LONGEST_ROUND = 300
MOST_SOCKETS = 32
"""The client keeps a connection for each of its 24 readers, until a fault or a pause ends them."""


def watch(work: Path) -> Iterator[Row]:
    with scene(work / "watch", PIPELINES) as stage:
        yield _quiet_round(stage)
        with _watching(stage) as watcher:
            chance, met = random.Random(SEED), Counter[str]()
            early, late = (_endure(watcher, stage, chance, met, until) for until in (EARLY, ROUNDS))
    print(f"Faults from seed {SEED}: {dict(met)}", file=sys.stderr)
    yield Row(
        f"`watch`: {late.round:,} rounds, 900 objects, {met.total()} faults",
        str(late),
        f"Round {early.round}: {early}",
        f"{late.megabytes / early.megabytes:.2f}x the memory",
        f"at most 1.1x, {MOST_SOCKETS} sockets, and no more of the rest",
        late.megabytes <= 1.1 * early.megabytes
        and late.sockets <= MOST_SOCKETS
        and all(late.counts[what] <= count for what, count in early.counts.items()),
    )


def _quiet_round(stage: Scene) -> Row:
    ours, *theirs = (
        len(measure(stage.dectl(*words)).requests)
        for words in (("watch", "--apply", "--once"), ("drift",), ("status", "--check"))
    )
    return Row(
        "`watch`: a quiet round, 900 objects",
        f"{ours} requests",
        f"`drift` and `status --check`: {sum(theirs)} requests",
        f"{ours / sum(theirs):.2f}x the requests",
        "no more",
        ours <= sum(theirs),
    )


@dataclass(frozen=True)
class _Held:
    round: int
    megabytes: float
    sockets: int
    counts: dict[str, int]

    def __str__(self) -> str:
        counts = ", ".join(f"{count:,} {what}" for what, count in self.counts.items())
        return f"{self.megabytes:.0f} MB, {self.sockets} sockets, {counts}"


class _Watcher:
    def __init__(self, process: subprocess.Popen[bytes], page: httpx.Client, disk: Path) -> None:
        self._process, self._page, self._disk = process, page, disk

    def rounds(self) -> int:
        counts = re.findall(r"^dectl_rounds_total\S* (\S+)", self._read("metrics").text, re.M)
        return int(sum(map(float, counts)))

    def wait(self, rounds: int) -> Iterator[None]:
        """Yields again and again, until that many more rounds have ended."""
        goal, deadline = self.rounds() + rounds, time.monotonic() + rounds * LONGEST_ROUND
        while self.rounds() < goal:
            if time.monotonic() > deadline:
                sys.exit(f"dectl watch is stuck before round {goal}")
            yield
            time.sleep(0.05)

    def after(self, rounds: int) -> dict[str, Any]:
        list(self.wait(rounds))
        self._read("")  # someone keeps the page open
        return self._read("status.json").json()

    def held(self) -> _Held:
        """What a round takes and gives back is no leak, so these are the least of three rounds."""
        samples = [self._sample() for _ in self.wait(3)]
        least = {what: min(each[what] for each in samples) for what in samples[0]}
        megabytes = least.pop("kB") / 1024
        sockets = least.pop("sockets")
        # Fetched commits are the branch's history, which Git packs when it sees fit.
        files = [file for file in self._disk.rglob("*") if "/.git/objects/" not in str(file)]
        return _Held(self.rounds(), megabytes, sockets, least | {"files on disk": len(files)})

    def _sample(self) -> dict[str, int]:
        proc = Path(f"/proc/{self._process.pid}")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (proc / "status").read_text()))
        children = subprocess.run(["pgrep", "-P", proc.name], capture_output=True, text=True)
        is_socket = [descriptor.is_socket() for descriptor in (proc / "fd").iterdir()]
        return {
            "kB": int(status["VmRSS"]),
            "sockets": is_socket.count(True),
            "other open files": is_socket.count(False),
            "threads": int(status["Threads"]),
            "children": len(children.stdout.split()),
        }

    def _read(self, path: str) -> httpx.Response:
        return self._page.get(path).raise_for_status()


def _endure(
    watcher: _Watcher, stage: Scene, chance: random.Random, met: Counter[str], until: int
) -> _Held:
    """Each fault must show and then heal, so a watcher that does nothing does not pass."""
    bag: list[Any] = []
    while watcher.rounds() < until - 3:
        bag = bag or chance.sample(FAULTS, len(FAULTS))
        fault = bag.pop()
        met[fault.__name__] += 1
        with fault(stage, chance) as shows:
            # The round under way may have missed it.
            if not shows(status := watcher.after(2)):
                sys.exit(f"{fault.__name__} did not show: {status['rounds'][:3]}")
        for _ in range(ROUNDS_TO_HEAL):
            if stage.is_live(status):
                break
            status = watcher.after(1)
        else:
            sys.exit(f"{fault.__name__} did not heal: {status['rounds'][:3]}")
    return watcher.held()


@contextmanager
def _watching(stage: Scene) -> Iterator[_Watcher]:
    command = stage.dectl("watch", "--apply", "--interval=0.5s", "--listen=127.0.0.1:0")
    log = stage.disk.with_suffix(".log")
    with log.open("w") as output, _started(command, output) as process:
        try:
            while not (urls := _listening(log.read_text(), stage.url)):
                if process.poll() is not None:
                    sys.exit(f"dectl watch ended early: {log.read_text()}")
                time.sleep(0.1)
            with httpx.Client(base_url=urls.pop(), trust_env=False, timeout=60) as page:
                yield _Watcher(process, page, stage.disk)
        finally:
            process.terminate()


def _started(command: Command, output: Any) -> subprocess.Popen[bytes]:
    environ = {"PATH": os.environ["PATH"], **command.environ}
    return subprocess.Popen(
        command.words, cwd=command.folder, env=environ, stdout=output, stderr=output
    )


def _listening(log: str, cluster: str) -> set[str]:
    return set(re.findall(r"http://127\.0\.0\.1:\d+", log)) - {cluster}
