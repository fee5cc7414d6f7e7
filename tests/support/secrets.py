"""Pipelines that use a secret, on top of the thumbnails example."""

FROM_VARIABLE = {"entries": {"KEY": {"env": "KEY"}}}


def pipeline(world, name, secrets=(), *, namespace="dev", on_deployment=()):
    deployment = {"name": "work", "function_vrn": "vast:dataengine:functions:indexer"}
    manifest = {
        "config": {"secrets": list(secrets)},
        "triggers": [{"name": "night", "vrn": "vast:dataengine:triggers:nightly-reindex"}],
        "function_deployments": [deployment | {"config": {"secrets": list(on_deployment)}}],
        "links": [{"source": ["night"], "destination": ["work"], "config": {"retries": 1}}],
    }
    cluster = "vast:dataengine:kubernetes-clusters:sim"
    where = {"kubernetes_cluster_vrn": cluster, "namespace": namespace}
    world.write(f"pipelines/{name}.yaml", {"name": name, **where, "manifest": manifest})


def declare(world, keys=FROM_VARIABLE, **local):
    with world.document("dectl.yaml") as config:
        config["secrets"] = {"keys": keys}
        config["environments"]["local"] |= local


def set_up(world):
    declare(world)
    pipeline(world, "first", ["keys"])
    world.environ["KEY"] = "old"
    return world


def held(world, name="keys", namespace="dev"):
    return world.simulator.secret("sim", namespace, name)


def sends(run):
    return [write for write in run.wrote if "kubernetes-secrets" in write]
