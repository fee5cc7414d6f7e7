"""Functions whose writes fire triggers: chains that end, and those that do not."""

import itertools

import httpx
import pytest
from support.flows import Handlers, calls, flow, link, manifest

from dectl.simulator import SimulatorError
from dectl.simulator.events import chains
from dectl.simulator.events.code import Attempt, Output
from dectl.simulator.events.journal import Changed

TAGS = "<Tagging><TagSet><Tag><Key>done</Key><Value>1</Value></Tag></TagSet></Tagging>"
NUMBERS = itertools.count(1000)


@pytest.fixture
def writing(api):
    """Opens a plane whose handlers map the path that woke them to the paths that they write."""
    code = Handlers()

    def handler(writes, error, headers):
        def handle(events):
            for path in writes(events[0].attributes["elementpath"]):
                url = f"{plane.buckets.function_url}/{path}"
                http.put(url, content=TAGS, headers=headers()).raise_for_status()
            return Attempt((Output(None),), error=error)

        return handle

    def open_plane(events=("ObjectCreated:*",), config=None, error=None, headers=dict, **handlers):
        nonlocal plane
        code.handlers = {name: handler(writes, error, headers) for name, writes in handlers.items()}
        trigger = {"config": {"source_bucket_name": "scans", "events": events}}
        plane = flow(api, link("scans", "a", **config or {}), code=code, trigger=trigger)
        return plane

    plane = None
    with httpx.Client(trust_env=False, headers={"Authorization": "AWS any:key"}) as http:
        yield open_plane
    plane.buckets.close()


def failure(plane):
    with pytest.raises(SimulatorError) as raised:
        plane.drain()
    assert plane.pending == 0
    return str(raised.value)


@pytest.mark.parametrize(
    ("key", "writes", "remedy"),
    [
        ("in/c.jpg", lambda path: [path.replace("/", "/out/", 1)], "name_prefix: in/ on"),
        ("in/c.jpg", lambda path: [f"{path}.json"], "name_suffix: .jpg on"),
        ("in/c.jpg", lambda path: [path], "No filter can break it"),
        ("c.jpg", lambda path: [path.replace("/", "/out/", 1)], "Upload under a prefix"),
        ("in/c.jpg", lambda path: [f"{path}.jpg"], "No folder or extension tells"),
        ("in/c.jpg", lambda path: [f"{path}.0", f"{path}.1"], "name_suffix: .jpg on"),
    ],
)
def test_an_endless_chain_fails_early_with_its_cycle_and_a_remedy(
    writing, monkeypatch, key, writes, remedy
):
    monkeypatch.setattr(chains, "LONGEST_KEY", 40)
    monkeypatch.setattr(chains, "MOST_LAPS_ALIKE", 20)
    plane = writing(a=writes)
    plane.put("scans", key)
    _, cycle, advice = failure(plane).splitlines()
    assert cycle == f"trigger scans -> a -> wrote {writes(f'scans/{key}')[0]} -> trigger scans"
    assert remedy in advice
    assert len(calls(plane)) < 2 * chains.MOST_LAPS_ALIKE


@pytest.mark.parametrize(("order", "why"), [("unordered", "10 times"), ("ordered", "30 writes")])
def test_a_chain_of_fresh_keys_ends_at_a_limit(writing, monkeypatch, order, why):
    monkeypatch.setattr(chains, "MOST_LAPS", 10)
    monkeypatch.setattr(chains, "MOST_CIRCLING_WRITES", 30)
    plane = writing(
        a=lambda _: [f"scans/out/{next(NUMBERS)}" for _ in "12"], config={"events_order": order}
    )
    plane.put("scans", "in/a")
    assert f"more than {why}" in failure(plane)


def test_a_cycle_through_two_pipelines_is_shown_whole(api, writing):
    plane = writing(a=lambda _: ["middle/x"], b=lambda _: ["scans/back/x"])
    config = {"source_bucket_name": "middle", "events": ["ObjectCreated:*"]}
    api.trigger(name="middle", config=config).raise_for_status()
    triggers = [{"name": "middle", "vrn": "vast:dataengine:triggers:middle"}]
    second = manifest(api, link("middle", "b")) | {"triggers": triggers}
    api.deploy(api.pipeline(name="second", manifest=second).json()["guid"]).raise_for_status()
    plane.buckets.create("middle")
    plane.put("scans", "in/x")
    assert failure(plane).splitlines()[1] == (
        "trigger scans -> a -> wrote middle/x -> trigger middle -> b -> wrote scans/back/x "
        "-> trigger scans"
    )


def test_a_cycle_through_tagging_names_the_event_or_the_tag(writing):
    plane = writing(["ObjectCreated:*", "ObjectTagging:Put"], a=lambda path: [f"{path}?tagging"])
    plane.put("scans", "x")
    assert "Take ObjectTagging:Put out of the events" in failure(plane)
    plane.tag("scans", "x", {"review": "yes"})
    assert "tag_prefix: review" in failure(plane)


def test_a_long_chain_that_branches_and_ends_passes(writing):
    def countdown(path):
        left = int(path.rpartition("/")[2])
        return [f"scans/n/{left - 1}", f"scans/{left:03}/0"] if left else []

    plane = writing(a=countdown)
    plane.put("scans", "n/70")
    plane.drain()
    paths = [call.events[0].attributes["elementpath"] for call in calls(plane)]
    assert len(paths) == len(set(paths)) == 141


def test_a_chain_that_lengthens_its_key_and_ends_passes(writing):
    plane = writing(a=lambda path: [f"{path}x"] if path.count("x") < 60 else [])
    plane.put("scans", "x")
    plane.drain()
    assert len(calls(plane)) == 60


def test_a_counter_in_the_metadata_of_one_key_is_progress(writing):
    left = iter(range(60))
    plane = writing(
        a=lambda path: [path for _ in itertools.islice(left, 1)],
        headers=lambda: {"x-amz-meta-lap": str(next(NUMBERS))},
    )
    plane.put("scans", "x")
    plane.drain()
    assert len(calls(plane)) == 61


def test_what_a_failed_attempt_wrote_fires_too(writing):
    plane = writing(a=lambda _: ["scans/out"], error="no ink", config={"retries": 0})
    plane.put("scans", "in")
    failure(plane)
    step = next(step for step in plane.journal if isinstance(step, Changed))
    assert (step.deployment, step.change.key, step.change.size) == ("a", "out", len(TAGS))
    record = calls(plane)[1].events[0].data["Records"][0]["s3"]["object"]
    assert (record["size"], record["eTag"]) == (len(TAGS), plane.buckets.get("scans", "out").etag)
