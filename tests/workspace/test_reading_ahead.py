"""The cluster is asked while the files are read, and only the time shows it."""

import threading

import httpx
import pytest
from support.world import World

from dectl.backend.connection import Connection
from dectl.backend.protocol import BackendError
from dectl.backend.rest import RestBackend
from dectl.backend.rest.exchange import Exchange
from dectl.project import Project

LOGIN = {"DECTL_USERNAME": "sim", "DECTL_PASSWORD": "sim"}
TRIGGER = {"name": "nightly", "cron_schedule": "0 3 * * *"}


@pytest.fixture
def world():
    with World(None, http=True) as world:
        environment = {"url": world.url, "tenant": "sim"}
        world.write("dectl.yaml", {"project": "p", "environments": {"e": environment}})
        world.write("nightly.yaml", TRIGGER)
        world.environ = LOGIN
        yield world


def test_the_lists_are_asked_for_before_the_files_are_read_and_serve_once(world, monkeypatch):
    listed, load = threading.Event(), Project.load

    def noting(app):
        def answer(environ, start_response):
            if environ["PATH_INFO"].endswith("/topics"):
                listed.set()
            return app(environ, start_response)

        return answer

    def load_when_listed(*args, **keywords):
        assert listed.wait(30)
        return load(*args, **keywords)

    world.wrap(noting)
    monkeypatch.setattr(Project, "load", load_when_listed)
    for command in ("plan", "drift", "status"):
        listed.clear()
        run = world.dectl(command)
        assert (run.code, len(run.requests)) == (0, 7), run.output
    paths = [request.path for request in world.apply().requests]
    assert paths.count("topics") == 2  # the plan under the lease reads afresh


def refusing(seen):
    def answer(environ, start_response):
        seen.append(environ["PATH_INFO"])
        start_response("401 Unauthorized", [("Content-Type", "application/json")])
        return [b"{}"]

    return lambda _: answer


def test_a_refused_password_is_sent_once(world):
    world.wrap(refusing(seen := []))
    assert [found["code"] for found in world.plan(code=1).json["diagnostics"]] == ["unauthorized"]
    assert seen == ["/api/token/sim"]


@pytest.mark.parametrize("environ", [LOGIN, {}])
def test_a_fault_in_a_file_comes_before_one_in_the_login(world, environ):
    world.wrap(refusing(seen := []))
    world.environ = environ
    world.write("nightly.yaml", TRIGGER | {"colour": "red"})
    assert (world.dectl("validate").code, seen) == (1, [])
    found = world.dectl("plan -o json").json["diagnostics"]
    assert [each["code"] for each in found] == ["unknown-key"]


def test_a_project_that_confinement_refuses_sends_nothing(world, monkeypatch):
    started = []
    monkeypatch.setattr(RestBackend, "read_ahead", lambda *_: started.append(True))
    login = {"username": {"file": "../login"}, "password": {"file": "../login"}}
    place = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim", "namespace": "a"}
    registry = {"name": "hub", "url": "hub.example.com", "primary_kubernetes_cluster": place}
    world.write("hub.yaml", registry | {"auth_type": "password"} | login)
    run = world.plan(env={"DECTL_CONFINE": "true"}, code=1)
    assert {found["code"] for found in run.json["diagnostics"]} == {"outside-project"}
    assert (started, run.requests) == ([], [])


def test_a_request_that_the_run_abandons_is_not_shown_as_a_failure():
    lines = []

    def abandon(request):
        exchange.close()
        raise httpx.ReadError("closed")

    client = httpx.Client(base_url="http://localhost", transport=httpx.MockTransport(abandon))
    exchange = Exchange(Connection("http://localhost", trace=lines.append), client, "")
    with pytest.raises(BackendError):
        exchange.send("GET", "topics", "list topics")
    assert lines == []
