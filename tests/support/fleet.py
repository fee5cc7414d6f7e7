"""Pipelines `scans-01`, `scans-02` and so on, which all follow the function `ocr`."""

SOURCE = "acme/ocr"


def declare_fleet(world, count, *, tag="1.0", **settings):
    """Write the project into a `World(example=None)`; `settings` go at the top of dectl.yaml."""
    environments = {"local": {"url": "sim:.dectl/local.db"}}
    project = {"project": "fleet", "default_environment": "local", "environments": environments}
    world.write("dectl.yaml", project | settings)
    trigger = {"type": "Element", "source_bucket": "scans", "events": ["ObjectCreated:*"]}
    world.write("triggers/new-scan.yaml", {"name": "new-scan", **trigger})
    release(world, tag)
    names = [f"scans-{number:02}" for number in range(1, count + 1)]
    for name in names:
        declare_pipeline(world, name)
    return names


def declare_pipeline(world, name, **deployment):
    """One more of the fleet, or one anew: `declare_pipeline(world, name, image_tag="2.0")`."""
    ocr = {"name": "ocr", "function_vrn": "vast:dataengine:functions:ocr", **deployment}
    pipeline = {
        "name": name,
        "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
        "namespace": "dev",
        "manifest": {
            "triggers": [{"name": "new-scan", "vrn": "vast:dataengine:triggers:new-scan"}],
            "function_deployments": [ocr],
            "links": [{"source": ["new-scan"], "destination": ["ocr"]}],
        },
    }
    world.write(f"pipelines/{name}.yaml", pipeline)


def release(world, tag):
    """Put this tag in the function's file."""
    image = {"container_registry": "sim", "artifact_source": SOURCE, "image_tag": tag}
    world.write("functions/ocr.yaml", {"name": "ocr", **image})


def running(world):
    """The tag that each declared pipeline truly runs, or None."""
    names = sorted(path.stem for path in (world.root / "pipelines").iterdir())
    images = {name: world.simulator.running(name) for name in names}
    return {name: each and each["ocr"].partition(":")[2] for name, each in images.items()}
