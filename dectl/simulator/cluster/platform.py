"""What pipelines stand on: clusters, registries, images, topics and secrets."""

from dectl.simulator.cluster.call import Call
from dectl.simulator.errors import Refusal
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind, Record, Store

DEFAULT_BROKER = {"type": "Internal", "name": "sim"}
DEFAULT_TOPIC = "default"
DEAD_LETTER_TOPIC = "dead-letter"


def check_namespace(call: Call, cluster_vrn: str | None, namespace: str | None) -> None:
    if not cluster_vrn:
        raise Refusal(400, "Kubernetes cluster vrn is required to validate namespace")
    cluster = call.referenced(Kind.CLUSTER, cluster_vrn)
    if namespace not in cluster["namespaces"]:
        raise Refusal(
            400, f"Namespace {namespace} is not in the Kubernetes cluster {cluster['name']}"
        )


def check_registry_link(call: Call, registry_vrn: str, pipeline: Record) -> None:
    registry = call.referenced(Kind.REGISTRY, registry_vrn)
    links = [registry["primary_kubernetes_cluster"], *registry["additional_kubernetes_clusters"]]
    if {key: pipeline[key] for key in ("kubernetes_cluster_vrn", "namespace")} not in links:
        raise Refusal(
            400,
            f"Container registry {registry['name']} is not linked to "
            f"namespace {pipeline['namespace']} of this Kubernetes cluster",
        )


def image_fault(call: Call, image: str) -> str | None:
    """What the fixture says is wrong with `source:tag`, with or without its digest."""
    faults: dict[str, str] = call.store.fact("images")
    return faults.get(image) or faults.get(image.partition("@")[0])


def broker(sent: Json) -> Json:
    """No broker listens, so its `url` is empty, as a cluster's may be."""
    return {"is_accessible_to_data_engine": True, **sent, "url": ""}


def topic(call: Call, on_broker: Json, name: str) -> Record:
    """The topic, created if it is missing."""
    path = f"{on_broker['name']}/{name}"
    builtin = on_broker["name"] == DEFAULT_BROKER["name"]
    return call.store.find(Kind.TOPIC, vrn=Kind.TOPIC.vrn(path)) or call.create(
        Kind.TOPIC,
        path,
        name=name,
        broker=broker(on_broker),
        name_in_broker=name,
        default=builtin and name == DEFAULT_TOPIC,
        deadletter=builtin and name == DEAD_LETTER_TOPIC,
    )


def tenant_settings(call: Call) -> Json:
    parameters: Json = {
        "kafka_broker": broker(DEFAULT_BROKER),
        "default_topic_name": DEFAULT_TOPIC,
        "dead_letter_topic_name": DEAD_LETTER_TOPIC,
        "vip_pools": [],
        "kafka_ca_certificate": None,
    }
    completed_at = call.get(Kind.TOPIC, name=DEAD_LETTER_TOPIC)["created_at"]
    return {
        "setup": {"status": "completed", "completed_at": completed_at, "parameters": parameters},
        "deletion": None,
        "deprecated_api_used": False,
    }


def secret(store: Store, cluster_vrn: str, namespace: str, name: str) -> dict[str, str] | None:
    entries: dict[str, str] | None = store.fact("secret", cluster_vrn, namespace, name)
    return entries


def write_secret(call: Call) -> None:
    address = _secret_address(call)
    kept = secret(call.store, *address) if call.on(Switch.SECRET_KEYS_MERGED) else None
    entries = {entry["key"]: entry["value"] for entry in call.body["entries"]}
    call.store.set_fact("secret", *address, value=(kept or {}) | entries)


def delete_secret(call: Call) -> None:
    address = _secret_address(call)
    if secret(call.store, *address) is None:
        raise Refusal(404, "Secret not found")
    call.store.set_fact("secret", *address, value=None)


def _secret_address(call: Call) -> tuple[str, str, str]:
    cluster_vrn, namespace = call.body["kubernetes_cluster_vrn"], call.body["namespace"]
    check_namespace(call, cluster_vrn, namespace)
    return cluster_vrn, namespace, call.body["secret_name"]
