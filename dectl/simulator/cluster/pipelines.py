"""Saving and deleting pipelines. A save never changes what runs."""

from dectl.simulator.cluster import manifests, platform, rollouts
from dectl.simulator.cluster.call import Call, labels
from dectl.simulator.errors import Refusal
from dectl.simulator.state.store import Json, Kind, Record


def create(call: Call) -> Record:
    name = call.body["name"]
    if namesake := call.store.find(Kind.PIPELINE, name=name):
        _refuse_if_deleting(namesake)
    cluster, namespace = call.body.get("kubernetes_cluster_vrn"), call.body.get("namespace")
    platform.check_namespace(call, cluster, namespace)
    pipeline = call.create(
        Kind.PIPELINE,
        name,
        **labels(call.body),
        kubernetes_cluster_vrn=cluster,
        namespace=namespace,
        status="Draft",
        reason=None,
        last_revision_number=1,
    )
    manifest = manifests.merged(call, manifests.EMPTY)
    call.store.mention(pipeline, manifests.references(manifest))
    _add_revision(call, pipeline, manifest)
    return pipeline


def put(call: Call, guid: str) -> Record:
    return _save(call, call.get(Kind.PIPELINE, guid=guid), labels(call.body))


def patch(call: Call, guid: str) -> Record:
    pipeline = call.get(Kind.PIPELINE, guid=guid)
    return _save(call, pipeline, labels(pipeline.fields | call.body))


def deploy(call: Call, guid: str) -> Record:
    pipeline = call.get(Kind.PIPELINE, guid=guid)
    _refuse_if_deleting(pipeline)
    return rollouts.start(call, pipeline)


def delete(call: Call, guid: str) -> None:
    pipeline = call.get(Kind.PIPELINE, guid=guid)
    if pipeline["status"] != "Deleting":
        rollouts.tear_down(call, pipeline)


def _save(call: Call, pipeline: Record, new_labels: Json) -> Record:
    _refuse_if_deleting(pipeline)
    call.refuse_changes(pipeline, "name", "kubernetes_cluster_vrn", "namespace")
    latest = rollouts.latest_revision(call, pipeline)
    manifest = manifests.merged(call, latest["manifest"])
    call.store.mention(pipeline, manifests.references(manifest))
    if latest["deployed"] or rollouts.is_rolling_out(pipeline, latest):
        pipeline = pipeline.having(last_revision_number=latest["revision_number"] + 1)
        _add_revision(call, pipeline, manifest)
    else:
        call.update(latest, manifest=manifest)
    return call.update(pipeline, **new_labels)


def _add_revision(call: Call, pipeline: Record, manifest: Json) -> None:
    call.create_revision(
        Kind.PIPELINE_REVISION,
        pipeline,
        pipeline_guid=pipeline["guid"],
        deployed=False,
        manifest=manifest,
    )


def _refuse_if_deleting(pipeline: Record) -> None:
    if pipeline["status"] == "Deleting":
        raise Refusal(409, f"Pipeline {pipeline['name']} is being deleted")
