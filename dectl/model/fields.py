"""Every field that dectl compares and writes, with the platform's defaults.

Changing what this table makes of an existing object changes its digest: raise `FORM_VERSION`.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from dectl.model.address import Kind
from dectl.model.quantity import spell_bytes, spell_cpu
from dectl.model.shapes import Keyed, Record, Texts, Value

FORM_VERSION = 1

IMAGE_FIELDS = ("container_registry", "artifact_source", "image_tag")
REVISION_FIELDS = (*IMAGE_FIELDS, "artifact_type", "architecture", "runtime")
"""A change to one of these adds a function revision."""
DEPRECATED_FACTORS = ("autoscaling_concurrency_overload_factor", "autoscaling_rps_factor")
IMMUTABLE_FIELDS = ("kubernetes_cluster_vrn", "namespace", "type")
WRITE_ONLY_FIELDS = (
    "revision_alias",
    "revision_description",
    "skip_image_validation",
    "force_new_revision",
    "broker_url",
)
"""Sent with a write but never compared: the cluster hides them or picks its own."""

METRICS = ("concurrency", "rps", "resource")
ELEMENT_FIELDS = (
    "source_bucket",
    "events",
    "source_types",
    "name_prefix",
    "name_suffix",
    "tag_prefix",
    "tag_suffix",
)


def _unordered(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(sorted({str(value) for value in values}))


def _other_metrics(autoscaling: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(name for name in METRICS if name != (autoscaling.get("metric") or METRICS[0]))


def _replaced_by_factor(resources: Mapping[str, Any]) -> tuple[str, ...]:
    """The default `autoscaling` would switch off a deprecated factor, so it is not added."""
    has_factor = any(resources.get(factor) is not None for factor in DEPRECATED_FACTORS)
    return ("autoscaling",) if has_factor and not resources.get("autoscaling") else ()


def _element_only(trigger: Mapping[str, Any]) -> tuple[str, ...]:
    return () if trigger.get("type") == "Element" else ELEMENT_FIELDS


def _link_ends(link: Mapping[str, Any]) -> str:
    return f"{','.join(link.get('source', ()))} -> {','.join(link.get('destination', ()))}"


TEXT = Value()
NUMBER = Value(int)
SET = Value(_unordered)

_SCALING_DEFAULTS = {
    "target": 20,
    "target_utilization_percentage": 70,
    "stable_window_seconds": 60,
    "burst_threshold_percentage": 200,
    "burst_window_percentage": 10,
    "scale_down_delay_seconds": 300,
    "scale_to_zero_delay_seconds": 600,
}
AUTOSCALING = Record(
    {
        "metric": Value(default="concurrency"),
        "concurrency": Record(
            {name: Value(int, default) for name, default in _SCALING_DEFAULTS.items()}
            | {"hard_limit": Value(int, implied=0)}
        ),
        "rps": Record(dict.fromkeys(_SCALING_DEFAULTS, NUMBER)),
        "resource": Record(
            {"resource_autoscaling_type": TEXT, "target": NUMBER, "stable_window_seconds": NUMBER}
        ),
    },
    absent=_other_metrics,
)
RESOURCES = Record(
    {
        "min_cpu": Value(spell_cpu, "100m"),
        "max_cpu": Value(spell_cpu, "500m"),
        "min_memory": Value(spell_bytes, "128Mi"),
        "max_memory": Value(spell_bytes, "256Mi"),
        "min_concurrency": Value(int, 1),
        "max_concurrency": Value(int, 10),
        "num_workers": Value(int, 20),
        "timeout": NUMBER,
        "storage": Value(spell_bytes),
        "max_concurrent_requests_limit": NUMBER,
        "autoscaling": AUTOSCALING,
        "autoscaling_concurrency_overload_factor": TEXT,
        "autoscaling_rps_factor": NUMBER,
    },
    absent=_replaced_by_factor,
)
_CONFIG = Record(
    {
        "environment_variables": Texts(("name", "value")),
        "secrets": SET,
        "configmaps": Keyed(Record({"name": TEXT, "data": Texts(), "binaryData": Texts()})),
        "secret_definitions": Keyed(Record({"name": TEXT, "data": Texts()})),
    }
)
_DEPLOYMENT = Record(
    {
        "name": TEXT,
        "function_vrn": TEXT,
        "revision": NUMBER,
        "config": Record(
            {
                "log_level": TEXT,
                **_CONFIG.fields,
                "event_batching": Record({"batch_max_size": NUMBER, "batch_timeout_ms": NUMBER}),
            }
        ),
        "resources": RESOURCES,
    }
)
_LINK = Record(
    {
        "source": SET,
        "destination": SET,
        "topic": TEXT,
        "config": Record({"retries": NUMBER, "events_order": TEXT}),
        "conditional_trigger_labels": Texts(("triggerLabelName", "triggerLabelValue")),
    }
)
_COMMON = {"name": TEXT, "description": TEXT, "tags": SET}

RULES: Mapping[Kind, Record] = {
    Kind.PIPELINE: Record(
        {
            **_COMMON,
            "kubernetes_cluster_vrn": TEXT,
            "namespace": TEXT,
            "manifest": Record(
                {
                    "config": _CONFIG,
                    "triggers": Keyed(Record({"name": TEXT, "vrn": TEXT})),
                    "function_deployments": Keyed(_DEPLOYMENT),
                    "links": Keyed(_LINK, key=_link_ends),
                }
            ),
        }
    ),
    Kind.FUNCTION: Record(
        {
            **_COMMON,
            "container_registry": TEXT,
            "artifact_source": TEXT,
            "image_tag": TEXT,
            "artifact_type": Value(default="image"),
            "architecture": TEXT,
            "runtime": TEXT,
            "publish": Value(bool, True),
            "default_revision_number": NUMBER,
        }
    ),
    Kind.TRIGGER: Record(
        {
            **_COMMON,
            "type": TEXT,
            "source_bucket": TEXT,
            "events": SET,
            "source_types": Value(_unordered, ("S3",)),
            "name_prefix": SET,
            "name_suffix": SET,
            "tag_prefix": SET,
            "tag_suffix": SET,
            "cron_schedule": Value(lambda text: " ".join(str(text).split())),
            "topic": TEXT,
            "broker_name": TEXT,
            "broker_type": TEXT,
            "broker_is_accessible_to_data_engine": Value(bool, implied=True),
            "custom_extensions": Texts(),
        },
        absent=_element_only,
    ),
}
