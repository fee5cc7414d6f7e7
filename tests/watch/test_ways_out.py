"""What a block prints works under `watch --apply`, once it is pushed."""

import pytest
from support.fleet import declare_fleet, declare_pipeline
from support.followed import Followed
from support.tenant import set_environment
from support.ways_out import paste_entry, way_out
from support.world import World


@pytest.mark.parametrize(
    ("entry", "left"), [("moved", {"invoices"}), ("allow", {"invoices", "scans-01"})]
)
def test_a_pushed_entry_lifts_the_block_of_a_bare_rename(entry, left):
    with World(example=None) as world:
        declare_fleet(world, 1)
        followed = Followed(world)
        world.establish()
        world.remove("pipelines")
        declare_pipeline(world, "invoices")
        followed.push()
        followed.start(apply=True)
        followed.round()
        assert (followed.status["in_sync"], followed.writes) == (False, [])
        text = way_out(world, "pipeline/invoices", "twin")
        if entry == "moved":
            paste_entry(world, text, entry)
        else:
            assert "`allow: [twin]` in the environment" in text
            set_environment(world, allow=["twin"])
        followed.push()
        assert followed.round()[0] == "applied"
        world.settle()
        names = {row["name"] for row in world.ui.rows("pipelines")}
        assert {name for name in names if not name.startswith("dectl-lease-")} == left
