"""The thumbnails example on a cluster that has a Kafka broker, and letters that it could leave."""

from support.folder import Folder
from support.kafka import dead_letter


def use_broker(folder, world, kafka):
    """Point a project at a world that is served over HTTP, and at the broker."""
    with folder.document("dectl.yaml") as config:
        local = config["environments"]["local"]
        local |= {"url": world.url, "tenant": "sim", "kafka": {"bootstrap": kafka.address}}
    world.environ |= {"DECTL_USERNAME": "sim", "DECTL_PASSWORD": "sim"}


def failed_photo(world):
    """Return a function that makes letters from the trigger new-photo, as it is now."""
    guid = world.ui.read("trigger/new-photo")["guid"]
    usual = {"trigger": "new-photo", "trigger_guid": guid}
    usual |= {"deployment": "thumbnailer", "namespace": "dev"}
    return lambda key="in/a.jpg", **changes: dead_letter(key, **usual | changes)


def other_team(world, kafka, **pipelines):
    """Apply a second project, whose pipelines take new-photo to a `(namespace, deployment)`."""
    team = Folder(world.scratch / "search")
    team.write("dectl.yaml", {"project": "search", "environments": {"local": {}}})
    use_broker(team, world, kafka)
    for name, (namespace, deployment) in pipelines.items():
        manifest = {
            "triggers": [{"name": "photo", "vrn": "vast:dataengine:triggers:new-photo"}],
            "function_deployments": [
                {"name": deployment, "function_vrn": "vast:dataengine:functions:indexer"}
            ],
            "links": [{"source": ["photo"], "destination": [deployment], "config": {"retries": 1}}],
        }
        cluster = "vast:dataengine:kubernetes-clusters:sim"
        where = {"kubernetes_cluster_vrn": cluster, "namespace": namespace}
        team.write(f"pipelines/{name}.yaml", {"name": name, **where, "manifest": manifest})
    world.apply(f"-C {team.root}")
    return team
