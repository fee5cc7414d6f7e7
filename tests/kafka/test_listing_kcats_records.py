"""`dectl dead-letters` on records that kcat wrote."""

import json

import pytest
from support.letters import failed_photo, other_team, use_broker
from support.run import Stream
from support.world import World


@pytest.fixture
def cluster(kafka):
    with World(http=True) as world:
        world.establish()
        use_broker(world, world, kafka)
        yield world


def objects(run):
    groups = run.json["groups"]
    return [(group["pipeline"], *group["examples"], *group["could_also_be"]) for group in groups]


def test_two_teams_on_one_topic_each_see_their_own_letters(cluster, kafka):
    """Each of their pipelines has our trigger, and either our namespace or our deployment."""
    team = other_team(cluster, kafka, faces=("dev", "detect"), copies=("default", "thumbnailer"))
    letter = failed_photo(cluster)
    kafka.kcat_write(letter("in/größe 1.jpg"), letter("in/face.jpg", deployment="detect"))
    kafka.kcat_write(letter("in/copy.jpg", namespace="default"), partition=3)

    ours = cluster.dectl("dead-letters -o json")
    theirs = cluster.dectl(f"dead-letters -o json -C {team.root}")

    assert objects(ours) == [("thumbnails", "photos/in/größe 1.jpg")]
    assert objects(theirs) == [("copies", "photos/in/copy.jpg"), ("faces", "photos/in/face.jpg")]
    assert ours.codes == theirs.codes == []
    assert cluster.dectl("dead-letters faces").code == 1


def test_retention_overtakes_the_reader(cluster, kafka, monkeypatch):
    """The partitions hold more than the client fetches ahead, and expire at the first line."""
    headers, _ = failed_photo(cluster)()
    partitions, each = 4, 1000
    large = (headers, b"\x1e".join([b"x" * 4500] * each))  # kcat splits it into records
    for partition in range(partitions):
        kafka.kcat_write(large, partition=partition)
    write = Stream.write

    def expire_and_write(stream, text):
        if '"offset": 0' in text:
            for partition in range(partitions):
                kafka.expire(partition, before=each - 1)
        return write(stream, text)

    monkeypatch.setattr(Stream, "write", expire_and_write)

    run = cluster.dectl("dead-letters --events -o json")

    *events, summary = map(json.loads, run.stdout.splitlines())
    assert summary["removed"] > 0
    assert len(events) + summary["removed"] == partitions * each
    assert sum(event["offset"] == each - 1 for event in events) == partitions
    assert "removed-by-retention" in run.stderr
