"""The case of `dead-letters` on a long topic, in librdkafka's mock cluster."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import httpx

from bench.measuring import WITH_RUNTIME, Command, Row, side_by_side
from bench.setups import applied, measuring, size
from bench.tenant import API, HEADERS, Server
from tests.support.kafka import DEAD_LETTERS, MockKafka, dead_letter

_PARTITIONS = 64
_ERRORS = ("cannot read {key}", "no answer after {number} ms", "KeyError: 'lang'")
_MORE_ATTRIBUTES = {"elementsourcetype": "vast:s3", "elementhandle": 1, "elementparenthandle": 2}
_VALUE_BYTES = 800


def letters(work: Path) -> Iterator[Row]:
    project = applied(work, "letters", 10)
    many, few = size(100_000), size(10_000)
    with (
        measuring(project) as server,
        MockKafka(_PARTITIONS) as long,
        MockKafka(_PARTITIONS) as short,
    ):
        listing = project.dectl(server)
        commands = []
        for kafka, count in ((long, many), (short, few)):
            _fill(kafka, server, count)
            command = replace(
                listing,
                words=[WITH_RUNTIME, "dead-letters"],
                environ={**listing.environ, "DECTL_KAFKA_BOOTSTRAP": kafka.address},
            )
            if f"\n{count} waiting." not in command.run():
                raise RuntimeError(f"dead-letters did not count {count} letters")
            commands.append(command)
        kcat = f"exec kcat -C -e -q -b {long.address} -t {DEAD_LETTERS} -f '%h %s\\n' >/dev/null"
        ours, smaller, theirs = side_by_side(*commands, Command(["sh", "-c", kcat], project.folder))
    cpu, memory = ours.cpu_seconds / theirs.cpu_seconds, ours.megabytes / smaller.megabytes
    yield Row(
        f"`dead-letters`, {many:,} records",
        f"{ours.cpu_seconds:.2f} s of CPU, {ours.megabytes:.0f} MB",
        f"kcat: {theirs.cpu_seconds:.2f} s of CPU. {few:,} records: {smaller.megabytes:.0f} MB",
        f"{cpu:.1f}x kcat's CPU; {memory:.2f}x the memory",
        "at most 4x, and 1.1x the memory",
        cpu <= 4 and memory <= 1.1,
    )


def _fill(kafka: MockKafka, server: Server, count: int) -> None:
    """Every letter is about an object of its own, and the triggers and errors take turns."""
    answer = httpx.get(f"{server.url}{API}/triggers", headers=HEADERS, trust_env=False)
    triggers = answer.raise_for_status().json()["data"]

    def letter(number: int) -> tuple[list[tuple[str, bytes]], bytes]:
        trigger, key = triggers[number % len(triggers)], f"in/{number}.jpg"
        headers, value = dead_letter(
            key,
            trigger=trigger["name"],
            trigger_guid=trigger["guid"],
            deployment="handler",
            namespace="dev",
            error=_ERRORS[number % len(_ERRORS)].format(key=key, number=number),
            event_id=number,
            **_MORE_ATTRIBUTES,
        )
        return headers, value.ljust(_VALUE_BYTES)

    for partition in range(_PARTITIONS):
        kafka.write(*map(letter, range(partition, count, _PARTITIONS)), partition=partition)
