"""Container registries, whose credentials are kept but never shown."""

from dectl.simulator.cluster import platform
from dectl.simulator.cluster.call import Call, labels
from dectl.simulator.errors import Refusal, invalid
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind, Record

_NEEDED = {"secret": ("secret",), "password": ("username", "password")}
_WRITE_ONLY = ("username", "password", "email")


def create(call: Call) -> Record:
    return _write(call, call.create(Kind.REGISTRY, call.body["name"]), call.body)


def put(call: Call, guid: str) -> Record:
    return _write(call, call.get(Kind.REGISTRY, guid=guid), call.body)


def patch(call: Call, guid: str) -> Record:
    registry = call.get(Kind.REGISTRY, guid=guid)
    if "name" in call.body and call.on(Switch.REGISTRY_PATCH_REFUSES_NAME):
        raise Refusal(400, "Can't update container registry name")
    return _write(call, registry, registry.fields | registry.notes | call.body)


def delete(call: Call, guid: str) -> None:
    registry = call.get(Kind.REGISTRY, guid=guid)
    for function in call.store.select(Kind.FUNCTION, {}):
        is_user = function["container_registry_vrn"] == registry["vrn"]
        if is_user and call.on(Switch.DELETE_IN_USE_REFUSED):
            raise Refusal(409, f"Registry {registry['name']} is used by {function['name']}")
    call.store.set_fact("written", "registry", registry["name"], value=True)
    call.store.remove(registry)


def _write(call: Call, registry: Record, sent: Json) -> Record:
    if sent["name"] != registry["name"]:
        raise Refusal(400, "Can't update container registry name")
    auth_type = sent.get("auth_type") or "none"
    if missing := [key for key in _NEEDED.get(auth_type, ()) if not sent.get(key)]:
        raise invalid(dict.fromkeys(missing, "Field required"))
    additional = sent.get("additional_kubernetes_clusters") or []
    for link in (sent["primary_kubernetes_cluster"], *additional):
        platform.check_namespace(call, link["kubernetes_cluster_vrn"], link["namespace"])
    call.store.set_fact("written", "registry", registry["name"], value=True)
    return call.update(
        registry.noting(**{key: sent.get(key) for key in _WRITE_ONLY}),
        **labels(sent),
        url=sent["url"],
        primary_kubernetes_cluster=sent["primary_kubernetes_cluster"],
        additional_kubernetes_clusters=additional,
        auth_type=auth_type,
        secret=sent["secret"] if auth_type == "secret" else None,
        is_accessible_to_data_engine=sent.get("is_accessible_to_data_engine") is not False,
    )
