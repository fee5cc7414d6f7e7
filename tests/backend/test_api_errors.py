"""Retries, paging, lost answers, and one sentence for each shape of error."""

import json

import pytest
from support.clock import START
from werkzeug.http import http_date
from werkzeug.wrappers import Request, Response


def answering(when, response):
    """Middleware that gives `response` to the requests for which `when` holds."""
    return lambda app: Request.application(lambda request: response if when(request) else app)


def detail(status, text):
    return Response(json.dumps({"detail": text}), status, mimetype="application/json")


def creates_function(request):
    return request.method == "POST" and request.path.endswith("/functions")


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_failed_login_and_a_failed_read_are_tried_again(world, status):
    world.configure(fail_requests={1, 3}, fault_status=status)
    run = world.plan()
    assert [request.status for request in run.requests].count(status) == 2
    assert run.actions["pipeline/thumbnails"] == "create"


def test_retries_back_off_and_end(world):
    world.configure(fail_requests=range(1, 100))
    assert len(world.plan(code=1).requests) == 5
    assert 7.5 <= world.clock.now() <= 8.5


@pytest.mark.parametrize(("asked", "waited"), [(20, 20), (86400, 60)])
def test_retry_after_is_obeyed_up_to_a_minute(world, asked, waited):
    world.configure(fail_requests={2}, fault_status=429, retry_after=asked)
    world.plan()
    assert world.clock.now() == waited


def test_retry_after_may_be_a_date(world):
    busy = Response("", 503, {"Date": http_date(START), "Retry-After": http_date(START + 30)})
    world.wrap(answering(lambda _: world.clock.now() == 0, busy))
    world.plan()
    assert world.clock.now() == 30


def test_lost_answers_make_no_duplicate(world):
    world.configure(lose_answers=range(1, 100), fault_html=True)
    run = world.apply()
    assert len(run.wrote) == len(set(run.wrote)) == 6
    world.assert_converged()


@pytest.mark.parametrize(
    "switch", ["trailing-cursor", "list-filters-ignored", "revision-filters-ignored"]
)
def test_pages_of_one_row_converge(world, switch):
    world.configure(switch, max_page=1)
    world.establish()
    world.edit("functions/indexer.yaml", "1.0.0", "1.1.0")
    world.apply()
    world.assert_converged()
    assert world.simulator.running("thumbnails")["indexer"] == "media/indexer:1.1.0"


@pytest.mark.parametrize(
    "page",
    [
        detail(500, "Internal Server Error"),
        detail(404, "Not Found"),
        detail(400, "bad cursor"),
        detail(200, "not a list"),
        Response("<html>Sign in</html>"),
        Response('{"data": [{"na'),
    ],
    ids=["500", "404", "400", "no-data", "html", "cut-short"],
)
def test_a_failed_page_is_never_absent(world, page):
    world.establish()
    world.configure(max_page=1)
    world.wrap(answering(lambda r: r.path.endswith("/functions") and "cursor" in r.args, page))
    run = world.apply(code=1)
    assert "cannot list functions" in run.stderr
    assert run.writes == []


def test_pages_that_go_in_a_circle_end(world):
    page = {"data": [{"name": "a", "guid": "1"}], "pagination": {"next_cursor": "again"}}
    world.wrap(answering(lambda r: r.path.endswith("/triggers/all"), Response(json.dumps(page))))
    assert "go in a circle" in world.apply(code=1).stderr


def test_a_refused_page_size_falls_back_to_the_clusters_own(world):
    world.apply()
    world.wrap(answering(lambda r: "limit" in r.args, detail(422, '{"limit": "Too large"}')))
    world.assert_converged()


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        (
            detail(422, '{"image_tag": "Extra inputs are not permitted"}'),
            "image_tag: Extra inputs are not permitted (HTTP 422)",
        ),
        (Response('{"name": "Field required"}', 400), "name: Field required (HTTP 400)"),
        (Response("<html><h1>Oops</h1></html>", 500), "the server sent an error page (HTTP 500)"),
        (detail(403, "permission_denied"), "this user's role does not allow it (HTTP 403)"),
    ],
    ids=["422", "400", "html", "rbac"],
)
def test_each_error_is_one_sentence_that_names_the_object(world, answer, sentence):
    world.wrap(answering(creates_function, answer))
    run = world.apply(code=3)
    assert f"cannot create function/indexer: {sentence}" in run.output
    assert [r.path for r in run.requests if r.path.startswith("token")] == ["token/sim"]
