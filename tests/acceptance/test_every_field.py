"""A project that uses every field, on each kind of cluster that the simulator can be."""

from pathlib import Path

import pytest
import yaml
from support.depth import SWITCH_SETS
from support.world import World

EVERY_FIELD = Path(__file__).parent / "every-field"


@pytest.mark.parametrize("switches", SWITCH_SETS, ids="+".join)
def test_every_field_survives_a_round_trip(switches):
    with World(example=None) as world:
        world.copy(EVERY_FIELD)
        world.holds(secrets=["shared-keys"])
        world.configure(*switches, max_page=2)
        world.apply()
        world.assert_converged()
        world.apply("--var release=2")
        assert set(world.simulator.running("everything").values()) == {"acme/worker:2"}
        world.assert_converged("--var release=2")


def test_every_field_reaches_the_cluster():
    with World(example=None) as world:
        world.copy(EVERY_FIELD)
        world.holds(secrets=["shared-keys"])
        run = world.apply()
        written = yaml.safe_load(world.read("pipeline.yaml"))["manifest"]
        assert set(leaves(written)) <= set(leaves(world.ui.deployed("pipeline/everything")))
        for file in ("function.yaml", "triggers.yaml"):
            for document in yaml.safe_load_all(world.read(file).replace("{{ release }}", "1")):
                [body] = [w.body for w in run.writes if str(w).endswith(f" {document['name']}")]
                # These two are sent as the request's path and as a VRN.
                document |= {"type": [], "container_registry": []}
                assert {value for _, value in leaves(document)} <= {v for _, v in leaves(body)}


def leaves(node, path=()):
    """Yield each value with its path, in which a list's item goes by its name."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from leaves(value, (*path, key))
    elif isinstance(node, list):
        for item in node:
            yield from leaves(item, (*path, item.get("name") if isinstance(item, dict) else None))
    else:
        yield path, node
