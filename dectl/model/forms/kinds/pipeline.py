"""A pipeline: triggers, deployments of functions, and the links between them."""

from collections.abc import Mapping
from typing import Any

from dectl.model.address import Kind
from dectl.model.files.desired import Document
from dectl.model.forms.kinds.rules import COMMON, Rules
from dectl.model.forms.pipeline import deployments, references, with_deployments
from dectl.model.forms.shapes import NUMBER, SET, TEXT, Keyed, Spec, Struct, Texts, Value
from dectl.model.quantity import spell_bytes, spell_cpu

DEPRECATED_FACTORS = ("autoscaling_concurrency_overload_factor", "autoscaling_rps_factor")
METRICS = ("concurrency", "rps", "resource")


def _other_metrics(autoscaling: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(name for name in METRICS if name != (autoscaling.get("metric") or METRICS[0]))


def _replaced_by_factor(resources: Mapping[str, Any]) -> tuple[str, ...]:
    """Leave out the default `autoscaling` if a deprecated factor is set, which it would disable."""
    has_factor = any(resources.get(factor) is not None for factor in DEPRECATED_FACTORS)
    return ("autoscaling",) if has_factor and not resources.get("autoscaling") else ()


def _link_ends(link: Mapping[str, Any]) -> str:
    return f"{','.join(link.get('source', ()))} -> {','.join(link.get('destination', ()))}"


_SCALING_DEFAULTS = {
    "target": 20,
    "target_utilization_percentage": 70,
    "stable_window_seconds": 60,
    "burst_threshold_percentage": 200,
    "burst_window_percentage": 10,
    "scale_down_delay_seconds": 300,
    "scale_to_zero_delay_seconds": 600,
}
AUTOSCALING = Struct(
    {
        "metric": Value(default="concurrency"),
        "concurrency": Struct(
            {name: Value(int, default) for name, default in _SCALING_DEFAULTS.items()}
            | {"hard_limit": Value(int, implied=0)}
        ),
        "rps": Struct(dict.fromkeys(_SCALING_DEFAULTS, NUMBER)),
        "resource": Struct(
            {"resource_autoscaling_type": TEXT, "target": NUMBER, "stable_window_seconds": NUMBER}
        ),
    },
    absent=_other_metrics,
)
RESOURCES = Struct(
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
_CONFIG = Struct(
    {
        "environment_variables": Texts(("name", "value")),
        "secrets": SET,
        "configmaps": Keyed(Struct({"name": TEXT, "data": Texts(), "binaryData": Texts()})),
        "secret_definitions": Keyed(Struct({"name": TEXT, "data": Texts()})),
    }
)
_DEPLOYMENT = Struct(
    {
        "name": TEXT,
        "function_vrn": TEXT,
        "revision": NUMBER,
        "image_tag": TEXT,  # only in files: the planner turns it into a revision
        "config": Struct(
            {
                "log_level": TEXT,
                **_CONFIG.fields,
                "event_batching": Struct({"batch_max_size": NUMBER, "batch_timeout_ms": NUMBER}),
            }
        ),
        "resources": RESOURCES,
    }
)
_LINK = Struct(
    {
        "source": SET,
        "destination": SET,
        "topic": TEXT,
        "config": Struct({"retries": NUMBER, "events_order": TEXT}),
        "conditional_trigger_labels": Texts(("triggerLabelName", "triggerLabelValue")),
    }
)
_DEFAULT_AUTOSCALING = AUTOSCALING.canonical(None)


def _autoscaling(live: Spec, asked: Spec) -> Spec:
    """The mask that drops the autoscaling values that the cluster filled in."""
    asked_deployments = deployments(asked) if asked else {}
    masked = {}
    for name, deployment in deployments(live).items():
        resources = dict(deployment["resources"])
        filled = resources.get("autoscaling", {})
        given = asked_deployments.get(name, {}).get("resources", {}).get("autoscaling", {})
        if "rps" in filled and ("rps" in given or not asked):
            rps = {
                key: value for key, value in filled["rps"].items() if key in given.get("rps", ())
            }
            resources["autoscaling"] = filled | {"rps": rps}
        elif filled == _DEFAULT_AUTOSCALING and not given and resources.keys() & DEPRECATED_FACTORS:
            del resources["autoscaling"]
        masked[name] = deployment | {"resources": resources}
    return with_deployments(live, masked)


def _has_deployments(document: Document) -> bool:
    holders = (document, document.get("manifest"))
    return any(isinstance(holder, dict) and "function_deployments" in holder for holder in holders)


RULES = Rules(
    kind=Kind.PIPELINE,
    folder="pipelines",
    fields=Struct(
        {
            **COMMON,
            "kubernetes_cluster_vrn": TEXT,
            "namespace": TEXT,
            "manifest": Struct(
                {
                    "config": _CONFIG,
                    "triggers": Keyed(Struct({"name": TEXT, "vrn": TEXT})),
                    "function_deployments": Keyed(_DEPLOYMENT),
                    "links": Keyed(_LINK, key=_link_ends),
                }
            ),
        }
    ),
    immutable=("kubernetes_cluster_vrn", "namespace"),
    masks=(_autoscaling,),
    references=references,
    used_by=None,
    telltale_keys=frozenset({"manifest", "kubernetes_cluster_vrn", "function_deployments"}),
    is_certain=_has_deployments,
)
