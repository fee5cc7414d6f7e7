"""The dead-letter topic, and records that a client writes to other topics."""

import base64
import re

import pytest
from support.flows import Handlers, calls, failing, flow, link, manifest, produce

from dectl.simulator.events import dead_letters
from dectl.simulator.events.code import Attempt, Output

ONCE = link("scans", "a", retries=0)


def records(api):
    with api.sim.database.transaction() as store:
        return list(dead_letters.records(store, dead_letters.offsets(store)))


def failed(api, *links, code, **rest):
    """A plane in which one upload has failed, and its record."""
    plane = flow(api, *links, code=code, **rest)
    plane.put("scans", "x")
    plane.drain()
    plane.journal.clear()
    (record,) = records(api)
    return plane, record


def test_a_letter_has_the_documented_form(api):
    code = Handlers(a=lambda _: Attempt(error="x" + "é" * 600))
    _, record = failed(api, link("scans", "a", retries=3), code=code)
    headers = record.headers
    assert (record.offset, record.time) == (0, api.sim.now())
    destination = r"http://a-[a-z]{13}\.dev\.svc\.cluster\.local"
    assert re.fullmatch(destination, headers["ce_knativeerrordest"])
    assert base64.b64decode(headers["ce_knativeerrordata"]) == b"x" + "é".encode() * 511 + b"\xc3"
    assert (headers["ce_knativeerrorcode"], headers["ce_knativekafkaoffset"]) == ("500", "0")


def test_no_answer_leaves_no_code_and_no_data(api):
    code = Handlers(a=lambda _: Attempt(error="killed", answered=False))
    _, record = failed(api, ONCE, code=code)
    assert [name for name in record.headers if "error" in name] == ["ce_knativeerrordest"]


def test_an_event_that_fails_again_keeps_its_old_error(api):
    code = Handlers(a=failing)
    plane, record = failed(api, ONCE, code=code)
    code.handlers["a"] = lambda _: Attempt(error="no paper")
    produce(plane, record.headers, record.value)
    stripped = {name: text for name, text in record.headers.items() if "error" not in name}
    produce(plane, stripped, record.value)
    errors = [base64.b64decode(each.headers["ce_knativeerrordata"]) for each in records(api)]
    assert errors == [b"no ink", b"no ink", b"no paper"]


def test_a_record_reaches_every_pipeline_and_joins_its_trace(api):
    code = Handlers(a=failing)
    plane, record = failed(api, ONCE, code=code)
    other = api.pipeline(name="other", manifest=manifest(api, link("scans", "b")))
    api.deploy(other.json()["guid"]).raise_for_status()
    code.handlers.clear()
    produce(plane, record.headers, record.value)
    assert [call.deployment for call in calls(plane)] == ["a", "b"]
    failed_trace = api.column("telemetries/traces", "trace_id", trace_type="event")[0]
    assert {call.trace_id for call in calls(plane)} == {failed_trace}


def test_a_result_is_sent_again_with_its_labels_and_its_secrets(api):
    api.secret(entries=[{"key": "long", "value": "hunter2"}]).raise_for_status()
    code = Handlers(a=lambda _: Attempt((Output({"key": "hunter2"}, {"to": "b"}),)), b=failing)
    links = ONCE, link("a", "b", {"to": "b"}, retries=0), link("a", "c", {"to": "c"})
    plane, record = failed(api, *links, code=code, a={"config": {"secrets": ["keys"]}})
    produce(plane, record.headers, record.value)
    assert [(call.deployment, call.events[0].data) for call in calls(plane)] == [
        ("b", {"key": "hunter2"})
    ]


@pytest.mark.parametrize("fault", ["topic", "ce_id", "ce_source", "value"])
def test_a_record_that_no_link_can_take_is_dropped(api, fault):
    plane, record = failed(api, ONCE, code=Handlers(a=failing))
    headers = {name: text for name, text in record.headers.items() if name != fault}
    value = "{" if fault == "value" else record.value
    produce(plane, headers, value, "other" if fault == "topic" else "default")
    assert calls(plane) == []
