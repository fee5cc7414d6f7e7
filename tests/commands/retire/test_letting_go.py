"""`destroy` and `forget`."""

PIPELINE = "pipeline/thumbnails"


def names(world):
    world.settle()
    return [
        row["name"]
        for kind in ("pipelines", "functions", "triggers")
        for row in world.ui.rows(kind)
    ]


def test_destroy_removes_what_is_owned_and_only_that_even_with_broken_files(world):
    world.holds(functions={"legacy": 1})
    world.establish()
    world.write("pipelines/thumbnails.yaml", "manifest: [")
    assert world.dectl("destroy").code == 1
    run = world.dectl("destroy --yes")
    assert (run.code, run.wrote[0]) == (0, "DELETE pipelines/thumbnails")
    assert names(world) == ["legacy"]


def test_destroy_spares_a_protected_pipeline_and_what_it_uses(world):
    world.edit("dectl.yaml", "    url:", f"    protect: [{PIPELINE}]\n    url:")
    world.establish()
    run = world.dectl("destroy --yes")
    assert (run.code, run.writes) == (3, [])


def test_forget_leaves_a_pipeline_running_and_out_of_reach_of_prune(world):
    world.establish()
    running, deployed = world.simulator.running("thumbnails"), world.ui.deployed(PIPELINE)
    world.remove("pipelines")
    run = world.dectl(f"forget {PIPELINE} --yes")
    assert (run.code, run.wrote) == (0, ["PUT pipelines/thumbnails"])
    assert not world.ui.read(PIPELINE)["tags"]
    assert (world.simulator.running("thumbnails"), world.ui.saved(PIPELINE)) == (running, deployed)
    world.assert_converged("--prune")


def test_forget_adds_no_function_revision_and_warns_while_it_is_declared(world):
    world.establish()
    run = world.dectl("forget function/indexer trigger/new-photo --yes")
    assert run.stderr.count("is still declared") == 2
    assert len(world.ui.revisions("function/indexer")) == 1


def test_forget_refuses_what_is_not_ours(world):
    world.holds(functions={"legacy": 1})
    run = world.dectl("forget function/legacy --yes")
    assert (run.code, run.writes) == (1, [])
