"""`watch --apply` while a release is held."""

import pytest
from support.fleet import declare_fleet, release, running
from support.followed import Followed
from support.world import World


@pytest.fixture
def world():
    with World(example=None) as world:
        yield world


def push_failing_release(world, **settings):
    declare_fleet(world, 3, **settings)
    world.holds(traffic={"*": 1}, images={"acme/ocr:2.0": "fails"})
    followed = Followed(world)
    world.establish()
    world.clock.sleep(200)
    release(world, "2.0")
    followed.push()
    return followed


@pytest.mark.parametrize("rollout", [{}, {"verify": {"for": "20s", "max_failed": "10%"}}])
def test_it_writes_nothing_while_the_pipeline_fails_and_goes_on_once_it_is_well(world, rollout):
    followed = push_failing_release(world, rollout=rollout)
    followed.start(apply=True, interval=1000)
    assert followed.round()[0] == "failed"
    assert [hold["image"] for hold in followed.status["holds"]] == ["acme/ocr:2.0"]
    assert followed.status["retry_at"] is None
    world.clock.sleep(60)
    assert (followed.round(), followed.writes) == (("failed", []), [])
    world.holds(images={})
    world.clock.sleep(300)
    assert (followed.round()[0], followed.status["in_sync"]) == ("applied", True)
    assert (set(running(world).values()), followed.status["holds"]) == ({"2.0"}, [])


def test_neither_time_nor_a_restart_nor_a_quiet_spell_makes_it_try_again(world):
    followed = push_failing_release(world)
    followed.start(apply=True)
    followed.round()
    for traffic in ({"*": 1}, {}):
        world.holds(traffic=traffic)
        world.clock.sleep(4000)
        followed.start(apply=True)
        assert (followed.round()[0], followed.writes) == ("failed", [])


def test_what_was_restored_is_not_tried_again(world):
    followed = push_failing_release(world, rollout={"on_failure": "rollback"})
    followed.start(apply=True)
    followed.round()
    assert followed.status["last_apply"]["next_step"].endswith("-- functions/ocr.yaml")
    world.clock.sleep(4000)
    assert (followed.round()[0], followed.writes) == ("out-of-sync", [])
    assert set(running(world).values()) == {"1.0"}
