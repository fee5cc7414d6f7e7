"""Unit tests with dectl's pytest plug-in. Run them with `pytest --cov=services`."""

import io
import json
from unittest.mock import Mock

import pytest


@pytest.fixture
def storage(dectl_ctx):
    dectl_ctx.storage = Mock()
    return dectl_ctx.storage


def test_the_splitter_counts_turns(dectl_load, dectl_ctx, dectl_events, storage):
    storage.read.return_value = "Hello\n\nGoodbye\n", {}

    dectl_load("services/splitter").handler(dectl_ctx, dectl_events.element("calls", "a"))

    storage.write.assert_called_once_with(
        "calls", "a.turns.json", '["Hello", "Goodbye"]', {"turn_count": "2"}
    )


def test_the_summariser_passes_the_answer_on(
    dectl_load, dectl_ctx, dectl_events, storage, monkeypatch
):
    monkeypatch.setenv("MODEL_URL", "http://model.invalid")
    monkeypatch.setattr(
        "urllib.request.urlopen", Mock(return_value=io.BytesIO(b'{"summary": "Short"}'))
    )
    storage.read.return_value = '["Hello"]', {}
    event = dectl_events.function(json.dumps({"bucket": "calls", "turns": "a.turns.json"}))

    result = dectl_load("services/summariser").handler(dectl_ctx, event)

    assert json.loads(result)["summary"] == "Short"


@pytest.mark.usefixtures("storage")
def test_a_note_is_private_unless_the_call_says_otherwise(dectl_load, dectl_ctx, dectl_events):
    call = {"bucket": "calls", "call": "a", "summary": "Short", "metadata": {}}

    result = dectl_load("services/filer").handler(
        dectl_ctx, dectl_events.function(json.dumps(call))
    )

    assert json.loads(result) == {"note": "a.note.json", "public": False}
