"""Puts the defaults and a fixture into the state, each object only once.

A fixture's objects are placeholders: they stand in for real ones until a project declares those.
"""

import secrets
import uuid
from dataclasses import asdict, replace

from dectl.simulator.cluster import functions, platform, rollouts, traffic, triggers
from dectl.simulator.cluster.call import ROOT, Call
from dectl.simulator.settings import Settings
from dectl.simulator.state.database import Database
from dectl.simulator.state.fixture import DEFAULT_CLUSTERS, Fixture
from dectl.simulator.state.store import Kind, Record

DEFAULT_REGISTRY = "sim"


def seed(database: Database, fixture: Fixture | None, settings: Settings, now: float) -> None:
    """Add what is new in the fixture; without one, a state that is in use stays as it is."""
    with database.transaction() as store:
        seeded = store.fact("fixture")
    if seeded and (fixture is None or seeded == asdict(fixture)):
        return
    fixture = fixture or Fixture()
    with database.transaction(write=True) as store:
        # Rollouts that ended before now did so under the old fixture.
        rollouts.catch_up(Call(store, settings, now))
        call = Call(store, Settings(), now, owner=ROOT)
        store.set_fact("signing key", value=store.fact("signing key") or secrets.token_hex())
        store.set_fact("images", value=fixture.images)
        store.set_fact("fixture", value=asdict(fixture))
        for pipeline in store.select(Kind.PIPELINE, {}):
            traffic.follow(call, pipeline, now)
        for topic in (platform.DEFAULT_TOPIC, platform.DEAD_LETTER_TOPIC):
            platform.topic(call, platform.DEFAULT_BROKER, topic)
        for name, namespaces in [*DEFAULT_CLUSTERS.items(), *fixture.clusters.items()]:
            _cluster(call, name, namespaces)
        for name, places in {DEFAULT_REGISTRY: [], **fixture.registries}.items():
            _registry(call, name, places)
        for name, revisions in fixture.functions.items():
            _function(call, name, revisions, fixture.function_tags.get(name))
        for name in fixture.triggers:
            _trigger(call, name)
        for name in fixture.secrets:
            _secret(call, name)


def _first_time(call: Call, *key: str) -> bool:
    """Whether this is seeded for the first time. An object deleted since must not come back."""
    seen = call.store.fact("seeded", *key)
    call.store.set_fact("seeded", *key, value=True)
    return not seen


def _namespaces(call: Call) -> list[tuple[str, str]]:
    clusters = call.store.select(Kind.CLUSTER, {})
    return [
        (cluster["name"], namespace) for cluster in clusters for namespace in cluster["namespaces"]
    ]


def _cluster(call: Call, name: str, namespaces: list[str]) -> None:
    cluster = call.store.find(Kind.CLUSTER, name=name) or call.create(
        Kind.CLUSTER,
        name,
        kube_api_url=f"https://{name}.kubernetes.invalid:6443",
        mtls_credentials_guid=str(uuid.uuid4()),
        namespaces=[],
        is_internal=False,
        status=None,
    )
    call.update(cluster, namespaces=list(dict.fromkeys(cluster["namespaces"] + namespaces)))


def _registry(call: Call, name: str, places: list[str]) -> None:
    registry = call.store.find(Kind.REGISTRY, name=name)
    if call.store.fact("written", "registry", name) and (registry or name != DEFAULT_REGISTRY):
        return  # what came through the API outlasts the fixture
    registry = registry or call.create(
        Kind.REGISTRY,
        name,
        url=f"{name}.registry.invalid",
        auth_type="none",
        is_accessible_to_data_engine=True,
    )
    primary, *additional = (
        {"kubernetes_cluster_vrn": Kind.CLUSTER.vrn(cluster), "namespace": namespace}
        for cluster, namespace in _namespaces(call)
        if not places or namespace in places or f"{cluster}/{namespace}" in places
    )
    call.update(
        registry, primary_kubernetes_cluster=primary, additional_kubernetes_clusters=additional
    )


def _function(call: Call, name: str, revisions: int, tags: list[str] | None) -> None:
    if not _first_time(call, "function", name) or call.store.find(Kind.FUNCTION, name=name):
        return
    body = {
        "name": name,
        "container_registry_vrn": Kind.REGISTRY.vrn(DEFAULT_REGISTRY),
        "artifact_source": name,
        "tags": tags,
        "is_published": True,
        "skip_image_validation": True,
    }
    function = functions.create(replace(call, body=body | {"image_tag": "v1"}))
    for number in range(2, revisions + 1):
        functions.put(replace(call, body=body | {"image_tag": f"v{number}"}), function["guid"])


def _trigger(call: Call, name: str) -> None:
    if _first_time(call, "trigger", name) and not call.store.find(Kind.TRIGGER, name=name):
        config = {"source_bucket_name": name, "events": ["ObjectCreated:*"]}
        triggers.create(replace(call, body={"name": name, "config": config}), "Element")


def _secret(call: Call, name: str) -> None:
    for cluster, namespace in _namespaces(call):
        address = Kind.CLUSTER.vrn(cluster), namespace, name
        if _first_time(call, "secret", *address) and platform.secret(call.store, *address) is None:
            call.store.set_fact("secret", *address, value={})


_SECTIONS = {"functions": Kind.FUNCTION, "triggers": Kind.TRIGGER, "registries": Kind.REGISTRY}


def placeholders(database: Database) -> dict[str, Record]:
    """The fixture's objects that nobody has tagged, by address, such as `function/NAME`."""
    with database.transaction() as store:
        return {
            f"{kind.noun.lower()}/{name}": record
            for section, kind in _SECTIONS.items()
            for name in store.fact("fixture")[section]
            if (record := store.find(kind, name=name))
            if record["owner"] == ROOT and not record["tags"]
        }


def release_placeholder(database: Database, placeholder: Record, tags: list[str]) -> None:
    """Let a project take over a placeholder's name, by removing the placeholder.

    A function with several revisions gets the project's tags instead, since pipelines may pin them.
    """
    with database.transaction(write=True) as store:
        if placeholder.kind is Kind.FUNCTION and placeholder["last_revision_number"] > 1:
            store.save(placeholder.having(tags=tags))
        else:
            store.remove(placeholder)
