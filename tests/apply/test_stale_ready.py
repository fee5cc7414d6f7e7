"""A run that stops while the cluster still shows the previous revision's `Ready`."""

import pytest
from support.faults import KILLED, Fault, FaultyWrite

DEPLOY = 5  # after the lease, the function, the record and the pipeline


@pytest.fixture
def bad_release(world):
    world.establish()
    world.settle()
    world.holds(images={"media/thumbnailer:bad": "crashes"})
    world.configure("stale-status")
    world.edit("functions/thumbnailer.yaml", "1.0.0", "bad")
    return world


@pytest.mark.parametrize("unlocks", [False, True])
def test_the_rerun_after_a_kill_does_not_believe_it(bad_release, unlocks):
    with bad_release.wrapped(FaultyWrite(Fault.KILL, DEPLOY)):
        assert bad_release.apply(code=KILLED).wrote[-1] == "POST pipeline/thumbnails/deploy"
    if unlocks:
        assert "Cleared" in bad_release.dectl("unlock --yes").stdout
    assert "RevisionMissing" in bad_release.apply(code=3).stdout


def test_an_interrupted_run_stays_until_it_is_gone(bad_release):
    clock, sleep = bad_release.clock, bad_release.clock.sleep

    def interrupt(*_):
        clock.sleep = sleep
        raise KeyboardInterrupt

    clock.sleep = interrupt
    assert bad_release.apply(code=130).wrote[-1] == "POST pipeline/thumbnails/deploy"
    assert bad_release.plan().actions == {"pipeline/thumbnails": "deploy"}
