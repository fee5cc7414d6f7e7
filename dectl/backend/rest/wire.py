"""Converts between canonical forms and the bodies of the API. Bodies hold known fields only."""

import json
from datetime import datetime
from functools import lru_cache
from typing import Any

from dectl.backend.rest.session import Row
from dectl.model.address import Address, Kind, vrn, vrn_name
from dectl.model.canonical import canonical, to_document
from dectl.model.cluster.observed import Live, Platform, Status
from dectl.model.cluster.topics import Topic
from dectl.model.files.desired import Document
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.function import REVISION_FIELDS
from dectl.model.forms.kinds.registry import places
from dectl.model.forms.pipeline import Place
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import TAG_PREFIX, Stamp

_BROKER_KEYS = ("name", "type", "url", "is_accessible_to_data_engine")
# Cached, because each row's stamp is needed three times: to count, choose and convert the rows.
_stamp = lru_cache(maxsize=16_384)(Stamp.from_tags)
_FILTERS = {
    "name_prefix": ("name_filters", "prefixes"),
    "name_suffix": ("name_filters", "suffixes"),
    "tag_prefix": ("tag_filters", "prefixes"),
    "tag_suffix": ("tag_filters", "suffixes"),
}


def collection(kind: Kind) -> str:
    return "container-registries" if kind is Kind.REGISTRY else f"{kind}s"


def to_body(address: Address, spec: Spec, stamp: Stamp | None, live: Live | None) -> Row:
    """Build the body of a write.

    Empty parts are sent too, because the API keeps some omitted fields and clears others.
    """
    document = to_document(address.kind, spec)
    document |= {name: spec[name] for name in KINDS[address.kind].write_only if name in spec}
    document["description"] = spec.get("description", "")
    document["tags"] = [*spec.get("tags", ()), *(stamp.to_tags(address.name) if stamp else ())]
    match address.kind:
        case Kind.FUNCTION:
            return _function_body(document, live)
        case Kind.TRIGGER:
            return _trigger_body(document)
        case Kind.REGISTRY:
            return {"additional_kubernetes_clusters": []} | document
        case _:
            return _pipeline_body(document)


def _pipeline_body(document: Document) -> Row:
    manifest = {"triggers": [], "function_deployments": [], "links": []} | document.get(
        "manifest", {}
    )
    config = {"environment_variables": [], "secrets": []} | manifest.get("config", {})
    return document | {"manifest": manifest | {"config": config}}


def _function_body(document: Document, live: Live | None) -> Row:
    body = dict(document)
    body["container_registry_vrn"] = vrn("container-registries", body.pop("container_registry"))
    body["is_published"] = body.pop("publish")
    if live and "default_revision_number" in live.spec:
        body.setdefault("default_revision_number", None)
    return body


def _trigger_body(document: Document) -> Row:
    config: Row = {}
    if "broker_name" in document:
        document = {"broker_type": "Internal"} | document
    for key, (group, side) in _FILTERS.items():
        if key in document:
            config.setdefault(group, {"prefixes": [], "suffixes": []})[side] = document[key]
    return _present(
        name=document["name"],
        description=document["description"],
        tags=document["tags"],
        broker=_present(**{key: document.get(f"broker_{key}") for key in _BROKER_KEYS}) or None,
        topic_name=document.get("topic"),
        custom_extensions=document.get("custom_extensions"),
        source_types=document.get("source_types"),
        config=config
        | _present(
            source_bucket_name=document.get("source_bucket"),
            events=document.get("events"),
            cron_schedule=document.get("cron_schedule"),
        ),
    )


def secret_address(place: Place, name: str) -> Row:
    return {
        "kubernetes_cluster_vrn": vrn("kubernetes-clusters", place.cluster),
        "namespace": place.namespace,
        "secret_name": name,
    }


def stamp_of(row: Row) -> Stamp | None:
    return _stamp(row["name"], tuple(row.get("tags") or ()))


def status_of(row: Row) -> Status:
    return Status(row.get("status") or "", row.get("reason") or "")


def to_pipeline(row: Row, latest: Row | None, deployed: Row | None) -> Live:
    def spec(revision: Row | None) -> Spec:
        manifest = revision and revision.get("manifest")
        return canonical(Kind.PIPELINE, row | _common(row) | {"manifest": manifest})

    saved = spec(latest)
    return Live(
        Address(Kind.PIPELINE, row["name"]),
        row["guid"],
        saved,
        stamp_of(row),
        row["last_revision_number"],
        status_of(row),
        deployed and (saved if deployed is latest else spec(deployed)),
        deployed["revision_number"] if deployed else None,
        saved_at=time_of(latest or row, "updated_at"),
        created_at=time_of(row, "created_at"),
    )


def time_of(row: Row, key: str) -> float | None:
    try:
        return datetime.fromisoformat(row[key]).timestamp()
    except (KeyError, TypeError, ValueError):  # callers work without the time
        return None


def to_image(revision: Row) -> Spec:
    registry = vrn_name(revision.get("container_registry_vrn") or "")
    image = {name: revision.get(name) for name in REVISION_FIELDS}
    return image | {"container_registry": registry, "publish": bool(revision.get("is_published"))}


def to_function(row: Row, latest: Row) -> Live:
    default = {"default_revision_number": row.get("default_revision_number")}
    spec = canonical(Kind.FUNCTION, _common(row) | to_image(latest) | default)
    address = Address(Kind.FUNCTION, row["name"])
    return Live(address, row["guid"], spec, stamp_of(row), latest["revision_number"])


def to_trigger(row: Row) -> Live:
    config, broker = _trigger_config(row.get("config")), row.get("broker") or {}
    document = {
        **_common(row),
        **{key: (config.get(group) or {}).get(side) for key, (group, side) in _FILTERS.items()},
        **{f"broker_{key}": broker.get(key) for key in _BROKER_KEYS},
        "type": row.get("type"),
        "source_bucket": config.get("source_bucket_name") or row.get("source_bucket_name"),
        "events": config.get("events") or row.get("events"),
        "source_types": row.get("source_types"),
        "cron_schedule": config.get("cron_schedule"),
        "topic": row.get("topic_name"),
        "custom_extensions": row.get("custom_extensions"),
    }
    spec = canonical(Kind.TRIGGER, document)
    if "source_types" not in row:  # unknown, whereas null is the default
        spec.pop("source_types", None)
    address = Address(Kind.TRIGGER, row["name"])
    return Live(address, row["guid"], spec, stamp_of(row), status=status_of(row))


def to_registry(row: Row) -> Live:
    document = KINDS[Kind.REGISTRY].implied(row) | _present(**row) | _common(row)
    spec = canonical(Kind.REGISTRY, document)
    return Live(Address(Kind.REGISTRY, row["name"]), row["guid"], spec, stamp_of(row))


def to_platform(clusters: list[Row], registries: list[Row], topics: list[Row]) -> Platform:
    dead_letters = (
        f"{topic['broker']['name']}/{topic['name_in_broker']}"
        for topic in topics
        if topic.get("deadletter")
    )
    return Platform(
        {cluster["name"]: frozenset(cluster.get("namespaces") or ()) for cluster in clusters},
        {registry["name"]: places(to_registry(registry).spec) for registry in registries},
        next(dead_letters, None),
    )


def to_topic(row: Row) -> Topic:
    broker = row["broker"]
    prefix = "vast-broker-" if broker["type"] == "Internal" else ""
    address, is_flagged = broker.get("url") or None, bool(row.get("deadletter"))
    return Topic(prefix + broker["name"], row["name_in_broker"], address, is_flagged)


def _common(row: Row) -> Document:
    tags = [tag for tag in row.get("tags") or () if not tag.startswith(TAG_PREFIX)]
    return {"name": row["name"], "description": row.get("description"), "tags": tags}


def _trigger_config(config: Any) -> Row:
    """Read a trigger's `config`: an object, JSON in a string, or a bare cron expression."""
    if isinstance(config, str):
        config = json.loads(config) if config.startswith("{") else {"cron_schedule": config}
    return dict(config or {})


def _present(**fields: Any) -> Row:
    return {name: value for name, value in fields.items() if value is not None}
