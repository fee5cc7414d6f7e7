"""What a poll of several rollouts asks the cluster for."""

import pytest
from support.fleet import declare_fleet, declare_pipeline
from support.world import World
from werkzeug.wrappers import Request, Response


def polled_names(world, *, filter_hides_all=False):
    """Add four pipelines to six older ones, and return the names in each poll's answer."""
    declare_fleet(world, 6)
    world.apply()
    world.clock.sleep(60)
    for number in range(4):
        declare_pipeline(world, f"new-{number}")
    polls = []

    def middleware(app):
        @Request.application
        def recording(request):
            response = Response.from_app(app, request.environ, buffered=True)
            if "updated_after" not in request.args:
                return response
            polls.append({row["name"] for row in response.json["data"]})
            empty = Response('{"data": []}', mimetype="application/json")
            return empty if filter_hides_all else response

        return recording

    world.wrap(middleware)
    world.configure(*world.simulator.settings.switches, rollout_seconds=5)
    run = world.apply()
    assert all(world.simulator.running(f"new-{number}") for number in range(4))
    assert len(polls) > 10
    assert len(run.requests) < 100 + 2 * len(polls)
    return polls


@pytest.fixture
def empty_world():
    with World(example=None) as world:
        yield world


def test_a_poll_leaves_out_pipelines_that_were_saved_earlier(empty_world):
    assert not any("scans-01" in names for names in polled_names(empty_world))


def test_the_filter_may_be_ignored(empty_world):
    empty_world.configure("list-filters-ignored")
    assert all("scans-01" in names for names in polled_names(empty_world))


def test_a_filter_that_hides_the_rollouts_costs_one_more_request_a_poll(empty_world):
    assert polled_names(empty_world, filter_hides_all=True)
