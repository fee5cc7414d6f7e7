"""Events on their way through deployed pipelines."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from support.flows import Handlers, calls, failing, flow, link, manifest

from dectl.simulator import SimulatorError
from dectl.simulator.events.code import Attempt, Output
from dectl.simulator.events.journal import Routed
from dectl.simulator.events.plane import EventPlane

DIRECT = link("scans", "a")
BATCHING = {"config": {"event_batching": {"batch_max_size": 3, "batch_timeout_ms": 1500}}}


def watching(*events, **filters):
    return {"config": {"source_bucket_name": "scans", "events": list(events), **filters}}


def schedule(text):
    return {"kind": "schedule", "config": {"cron_schedule": text}}


def path(plane):
    return [(call.at, call.deployment) for call in calls(plane)]


def test_a_put_is_the_platforms_cloud_event(api):
    plane = flow(api, DIRECT, trigger={"custom_extensions": {"team": "billing", "id": "x"}})
    plane.put("scans", "in/a b.pdf", size=5)
    plane.drain()
    (event,) = calls(plane)[0].events
    expected = {
        "id": "100000000000001",
        "type": "vastdata.com:Element.ElementCreated",
        "source": f"vastdata.com:scans.{api.column('triggers', 'guid')[0]}",
        "subject": "vast-broker-sim.default",
        "time": "2027-01-15T08:00:10.000000Z",
        "elementpath": "scans/in/a b.pdf",
        "knativekafkaoffset": "0",
        "team": "billing",
    }
    assert expected.items() <= event.attributes.items()
    assert "partitionkey" not in event.attributes
    element = event.data["Records"][0]["s3"]["object"]
    assert (element["key"], element["size"]) == ("in/a%20b.pdf", 5)


def test_a_silent_trigger_says_why(api):
    filters = {"prefixes": ["in/", "up/"], "suffixes": [".pdf"]}
    plane = flow(api, DIRECT, trigger=watching("ObjectCreated:*", name_filters=filters))
    plane.put("other", "in/a.pdf")
    plane.delete("scans", "in/a.pdf")
    plane.put("scans", "in/a.pdf", nfs=True)
    plane.put("scans", "a.pdf")
    plane.put("scans", "up/a.PDF")
    assert [step.why_not for step in plane.journal] == [
        "it watches the bucket 'scans', not 'other'",
        "it watches for ObjectCreated:*, not ObjectRemoved:*",
        "it watches S3, not NFS4",
        "the key 'a.pdf' does not start with 'in/' or 'up/'",
        "the key 'up/a.PDF' does not end with '.pdf'",
    ]
    assert plane.pending == 0


def test_nfs_removals_and_tags(api):
    events = "ObjectRemoved:*", "ObjectTagging:Put", "ObjectTagging:Delete"
    trigger = watching(*events, tag_filters={"prefixes": ["ocr"]})
    plane = flow(api, DIRECT, trigger=trigger | {"source_types": ["S3", "NFS4"]})
    plane.delete("scans", "a", nfs=True)
    plane.tag("scans", "a", {"other": "ocr"})
    plane.tag("scans", "a", {"other": "1", "ocr-done": "1"})
    plane.tag("scans", "a", {"ocr": "1"}, removed=True)
    plane.drain()
    seen = [call.events[0].attributes for call in calls(plane)]
    assert [(each["type"].rpartition(".")[2], each["elementsourcetype"]) for each in seen] == [
        ("ElementDeleted", "vast:nfs4"),
        ("ElementTagCreated", "vast:s3"),
        ("ElementTagDeleted", "vast:s3"),
    ]


def test_fan_out_and_fan_in(api):
    plane = flow(api, link("scans", "a b"), link("a b", "c"))
    plane.put("scans", "x")
    plane.drain()
    assert path(plane) == [(0, "a"), (0, "b"), (0, "c"), (0, "c")]
    first, *_, last = (call.events[0] for call in calls(plane))
    assert last.data == {"from": "b"}
    assert [last.attributes[name] for name in ("id", "type", "source", "partitionkey")] == [
        first.attributes["id"],
        "vastdata.com:Function",
        "vastdata.com:ocr",
        "scans/x",
    ]


def test_labels_last_one_hop_and_none_ends_a_chain(api):
    code = Handlers(
        a=lambda _: Attempt((Output({}, {"kind": "pdf", "extra": "1"}),)),
        e=lambda _: Attempt((Output(None),)),
    )
    pdf = {"kind": "pdf"}
    links = link("a", "b", pdf), link("a", "c", pdf | {"big": "1"}), link("b", "d", pdf)
    plane = flow(api, DIRECT, *links, link("a", "e"), link("e", "f"), code=code)
    plane.put("scans", "x")
    plane.drain()
    assert [call.deployment for call in calls(plane)] == ["a", "b", "e"]
    assert [
        step.why_not for step in plane.journal if isinstance(step, Routed) and step.why_not
    ] == [
        "the link needs kind=pdf, big=1, and the event has kind=pdf, extra=1",
        "the link needs kind=pdf, and the event has no labels",
    ]


def test_two_retries_are_three_attempts_and_one_dead_letter(api):
    plane = flow(api, link("scans", "a", retries=2), code=Handlers(a=failing))
    plane.put("scans", "x")
    plane.drain()
    assert [(call.at, call.number) for call in calls(plane)] == [(0, 1), (2, 2), (6, 3)]
    (letter,) = plane.dead_letters()
    assert (letter.at, letter.error, plane.journal[-1]) == (6, "no ink", letter)
    assert json.loads(letter.value) == calls(plane)[0].events[0].data
    headers = letter.headers
    assert base64.b64decode(headers["ce_knativeerrordata"]) == b"no ink"
    assert (headers["content-type"], headers["ce_knativeerrorcode"]) == ("application/json", "500")
    assert headers["ce_knativeerrordest"].endswith(".dev.svc.cluster.local")


def test_a_failed_start_is_a_failed_attempt_and_unset_retries_are_ten(api):
    code = Handlers()
    code.init = Attempt(error="")
    plane = flow(api, DIRECT, code=code)
    plane.put("scans", "x")
    plane.drain()
    assert (len(calls(plane)), plane.dead_letters()[0].at) == (11, 2046)


def test_a_timeout_takes_its_time(api):
    code = Handlers(a=lambda _: Attempt(error="too slow", timed_out=True))
    plane = flow(api, link("scans", "a", retries=1), code=code, a={"resources": {"timeout": 30}})
    plane.put("scans", "x")
    plane.advance(61)
    assert (path(plane), plane.dead_letters()) == ([(0, "a"), (32, "a")], [])
    plane.advance(1)
    assert plane.dead_letters()[0].at == 62


@pytest.mark.parametrize(
    ("order", "times"), [("ordered", [0, 0, 2, 2, 2, 4]), ("unordered", [0, 0, 0, 2, 2, 2])]
)
def test_a_retry_holds_up_only_its_own_ordered_partition(api, order, times):
    plane = flow(api, link("scans", "a", retries=1, events_order=order), code=Handlers(a=failing))
    for key in ("same", "same", "other"):
        plane.put("scans", key)
    plane.drain()
    assert [call.at for call in calls(plane)] == times


def test_batches_close_by_count_or_by_time(api):
    plane = flow(api, link("scans", "a", events_order="ordered"), link("a", "b"), a=BATCHING)
    for _ in range(4):
        plane.put("scans", "x")
    plane.advance(1)
    plane.put("scans", "x")
    plane.drain()
    sizes = [(call.at, len(call.events)) for call in calls(plane) if call.deployment == "a"]
    assert sizes == [(0, 3), (1.5, 2)]
    assert len({call.trace_id for call in calls(plane)}) == 2 + 5


def test_a_failed_batch_fails_each_event(api):
    plane = flow(api, link("scans", "a", retries=1), code=Handlers(a=failing), a=BATCHING)
    for key in "xyz":
        plane.put("scans", key)
    plane.drain()
    assert path(plane) == [(0, "a"), (2, "a")]
    assert [letter.at for letter in plane.dead_letters()] == [2, 2, 2]


def test_a_loop_ends_at_the_limit(api):
    plane = flow(api, DIRECT, link("a", "a"))
    plane.put("scans", "x")
    with pytest.raises(SimulatorError, match=r"more than 1000 handler calls.*at a in pipeline"):
        plane.drain()
    assert (len(calls(plane)), plane.pending) == (1000, 0)


@pytest.mark.parametrize(
    ("text", "days", "expected"),
    [
        ("15 3 * * 1", 7, ["Mon 18 03:15"]),
        ("0 15 3 ? * 1", 7, ["Sun 17 03:15"]),
        ("0 0 9 ? * 6-7 *", 2, ["Fri 15 09:00", "Sat 16 09:00"]),
        ("0 0 9 ? * 6L", 20, ["Fri 29 09:00"]),
        ("0 0 9 ? * 2#3", 20, ["Mon 18 09:00"]),
        ("0 0 9 LW * ?", 20, ["Fri 29 09:00"]),
        ("0 0 9 L-1 * ?", 20, ["Sat 30 09:00"]),
        ("0 0 9 17W * ?", 20, ["Mon 18 09:00"]),
        ("0 0 9 * * ? 2020", 20, []),
        ("10h", 1, ["Fri 15 18:00", "Sat 16 04:00"]),
        ("1d@1800262800", 4, ["Mon 18 09:00"]),
    ],
)
def test_schedules_fire_as_the_clock_advances(api, text, days, expected):
    plane = flow(api, DIRECT, trigger=schedule(text))
    plane.drain()
    plane.advance(days * 86_400)
    start = datetime.fromtimestamp(api.now, UTC)
    fired = [start + timedelta(seconds=call.at) for call in calls(plane)]
    assert [f"{time:%a %d %H:%M}" for time in fired] == expected


def test_ticks_and_mistakes(api):
    plane = flow(api, DIRECT, trigger=schedule("1s"))
    plane.tick("scans")
    plane.advance(0)
    assert [call.events[0].data for call in calls(plane)] == [
        {"message": "Activating trigger by cron"}
    ]
    with pytest.raises(SimulatorError, match=r"no trigger 'scan'.*one of: scans"):
        plane.tick("scan")
    with pytest.raises(SimulatorError, match="more than 10000 times"):
        plane.advance(86_400)
    with pytest.raises(SimulatorError, match="cannot advance by -1"):
        plane.advance(-1)


def test_a_written_event_is_completed(api):
    plane = flow(api, DIRECT)
    written = {"id": "test-1", "source": "vastdata.com:x.y", "type": "vastdata.com:Element.A"}
    warnings = plane.send(written | {"time": datetime(2027, 1, 1, 9, tzinfo=UTC), "data": [1]})
    plane.drain()
    assert warnings == [
        "The event's id 'test-1' has the wrong shape, so '100000000000001' is used.",
        "The event's subject is missing, so 'vast-broker-sim.default' is used.",
    ]
    (event,) = calls(plane)[0].events
    assert (event.data, event.attributes["time"]) == ([1], "2027-01-01T09:00:00+00:00")


def test_only_what_runs_routes(api):
    plane = flow(api, DIRECT)
    (guid,) = api.column("pipelines", "guid")
    api.pipeline(guid, manifest=manifest(api, link("scans", "b"))).raise_for_status()
    plane.put("scans", "saved")
    plane.drain()
    api.deploy(guid, wait=1)
    plane.put("scans", "rolling out")
    api.now += 10
    plane.put("scans", "deployed")
    plane.drain()
    assert path(plane) == [(0, "a"), (0, "b")]
    assert [letter.error for letter in plane.dead_letters()] == ["a is no longer deployed"]


def test_a_deployment_overrides_its_pipelines_settings(api):
    api.secret(entries=[{"key": "token", "value": "t"}]).raise_for_status()
    shared = {"environment_variables": [{"name": "A", "value": "1"}, {"name": "B", "value": "1"}]}
    own = {"environment_variables": [{"name": "B", "value": "2"}], "secrets": ["keys"]}
    code = Handlers()
    plane = flow(api, DIRECT, link("a", "b"), code=code, config=shared, a={"config": own})
    plane.put("scans", "x")
    plane.drain()
    a, b = code.started.values()
    assert (a.environment, a.secrets) == ({"A": "1", "B": "2"}, {"keys": {"token": "t"}})
    assert (b.environment, b.secrets, a.outgoing) == ({"A": "1", "B": "1"}, {}, ("b",))


def test_a_later_process_carries_on(api, open_api):
    first = flow(api, link("scans", "a", retries=2), code=Handlers(a=failing))
    first.put("scans", "x")
    first.advance(3)
    later = open_api("")
    later.now += 3600
    assert EventPlane(later.sim, Handlers(), only_pipelines=["other"]).pending == 0
    second = EventPlane(later.sim, Handlers(a=failing))
    second.drain()
    assert [(call.at, call.number) for call in calls(second)] == [(3, 3)]
    assert [letter.at for letter in second.dead_letters()] == [6]
