"""Set-ups that the guard and prune tests share, on top of the thumbnails example."""

GUARD_FLAGS = (
    "--adopt",
    "--adopt-from thumbnails/local",
    "--overwrite-drift",
    "--prune",
    "--allow-mass-delete",
    "--release-hold",
)
FILES = {
    "pipeline/thumbnails": "pipelines/thumbnails.yaml",
    "function/indexer": "functions/indexer.yaml",
    "trigger/nightly-reindex": "triggers/nightly-reindex.yaml",
}
"""One object of each kind."""


def every_flag_but(*flags):
    return " ".join(flag for flag in GUARD_FLAGS if flag.split()[0] not in flags)


def blocks(world, options=""):
    """The guard that blocks each blocked object."""
    changes = world.plan(options).json["changes"]
    return {each["address"]: each["blocked_by"] for each in changes if each["blocked_by"]}


def assert_blocked(world, address, guard, options=""):
    """The plan names the guard, and an apply exits 3 and leaves the object as it is."""
    assert blocks(world, options).get(address) == guard
    before = world.ui.read(address)
    run = world.apply(options, code=3)
    name = address.split("/")[1]
    assert [write for write in run.wrote if name in write] == []
    assert world.ui.read(address) == before
    return run


def set_environment(world, **settings):
    with world.document("dectl.yaml") as project:
        project["environments"]["local"] |= settings


def declare_spares(world, count):
    """Declare functions that no pipeline uses, and remove those beyond `count`."""
    spares = [
        {
            "name": f"spare-{n}",
            "container_registry": "sim",
            "artifact_source": "a",
            "image_tag": "1",
        }
        for n in range(count)
    ]
    world.write("functions/spares.yaml", "".join(f"---\n{spare}\n" for spare in spares))


def create_foreign_pipeline(world, *, deploy=True):
    """Another team's `pipeline/search`, which uses our indexer and our schedule."""
    manifest = {
        "triggers": [{"name": "night", "vrn": "vast:dataengine:triggers:nightly-reindex"}],
        "function_deployments": [
            {"name": "index", "function_vrn": "vast:dataengine:functions:indexer"}
        ],
        "links": [{"source": ["night"], "destination": ["index"]}],
    }
    body = {
        "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
        "namespace": "dev",
        "manifest": manifest,
    }
    world.ui.create("pipeline/search", body, deploy=deploy)
