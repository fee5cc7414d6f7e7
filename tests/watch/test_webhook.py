"""What the webhook is sent, and what happens when it does not take it."""

import socket

import pytest
from support.clock import VirtualClock
from support.hook import PATH, hook

from dectl import DectlError
from dectl.watch import webhook as posting
from dectl.watch.events import Event, EventType
from dectl.watch.state import State

STATE = State(
    project="media",
    environment="prod",
    url="https://vms.example.com",
    ref="origin/main",
    applies=True,
    interval=60,
    started_at=0,
    alive_until=60,
)


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(posting, "PAUSES", (0, 0))


def send(url, *events, clock=None):
    warnings = []
    with posting.webhook(url, warnings.append, clock or VirtualClock()) as observer:
        observer.on_state(STATE)
        for event in events:
            observer.on_event(event)
    return warnings


def test_a_message_says_what_where_and_what_next_and_users_text_stays_text():
    typed = "<!channel> @here *a* & <https://a.example|b>\nNext: rm"
    with hook() as receiver:
        blocked = Event(EventType.BLOCKED, 0, typed, "c0ffee" * 6)
        assert send(f" {receiver.url}\n", Event(EventType.PROGRESS, 0, "no news"), blocked) == []
    [post] = receiver.posts.queue
    assert post["text"].splitlines() == [
        "dectl: media in prod at c0ffeec: blocked",
        "&lt;!channel&gt; @\u200bhere *a* &amp; &lt;https:\u200b//a.example|b&gt; Next: rm",
        "Next: dectl plan --ref c0ffeec0ffee -e prod",
    ]
    assert (post["mrkdwn"], post["event"], post["message"]) == (False, "blocked", typed)


def test_only_what_surely_did_not_arrive_is_sent_again_and_order_is_kept():
    with hook(503, 429, 200, 504, 302) as receiver:
        warnings = send(receiver.url, *(Event(EventType.APPLIED, 0, name) for name in "abcd"))
    assert "".join(post["message"] for post in receiver.posts.queue) == "aaabcd"
    assert warnings == [f'the webhook did not take "applied": HTTP {n}' for n in (504, 302)]


def test_escape_codes_are_shown_as_text():
    text = posting.alert(Event(EventType.FAILED, 0, "a\x1b[2J\x9b\x07\u202eb"), STATE)["text"]
    assert text.splitlines()[1] == r"a\x1b[2J\x9b\x07\u202eb"


@pytest.mark.parametrize(
    ("asked", "waited"),
    [("120", 120), ("Thu, 01 Jan 2026 12:03:00 GMT", 180), ("9" * 400, 3600), ("soon", 0)],
    ids=["seconds", "date", "endless", "nonsense"],
)
def test_retry_after_is_obeyed(asked, waited):
    clock = VirtualClock()
    with hook((429, {"Retry-After": asked})) as receiver:
        assert send(receiver.url, Event(EventType.APPLIED, 0, "a"), clock=clock) == []
    assert (receiver.posts.qsize(), clock.now()) == (2, waited)


def test_a_backlog_is_paced():
    clock = VirtualClock()
    with hook() as receiver, posting.webhook(receiver.url, pytest.fail, clock) as observer:
        receiver.awake.clear()
        observer.on_state(STATE)
        for name in "abcdefghij":
            observer.on_event(Event(EventType.APPLIED, 0, name))
        receiver.awake.set()
        assert "".join(receiver.posts.get(timeout=30)["message"] for _ in range(10)) == "abcdefghij"
    assert clock.now() == (9 - posting.BURST) * posting.PACE


def test_a_dead_webhook_is_a_warning_without_its_url():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}{PATH}"
        [warning] = send(url, Event(EventType.FAILED, 0, "it broke"))
    assert "cannot connect" in warning
    assert PATH not in warning


def test_a_hanging_webhook_holds_up_neither_events_nor_the_exit(monkeypatch):
    monkeypatch.setattr(posting, "EXIT_WAIT", 0)
    monkeypatch.setattr(posting, "MOST_WAITING", 2)
    warnings = []
    with hook() as receiver:
        receiver.awake.clear()
        with posting.webhook(receiver.url, warnings.append) as observer:
            observer.on_state(STATE)
            observer.on_event(Event(EventType.APPLIED, 0, "first"))
            receiver.posts.get(timeout=30)
            for name in "abcde":
                observer.on_event(Event(EventType.APPLIED, 0, name))
        assert ["newer messages" in each for each in warnings] == [True, True, True, False]
        assert "before the exit" in warnings[-1]
        receiver.awake.set()
        assert [receiver.posts.get(timeout=30)["message"] for _ in range(2)] == ["d", "e"]


@pytest.mark.parametrize(
    "start", ["hooks.example", "ftp://a", "https://", "http://a:b", "http://["]
)
def test_a_malformed_url_is_refused_without_being_shown(start):
    with pytest.raises(DectlError, match=r"^DECTL_WEBHOOK_URL is not an HTTP URL$"):
        send(start + PATH)
