"""The cases of pipelines that all have traffic: a new image for them, and their health."""

import time
from collections.abc import Iterator
from pathlib import Path

from bench import objects
from bench.measuring import SLOW_RUNS, Command, Cost, Row, measure, side_by_side
from bench.setups import APPLY, setting_up, size, state
from bench.tenant import LATENCY_MS, Project, serve

ROLLOUT_SECONDS = 5
PARALLELISM = 20
EVENTS_A_SECOND = 2
EVENTS_SECONDS = 20 / EVENTS_A_SECOND
"""How long the 20 events take that dectl waits for."""
MOST_POLLS_A_SECOND = 5


class Fleet(Project):
    """A project whose pipelines share one function and one trigger."""

    def release(self, tag: str) -> None:
        self.write("functions/shared.yaml", objects.function("shared", tag))
        self.write("triggers/shared.yaml", objects.trigger("shared"))
        for name in self.names:
            self.write(f"pipelines/{name}.yaml", objects.pipeline("shared") | {"name": name})


def release(work: Path) -> Iterator[Row]:
    dozen = _release(work / "release-dozen", 12)
    ideal = 2 * (ROLLOUT_SECONDS + EVENTS_SECONDS)  # one pipeline, and then the others at once
    yield Row(
        "A release to 12 pipelines with 2 events a second, no settings, 5 s rollouts",
        str(dozen),
        f"Two waves of a rollout and 20 events: {ideal:.0f} s",
        f"{dozen.seconds / ideal:.2f}x the time",
        "at most 1.15x",
        dozen.seconds <= 1.15 * ideal,
    )
    small = _release(work / "release-small", size(60))
    large = _release(work / "release-large", size(600))
    cpu, requests = large.cpu_seconds / small.cpu_seconds, len(large.requests) / len(small.requests)
    lists = sum(request.startswith("GET pipelines?") for request in large.requests) / large.seconds
    yield Row(
        "The same with 600 pipelines, 20 at once",
        f"{large.cpu_seconds:.2f} s of CPU, {large}",
        f"60 pipelines: {small.cpu_seconds:.2f} s of CPU, {small}",
        f"{cpu:.1f}x the CPU, {requests:.1f}x the requests, {lists:.1f} lists a second",
        f"at most 10x, and {MOST_POLLS_A_SECOND} lists of pipelines a second",
        max(cpu, requests) <= 10 and lists <= MOST_POLLS_A_SECOND,
    )


def _release(folder: Path, pipelines: int) -> Cost:
    project, fixture = Fleet(folder, pipelines), folder.with_suffix(".yaml")
    with setting_up(project) as server:
        project.dectl(server, *APPLY, "--parallelism=50").run()
    project.release("2.0.0")
    fixture.write_text('traffic: {"*": 100}')
    with serve(
        state(project), latency_ms=LATENCY_MS, rollout_seconds=ROLLOUT_SECONDS, fixture=fixture
    ) as server:
        time.sleep(2)  # gives each pipeline the 200 events of a past that dectl reads
        fixture.write_text(f'traffic: {{"*": {EVENTS_A_SECOND}}}')
        time.sleep(EVENTS_SECONDS + 1)
        return measure(project.dectl(server, *APPLY, f"--parallelism={PARALLELISM}"))


def health(work: Path) -> Iterator[Row]:
    few, many = (_checking(work / f"health-{count}", size(count)) for count in (40, 400))
    ours, base = side_by_side(many, few, runs=SLOW_RUNS)
    yield Row(
        "`status --check` on the embedded simulator, 400 pipelines with traffic",
        str(ours),
        f"40 pipelines: {base}",
        f"{ours.seconds / base.seconds:.1f}x the time",
        "at most 11x",
        ours.seconds <= 11 * base.seconds,
    )


def _checking(folder: Path, pipelines: int) -> Command:
    """Apply a fleet, give it traffic, and return the command that reads each one's traces."""
    project = Fleet(folder, pipelines)
    project.write("sim.yaml", {})
    project.dectl(None, *APPLY, "--parallelism=50", fixture="sim.yaml").run()
    project.write("sim.yaml", {"traffic": {"*": EVENTS_A_SECOND}})
    project.settings["rollout"] = {"verify": {"for": f"{EVENTS_SECONDS:.0f}s"}}
    check = project.dectl(None, "status", "--check", fixture="sim.yaml")
    check.run()  # The simulator reads the fixture, and the traffic starts.
    time.sleep(EVENTS_SECONDS)  # From now on, every run reads as many events.
    return check
