"""Whatever answers in the API's place, exit 0 stays true and the run ends."""

import json
import random
import socket
import threading
from contextlib import suppress
from itertools import count

import pytest
from support.depth import DEPTH
from support.faults import ODD_ANSWERS, OddWrite, once
from support.oracle import Intent, live_objects, stamped
from support.secrets import held, pipeline, sends, set_up
from werkzeug.wrappers import Request, Response

from dectl.apply.lease import LEASE_SECONDS
from dectl.backend.connection import Connection, Login
from dectl.backend.protocol import BackendError
from dectl.backend.rest import exchange, session
from dectl.backend.rest.errors import redact
from dectl.model.masking import MASK
from dectl.simulator.odd_answers import OddAnswer

SECRET = "POST kubernetes-secrets"
WRITES = 12


def odd(world, answer, *routes, **settings):
    world.configure(fault_answer=OddAnswer(answer), fail_routes=routes, **settings)


def heal(world):
    world.configure(fail_routes=())
    world.clock.sleep(LEASE_SECONDS)


def drawn():
    draw = random.Random(0)
    answers = draw.sample(ODD_ANSWERS, len(ODD_ANSWERS))
    for turn in range(WRITES * DEPTH):
        answer = answers[turn % len(answers)]
        yield turn % WRITES + 1, answer, draw.random() < 0.7, draw.random() < 0.2


@pytest.mark.parametrize(("write", "answer", "lasting", "stored"), list(drawn()))
def test_no_odd_answer_to_a_write_makes_exit_0_untrue(world, write, answer, lasting, stored):
    set_up(world)
    pipeline(world, "old")
    world.write("triggers/spare.yaml", {"name": "spare", "cron_schedule": "0 1 * * *"})
    with world.document("functions/indexer.yaml") as function:
        function["publish"] = False
    world.establish()
    intent = Intent(tags={"thumbnailer": "2.0", "indexer": "1.0.0"}, cron="0 4 * * *")
    intent.write_to(world)
    world.edit("functions/indexer.yaml", "publish: false", "publish: true")
    world.remove("pipelines/old.yaml")
    world.remove("triggers/spare.yaml")
    world.environ["KEY"] = "new"
    world.configure("function-put-does-not-publish")
    gateway = OddWrite(answer, write, lasting=lasting, stored=stored)
    with world.wrapped(gateway):
        run = world.dectl("apply --yes --prune --parallelism 1 --timeout 20")
    assert gateway.struck
    if run.code != 0:
        assert run.code == 3 or (run.code, run.writes) == (1, []), run.output
        heal(world)
        world.apply("--prune")
    intent.assert_runs_on(world)
    assert held(world) == {"KEY": "new"}
    assert world.ui.revisions("function/indexer")[-1]["is_published"]
    assert not {"pipeline/old", "trigger/spare"} & live_objects(world).keys()


@pytest.mark.parametrize("answer", ["html-200", "json-200", "login-redirect"])
def test_a_rotation_that_a_gateway_swallows_fails_and_is_planned_again(world, answer):
    set_up(world).apply()
    world.environ["KEY"] = "new"
    odd(world, answer, SECRET)
    assert "cannot write secret/keys" in world.apply(code=3).output
    heal(world)
    world.apply()
    assert held(world) == {"KEY": "new"}


@pytest.mark.parametrize("answer", ["not-allowed", "html-404", "json-404", "empty-200"])
def test_a_delete_that_did_not_happen_fails(world, answer):
    world.establish()
    odd(world, answer, "DELETE functions")
    run = world.dectl("destroy --yes")
    assert run.code == 3
    assert "cannot delete function/indexer" in run.output


@pytest.mark.parametrize("answer", ["html-404", "json-404"])
@pytest.mark.parametrize("route", ["GET functions/", "GET pipelines/"])
def test_an_object_that_cannot_be_read_is_not_gone(world, answer, route):
    world.establish()
    odd(world, answer, route, rollout_seconds=20)
    run = world.dectl("destroy --yes")
    assert (run.code == 0) == (stamped(live_objects(world), "owner") == set()), run.output


@pytest.mark.parametrize("answer", ["html-200", "json-200"])
def test_a_redeploy_that_a_gateway_swallows_fails(world, answer):
    world.establish()
    odd(world, answer, "POST pipeline/")
    assert "cannot deploy" in world.apply("--redeploy pipeline/thumbnails", code=3).output


def test_a_publish_that_a_gateway_swallows_fails_and_is_no_drift(world):
    world.edit("functions/indexer.yaml", "name: indexer", "name: indexer\npublish: false")
    world.establish()
    world.edit("functions/indexer.yaml", "publish: false", "publish: true")
    world.configure(
        "function-put-does-not-publish",
        fail_routes=["POST functions/"],
        fault_answer=OddAnswer.HTML_200,
    )
    assert "cannot publish function/indexer" in world.apply(code=3).output
    heal(world)
    world.apply()
    world.assert_converged()


def test_forget_fails_if_the_stamps_stay(world):
    world.establish()
    odd(world, "empty-200", "PUT functions")
    run = world.dectl("forget pipeline/thumbnails function/indexer --yes")
    assert run.code == 3
    assert "reads back different" in run.output


def test_a_lease_that_never_shows_ends_the_run(world):
    odd(world, "empty-200", "POST pipelines")
    run = world.apply(code=1)
    assert "cannot take the lease" in run.stderr
    assert run.writes == []


def test_a_lease_that_stays_is_not_called_released(world):
    odd(world, "empty-200", "DELETE pipelines")
    assert "could not be released" in world.apply().output
    run = world.dectl("unlock --yes")
    assert run.code == 1
    assert "still shows it" in run.stderr


def test_an_empty_first_page_is_not_the_whole_list(world):
    world.establish()
    odd(world, "empty-first-page", "GET ")
    world.assert_converged()


def test_an_empty_first_page_is_not_the_whole_log(world):
    world.holds(images={"media/indexer:1.0.0": "crashes"})
    world.apply(code=3)
    logs = world.dectl("logs thumbnails -o json").json["logs"]
    odd(world, "empty-first-page", "GET telemetries")
    assert world.dectl("logs thumbnails -o json").json["logs"] == logs != []


def test_a_server_that_always_sets_a_new_cursor_is_read_to_its_end(world):
    world.apply()
    serial = count()

    def gateway(app):
        @Request.application
        def answer(request):
            if not request.path.endswith("/functions"):
                return app
            page = {"data": []}
            if "cursor" not in request.args:
                page = Response.from_app(app, request.environ).json
            return Response(json.dumps(page | {"pagination": {"next_cursor": f"c{next(serial)}"}}))

        return answer

    world.wrap(gateway)
    world.assert_converged()


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        ("endless-pages", "the list has over 20 pages"),
        ("endless-body", "the answer is larger than 2 MiB"),
        ("deep-json", "the answer is not what DataEngine's API sends"),
    ],
)
def test_an_answer_without_end_is_an_error(world, monkeypatch, answer, sentence):
    monkeypatch.setattr(session, "MOST_PAGES", 20)
    monkeypatch.setattr(exchange, "LARGEST_ANSWER", 2 * 2**20)
    response = OddAnswer(answer).response
    world.wrap(
        lambda app: Request.application(lambda r: response() if "functions" in r.path else app)
    )
    assert f"cannot list functions: {sentence}" in world.dectl("plan").stderr


@pytest.mark.parametrize("start", [b"X-Slow: ", b"Content-Length: 99999\r\n\r\n"])
def test_a_trickle_of_headers_or_body_ends(world, monkeypatch, start):
    monkeypatch.setattr(exchange, "LONGEST_REQUEST", 0.1)
    over = threading.Event()

    def trickle():
        with suppress(OSError), server.accept()[0] as client:
            client.sendall(b"HTTP/1.1 200 OK\r\n" + start)
            while not over.wait(0.01):
                client.sendall(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        world.edit(
            "dectl.yaml", "sim:.dectl/local.db", f"http://127.0.0.1:{server.getsockname()[1]}"
        )
        run = world.dectl("plan", env={"DECTL_USERNAME": "robot", "DECTL_PASSWORD": "pass"})
        over.set()
    assert run.code == 1
    assert "the answer takes more than 0.1s" in run.stderr


def test_a_shared_secret_is_sent_once(world):
    pipeline(set_up(world), "second", ["keys"])
    assert len(sends(world.apply())) == 1


def test_a_secret_is_sent_again_after_a_conflict(world):
    odd(set_up(world), "conflict", SECRET)
    tries = count(1)
    second_try = once(
        lambda request: request.path.endswith("secrets") and next(tries) == 2,
        lambda: world.configure(fail_routes=()),
    )
    with world.wrapped(second_try):
        assert len(sends(world.apply())) == 2
    assert held(world) == {"KEY": "old"}


def test_a_503_with_a_reason_is_a_refusal(world):
    odd(world, "refusal-503", "POST pipeline/")
    run = world.apply(code=3)
    assert "VMS refused the request (HTTP 503)" in run.output
    assert [request.status for request in run.requests].count(503) == 2


def test_a_lasting_401_ends_the_wait_for_a_rollout(world):
    world.configure(rollout_seconds=300)
    world.wrap(once(lambda _: world.clock.now() > 5, lambda: odd(world, "unauthorized", "GET ")))
    assert "(HTTP 401)" in world.apply(code=3).output
    assert world.clock.now() < 10


def test_an_outage_at_login_does_not_outlast_itself(world):

    connection = Connection("sim:", clock=world.clock)
    user = session.Session(connection, Login("sim", "sim", "sim"), world.simulator)
    world.configure(fail_routes=["POST token"], fault_status=503)
    with pytest.raises(BackendError, match="cannot log in"):
        user.rows("pipelines", "list pipelines")
    heal(world)
    assert user.rows("pipelines", "list pipelines") == []


def test_a_long_echo_of_a_long_secret_is_masked():
    secret = random.Random(0).randbytes(30_000).hex()
    assert redact(f"bad: {secret}!", [secret]) == f"bad: {MASK}!"
