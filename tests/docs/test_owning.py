"""The pages on tenants, environments and ownership are true."""

from support.manual import blocks, hotfix, run, with_prod
from support.world import World


def test_environments():
    with World("media-platform") as world:
        world.backends["https"] = world.backends["sim"]
        world.holds(clusters={"east": ["media-preview"]}, registries=["hub"])
        world.environ["CATALOGUE_TOKEN"] = "made-up"
        run(world, "".join(blocks("environments", "sh")))
        assert "inspector_tag: 1.2.0" in world.read("envs/production.yaml")


def test_import(world):
    whole_tenant, one_hotfix = blocks("drift", "sh")
    with_prod(world)
    world.apply("-e prod")
    run(world, "dectl forget pipeline/thumbnails -e prod")
    world.remove("pipelines")
    run(world, whole_tenant)
    hotfix(world)
    run(world, one_hotfix)
    assert "timeout: 90" in world.read("pipelines/thumbnails.yaml")
    world.assert_converged("-e prod")
