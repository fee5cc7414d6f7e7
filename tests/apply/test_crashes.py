"""Whichever write of an apply goes wrong, the cluster converges with no extra revision."""

import pytest
from support.faults import KILLED, Fault, FaultyWrite

from dectl.apply.lease import LEASE_SECONDS

PIPELINE = "pipeline/thumbnails"
IN_ORDER = "--parallelism 1"


def create(world):
    """Lease, two functions, two triggers, save, deploy, release."""
    return "", ["1.0.0"]


def update(world):
    """Lease, function, trigger, record, save, deploy, end of the record, release."""
    world.establish()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "2.0.0")
    world.edit("triggers/nightly-reindex.yaml", "0 3 *", "0 4 *")
    return "", ["1.0.0", "2.0.0"]


def redeploy(world):
    """Lease, deploy, two renewals during the slow rollout, release."""
    world.establish()
    world.configure(rollout_seconds=70)
    return f"--redeploy {PIPELINE}", ["1.0.0"]


WRITES = {create: 8, update: 8, redeploy: 5}


@pytest.mark.parametrize("scenario", WRITES)
def test_no_write_is_left_out_below(world, scenario):
    options, _ = scenario(world)
    requests = world.apply(f"{IN_ORDER} {options}").requests
    assert sum(request.is_write for request in requests) == WRITES[scenario]


@pytest.mark.parametrize("fault", [Fault.KILL, Fault.LOSE_ANSWER], ids=lambda fault: fault.name)
@pytest.mark.parametrize(
    ("scenario", "number"),
    [(scenario, number + 1) for scenario, count in WRITES.items() for number in range(count)],
)
def test_a_fault_at_any_write_ends_converged(world, scenario, number, fault):
    options, tags = scenario(world)
    faulty = FaultyWrite(fault, number)
    with world.wrapped(faulty):
        run = world.apply(f"{IN_ORDER} {options}", code=KILLED if fault is Fault.KILL else 0)
    assert faulty.struck
    wrote = run.wrote
    if fault is Fault.KILL:
        world.clock.sleep(LEASE_SECONDS)
        wrote += world.apply().wrote
    else:
        world.settle()
        assert [row["name"] for row in world.ui.rows("pipelines")] == ["thumbnails"]

    saves = [write for write in wrote if "deploy" not in write]
    assert len(saves) == len(set(saves))
    assert [row["image_tag"] for row in world.ui.revisions("function/thumbnailer")] == tags
    assert len(world.ui.revisions("function/indexer")) == 1
    assert world.ui.read(PIPELINE)["status"] == "Ready"
    assert world.ui.deployed(PIPELINE) == world.ui.saved(PIPELINE)
    assert world.simulator.running("thumbnails") == {
        "thumbnailer": f"media/thumbnailer:{tags[-1]}",
        "indexer": "media/indexer:1.0.0",
    }
    assert world.plan().actions == {}
