"""`--listen`: what each path says in each state of a watcher."""

import socket
from contextlib import ExitStack
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from dectl import DectlError
from dectl.commands.drift.findings import Problem
from dectl.model.address import Address, Kind
from dectl.model.cluster.health import Condition, Health
from dectl.watch import server
from dectl.watch.reading import CommitInfo, Finding, ObjectState, Reading
from dectl.watch.state import Failure, Round, RoundResult, Stage, State

STARTING = State(
    project="media",
    environment="prod",
    url="https://vms.example.com",
    ref='origin/a"b',
    applies=False,
    interval=60,
    started_at=100,
    alive_until=400,
)
COMMIT = CommitInfo("c0ffee", "Release", "dectl", 0)
GOOD = replace(
    STARTING,
    rounds=(Round(1, 100, 2, RoundResult.IN_SYNC, COMMIT, in_sync=True),),
    counts={RoundResult.IN_SYNC: 1},
    last_success_at=102,
    reading=Reading(101, COMMIT, plan_summary="No changes."),
)
GAUGES = ("dectl_in_sync", "dectl_drift_findings", "dectl_unhealthy_pipelines")


@pytest.fixture
def served():
    it = SimpleNamespace(state=STARTING, now=110)
    with (
        server.serving("127.0.0.1:0", lambda: it.state, lambda: it.now) as url,
        httpx.Client(base_url=url, trust_env=False, verify=False) as it.client,
    ):
        yield it


def test_no_gauge_is_green_or_stale_unless_the_last_round_saw_it(served):
    def seen(state, now=110):
        served.state, served.now = state, now
        families = text_string_to_metric_families(served.client.get("/metrics").text)
        values = {sample.name: sample.value for each in families for sample in each.samples}
        return served.client.get("/healthz").status_code, *map(values.get, GAUGES)

    pipeline = ObjectState(Address(Kind.PIPELINE, "a"), health=Health(Condition.ERROR, ""))
    problems = (Problem.EDITED, Problem.DELETED, Problem.UNHEALTHY)
    findings = [Finding(pipeline.address, problem) for problem in problems]
    drifted = replace(
        GOOD,
        rounds=(Round(1, 100, 2, RoundResult.OUT_OF_SYNC),),
        reading=Reading(101, COMMIT, findings=findings, objects=[pipeline]),
    )
    down = Round(2, 160, 1, RoundResult.ERROR, failures=(Failure(Stage.CLUSTER, "down", "down"),))
    assert seen(STARTING) == (200, None, None, None)
    assert seen(GOOD) == (200, 1, 0, 0)
    assert seen(drifted) == (200, 0, 2, 1)
    assert seen(replace(GOOD, rounds=(down,), failures=down.failures)) == (200, 0, None, None)
    assert seen(GOOD, now=401) == (503, 0, None, None)


def test_it_serves_reads_only_and_half_sent_requests_hold_up_no_other(served):
    client = served.client
    with ExitStack() as slow:
        for _ in range(server.THREADS // 2):
            line = slow.enter_context(socket.create_connection(("127.0.0.1", client.base_url.port)))
            line.sendall(b"GET /metrics HTTP/1.1\r\n")
        first = client.get("/status.json", timeout=None)
        line.sendall(b"Host: localhost\r\n\r\n")  # it had not been timed out to make room
        assert line.recv(12) == b"HTTP/1.1 200"
    assert (first.json()["in_sync"], first.json()["objects"]) == (None, [])
    head, post, lost = client.head("/metrics"), client.post("/healthz"), client.get("/<b>")
    assert (head.status_code, head.content) == (200, b"")
    assert (post.status_code, post.headers["allow"]) == (405, "GET, HEAD")
    assert (lost.status_code, "<b>" in lost.text) == (404, False)
    for response in (first, head, post, lost):
        assert response.headers["x-content-type-options"] == "nosniff"
        assert response.headers["cache-control"] == "no-store"
        assert "default-src 'none'" in response.headers["content-security-policy"]


def begin_request(url):
    line = socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=30)
    line.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
    return line


@pytest.mark.parametrize("clients", [server.THREADS, 100])
def test_unfinished_requests_stall_neither_healthz_nor_the_shutdown(monkeypatch, clients):
    monkeypatch.setattr(server, "SILENCE", 3600)  # as for a client that keeps sending a little
    monkeypatch.setattr(server, "DEADLINE", 3600)
    with ExitStack() as slow:
        with server.serving("127.0.0.1:0", lambda: GOOD, lambda: 110) as url:
            lines = [slow.enter_context(begin_request(url)) for _ in range(clients)]
            health = httpx.get(f"{url}/healthz", trust_env=False, verify=False, timeout=30)
            assert health.text == "ok\n"
        assert lines[-1].recv(1) == b""


def test_a_request_has_a_deadline(monkeypatch):
    monkeypatch.setattr(server, "SILENCE", 3600)
    monkeypatch.setattr(server, "DEADLINE", 0.2)
    with (
        server.serving("127.0.0.1:0", lambda: GOOD, lambda: 110) as url,
        begin_request(url) as line,
    ):
        assert line.recv(1) == b""


def test_a_commit_message_that_is_not_utf8_is_served(served):
    commit = replace(COMMIT, subject="caf\udce9")
    served.state = replace(GOOD, tip=commit)
    assert all("caf\\udce9" in served.client.get(path).text for path in ("/", "/status.json"))


def test_a_bad_or_busy_address_is_refused(served):
    port = served.client.base_url.port
    bad = ("", "9470", ":9470", "::1:9470", "127.0.0.1:70000", "http://127.0.0.1:1", "127.0.0.1:x")
    reasons = dict.fromkeys(bad, "not a host and a port") | {f"localhost:{port}": "in use"}
    for address, reason in reasons.items():
        with pytest.raises(DectlError, match=reason), server.serving(address, None, None):
            pass


def test_ipv6_is_served():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    with server.serving("[::1]:0", lambda: GOOD, lambda: 110) as url:
        assert server.is_private(url)
        assert httpx.get(f"{url}/healthz", trust_env=False, verify=False).text == "ok\n"


def test_only_loopback_is_private():
    hosts = ("127.0.0.1", "[::1]", "0.0.0.0", "[::]", "192.0.2.1")
    assert [host for host in hosts if server.is_private(f"http://{host}:1")] == list(hosts[:2])
