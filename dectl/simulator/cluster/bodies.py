"""Every request body as JSON Schema, and a check whose messages are worded like the API's."""

from collections.abc import Iterator
from typing import Any

from dectl.simulator.errors import invalid
from dectl.simulator.state.store import Json


def _object(required: Json | None = None, /, **optional: Json) -> Json:
    """An object that refuses unknown fields, and whose optional fields may be null."""
    nullable = {name: _nullable(schema) for name, schema in optional.items()}
    return {
        "type": "object",
        "properties": (required or {}) | nullable,
        "required": list(required or {}),
        "additionalProperties": False,
    }


def _nullable(schema: Json) -> Json:
    choices = {"enum": [*schema["enum"], None]} if "enum" in schema else {}
    return schema | {"type": [schema["type"], "null"]} | choices


def _partial(schema: Json) -> Json:
    return schema | {"required": []}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


def _choice(*values: str) -> Json:
    return {"type": "string", "enum": list(values)}


def _matching(pattern: str) -> Json:
    return {"type": "string", "pattern": pattern}


def _integer(minimum: int, maximum: int = 2**63 - 1) -> Json:
    return {"type": "integer", "minimum": minimum, "maximum": maximum}


TEXT: Json = {"type": "string"}
NAME: Json = TEXT | {"minLength": 1}
FLAG: Json = {"type": "boolean"}
TEXTS = _list(TEXT)
TEXT_MAP: Json = {"type": "object", "additionalProperties": TEXT}
QUANTITY = _matching(r"^\+?(\d+\.?\d*|\.\d+)([numkMGTPE]|[KMGTPE]i|[eE][+-]?\d{1,2})?$")
LABELS = {"description": TEXT, "tags": TEXTS}

LOGIN = _object({"username": TEXT, "password": TEXT})
REFRESH = _object({"refresh": TEXT})
BULK_DELETE = _object({"guids": TEXTS})

_CONFIG = {
    "environment_variables": _list(_object({"name": NAME}, value=TEXT)),
    "secrets": TEXTS,
    "configmaps": _list(_object({"name": NAME}, data=TEXT_MAP, binaryData=TEXT_MAP)),
    "secret_definitions": _list(_object({"name": NAME}, data=TEXT_MAP)),
}
_SCALING = {
    "target": _integer(1),
    "target_utilization_percentage": _integer(1, 100),
    "stable_window_seconds": _integer(6, 3600),
    "burst_threshold_percentage": _integer(110, 1000),
    "burst_window_percentage": _integer(1, 100),
    "scale_down_delay_seconds": _integer(0),
    "scale_to_zero_delay_seconds": _integer(0),
}
_RESOURCES = _object(
    min_cpu=QUANTITY,
    max_cpu=QUANTITY,
    min_memory=QUANTITY,
    max_memory=QUANTITY,
    min_concurrency=_integer(0),
    max_concurrency=_integer(0),
    num_workers=_integer(1, 100),
    timeout=_integer(0, 600),
    storage=TEXT,
    max_concurrent_requests_limit=_integer(0),
    autoscaling=_object(
        {"metric": _choice("concurrency", "rps", "resource")},
        concurrency=_object(**_SCALING, hard_limit=_integer(0)),
        rps=_object(**_SCALING),
        resource=_object(
            {"resource_autoscaling_type": _choice("cpu", "memory"), "target": _integer(1)},
            stable_window_seconds=_integer(6, 3600),
        ),
    ),
    autoscaling_concurrency_overload_factor=TEXT,
    autoscaling_rps_factor=_integer(0),
)
_DEPLOYMENT = _object(
    {"name": NAME, "function_vrn": TEXT},
    revision=_integer(1),
    config=_object(
        **_CONFIG,
        log_level=_choice("DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"),
        event_batching=_object({"batch_max_size": _integer(1), "batch_timeout_ms": _integer(0)}),
    ),
    resources=_RESOURCES,
)
_CONDITION = _object(
    {
        "triggerLabelName": _matching("^[a-z][a-z0-9]{0,14}$"),
        "triggerLabelValue": _matching("^[A-Za-z0-9]{1,64}$"),
    }
)
_LINK = _object(
    {"source": TEXTS, "destination": TEXTS},
    topic=TEXT,
    config=_object(retries=_integer(0), events_order=_choice("ordered", "unordered")),
    conditional_trigger_labels=_list(_CONDITION),
)
MANIFEST = _object(
    config=_object(**_CONFIG),
    triggers=_list(_object({"name": NAME, "vrn": TEXT})),
    function_deployments=_list(_DEPLOYMENT),
    links=_list(_LINK),
)
PIPELINE = _object(
    {"name": NAME}, **LABELS, kubernetes_cluster_vrn=TEXT, namespace=TEXT, manifest=MANIFEST
)
PIPELINE_PATCH = _partial(PIPELINE)

_IMAGE = {"container_registry_vrn": TEXT, "artifact_source": NAME}
_REVISION = {
    "image_tag": TEXT,
    "artifact_type": _choice("image"),
    "architecture": _choice("x86", "arm"),
    "runtime": _choice(*(f"python-3.{minor}" for minor in range(6, 12))),
    "is_published": FLAG,
    **LABELS,
}
FUNCTION = _object(
    {"name": NAME, **_IMAGE},
    **_REVISION,
    revision_alias=TEXT,
    revision_description=TEXT,
    default_revision_number=_integer(1),
    skip_image_validation=FLAG,
)
FUNCTION_REVISION = _object({"name": NAME, **_IMAGE}, **_REVISION)
FLAT_FUNCTION_REVISION = _object({"name": NAME, "function_guid": TEXT, **_IMAGE}, **_REVISION)

_TRIGGER_NAME = {"name": _matching("^[a-z0-9-]+$")}
_TRIGGER = {
    **LABELS,
    "broker": _object(
        {"type": _choice("External", "Internal"), "name": NAME},
        is_accessible_to_data_engine=FLAG,
        url=TEXT,
    ),
    "topic_name": NAME,
    "custom_extensions": {
        "type": "object",
        "propertyNames": _matching("^[a-z][a-z0-9]{0,19}$"),
        "additionalProperties": {"type": ["string", "number", "boolean"]},
    },
}
_SOURCE_TYPES = _list(_choice("S3", "NFS4"))
_EVENT = _choice("ObjectCreated:*", "ObjectRemoved:*", "ObjectTagging:Put", "ObjectTagging:Delete")
_SOURCE = {"source_bucket_name": NAME, "events": _list(_EVENT) | {"minItems": 1}}
_FILTER = _object(prefixes=TEXTS, suffixes=TEXTS)
_FILTERS = {"name_filters": _FILTER, "tag_filters": _FILTER}
ELEMENT_TRIGGER = _object(
    _TRIGGER_NAME | {"config": _object(_SOURCE, **_FILTERS)}, **_TRIGGER, source_types=_SOURCE_TYPES
)
SCHEDULE_TRIGGER = _object(_TRIGGER_NAME | {"config": _object({"cron_schedule": NAME})}, **_TRIGGER)
ELEMENT_TRIGGER_PATCH = _partial(ELEMENT_TRIGGER)
SCHEDULE_TRIGGER_PATCH = _partial(SCHEDULE_TRIGGER)
LEGACY_TRIGGER = _object(
    _TRIGGER_NAME | {"type": _choice("Element", "Schedule")},
    **_TRIGGER,
    **_SOURCE,
    source_types=_SOURCE_TYPES,
    config=_object(**_FILTERS, cron_schedule=NAME),
)

_PLACE = _object({"kubernetes_cluster_vrn": TEXT, "namespace": TEXT})
REGISTRY = _object(
    {"name": NAME, "url": NAME, "primary_kubernetes_cluster": _PLACE},
    **LABELS,
    **dict.fromkeys(("secret", "username", "password", "email"), TEXT),
    additional_kubernetes_clusters=_list(_PLACE),
    auth_type=_choice("none", "secret", "password"),
    is_accessible_to_data_engine=FLAG,
)
REGISTRY_PATCH = _partial(REGISTRY)

_SECRET_ADDRESS = {"kubernetes_cluster_vrn": TEXT, "namespace": TEXT, "secret_name": NAME}
SECRET = _object(_SECRET_ADDRESS | {"entries": _list(_object({"key": NAME, "value": TEXT}))})
SECRET_DELETE = _object(_SECRET_ADDRESS)


_TYPE_NAMES = {"object": "dictionary", "array": "list"}
_MESSAGES = {
    "minimum": "Input should be greater than or equal to {}",
    "maximum": "Input should be less than or equal to {}",
    "minLength": "String should have at least {} character",
    "minItems": "List should have at least {} item",
    "pattern": "String should match pattern '{}'",
}


def validate(body: Any, schema: Json) -> None:
    """Refuse the body with a 422 that names every faulty field."""
    from jsonschema import Draft202012Validator

    problems = {
        ".".join(map(str, [*error.absolute_path, *below])) or "body": message
        for error in Draft202012Validator(schema).iter_errors(body)
        for below, message in _explain(error)
    }
    if problems:
        raise invalid(problems)


def _explain(error: Any) -> Iterator[tuple[list[str], str]]:
    rule = error.validator_value
    match error.validator:
        case "required":
            yield from (([name], "Field required") for name in rule if name not in error.instance)
        case "additionalProperties":
            extra = [name for name in error.instance if name not in error.schema["properties"]]
            yield from (([name], "Extra inputs are not permitted") for name in extra)
        case "type":
            expected = rule if isinstance(rule, str) else rule[0]
            yield [], f"Input should be a valid {_TYPE_NAMES.get(expected, expected)}"
        case "enum":
            *others, last = (repr(choice) for choice in rule if choice is not None)
            yield [], f"Input should be {', '.join(others)}{' or ' if others else ''}{last}"
        case keyword:
            yield [], _MESSAGES[keyword].format(rule)
