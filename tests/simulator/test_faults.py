"""The simulator fails on request."""

import os
import subprocess
import sys
from dataclasses import replace

import httpx
import pytest


def misbehave(api, **faults):
    api.sim.settings = replace(api.sim.settings, **faults)


def test_only_the_chosen_requests_fail(api):
    misbehave(api, fail_requests={2, 4})
    assert [api.get("functions").status_code for _ in range(5)] == [200, 500, 200, 500, 200]
    assert [request.status for request in api.answered] == [200, 500, 200, 500, 200]


def test_a_failed_write_stores_nothing(api):
    misbehave(api, fail_requests={1}, fault_status=429, retry_after=7)
    answer = api.function()
    assert (answer.status_code, answer.headers["Retry-After"]) == (429, "7")
    assert answer.json() == {"detail": "Too Many Requests"}
    assert api.rows("functions") == []


def test_a_fault_can_be_an_html_page(api):
    misbehave(api, fail_requests={1}, fault_html=True)
    answer = api.get("functions")
    assert answer.headers["Content-Type"].startswith("text/html")
    assert "<h1>Internal Server Error (500)</h1>" in answer.text
    assert "Retry-After" not in answer.headers


def test_a_lost_answer_counts_stored_writes_and_keeps_its_write(api):
    misbehave(api, lose_answers={2}, fault_status=502)
    assert api.function(name="first").is_success
    assert api.function(name="first").status_code == 409
    assert api.column("functions", "name") == ["first"]
    assert api.function(name="second").status_code == 502
    assert api.column("functions", "name") == ["first", "second"]


@pytest.mark.parametrize("flag", ["--fail-request 0", "--lose-answer 0", "--fault-status 200"])
def test_serve_refuses_a_fault_that_cannot_happen(world, flag):
    run = world.dectl(f"sim serve --state {world.scratch}/sim.db {flag}")
    assert run.code == 1
    assert flag.split()[0] in run.stderr


def test_serve_follows_its_fixture(tmp_path):
    fixture = tmp_path / "sim.yaml"
    fixture.write_text("triggers: [first]")
    words = ["sim", "serve", "--port=0", "--state=s.db", "--fixture=sim.yaml"]
    environ = os.environ | {"DECTL_TOKEN": "local", "PYTHONUNBUFFERED": "1"}
    headers = {"Authorization": "Api-Token local", "X-Tenant-Name": "sim"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-m", "dectl", *words]
    with subprocess.Popen(command, cwd=tmp_path, env=environ, **pipes) as server:
        try:
            url = server.stdout.readline().split()[-1] + "/api/latest/serverless/triggers"
            fixture.write_text("failures: {a: many}")
            assert "sim.yaml:1: expected a share" in server.stderr.readline()
            fixture.write_text("triggers: [second]")
            assert "Loaded" in server.stderr.readline()
            stored = httpx.get(url, headers=headers, trust_env=False).json()["data"]
        finally:
            server.kill()
    assert [row["name"] for row in stored] == ["first", "second"]


def test_serve_takes_the_faults_as_flags(tmp_path):
    faults = "--fail-request 1 --lose-answer 1 --fault-status 503 --fault-html --retry-after 3"
    words = f"sim serve -v --port 0 --state s.db {faults}".split()
    command = [sys.executable, "-m", "dectl", *words]
    environ = os.environ | {"DECTL_TOKEN": "local", "PYTHONUNBUFFERED": "1"}
    headers = {"Authorization": "Api-Token local", "X-Tenant-Name": "sim"}
    trigger = {
        "name": "scans",
        "config": {"source_bucket_name": "b", "events": ["ObjectCreated:*"]},
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, env=environ, **pipes) as server:
        try:
            base = server.stdout.readline().split()[-1].decode() + "/api/latest/serverless/"
            with httpx.Client(base_url=base, headers=headers, trust_env=False) as client:
                failed = [client.get("triggers"), client.post("triggers/element", json=trigger)]
                stored = client.get("triggers").json()["data"]
        finally:
            server.kill()
        logged = server.stderr.read().decode().splitlines()
    assert logged == ["GET triggers -> 503", "POST triggers/element -> 503", "GET triggers -> 200"]
    for answer in failed:
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "3")
        assert answer.text.startswith("<html>")
    assert [row["name"] for row in stored] == ["scans"]
