"""The pages on writing, testing and building functions are true."""

from support.manual import blocks, run, with_prod
from support.world import World


def test_getting_started():
    in_an_empty_folder, on_a_tenant = blocks("first-project", "sh")
    with World(None) as world:
        world.holds(secrets=["s3"])  # as the starter's fixture does
        run(world, in_an_empty_folder)
        assert world.simulator.running("hello")
        run(world, "dectl destroy --yes")
        with_prod(world)
        run(world, on_a_tenant)
        world.assert_converged("-e prod")


def test_ci(world):
    one_environment, stages = blocks("ci", "sh")
    with_prod(world)
    run(world, one_environment)
    assert len(list(world.root.glob(".github/workflows/*.yml"))) == 3
    world.remove(".github")
    with world.document("dectl.yaml") as settings:
        environments = settings["environments"]
        environments["staging"] = environments["prod"] | {"url": "https://staging.example.com"}
    run(world, f"{stages.strip()} --dectl-source https://git.example.com/tools/dectl.git@v1")
    assert len(list(world.root.glob(".github/workflows/*.yml"))) == 5


def test_testing(world):
    world.write("tests/thumbnails.test.yaml", blocks("testing", "yaml")[0])
    run(world, "dectl test")
    world.write("functions/thumbnailer/main.py", *blocks("functions", "python"))
    world.backends.clear()  # `dectl sim` opens the environment's own file
    run(world, "".join(blocks("testing", "sh")))
    assert "photos.seen" in world.dectl("sim metrics").stdout
