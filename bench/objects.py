"""The objects that are measured: each pipeline has a function and a trigger of its own."""

from typing import Any

Document = dict[str, Any]


def function(name: str, release: str) -> Document:
    return {
        "name": name,
        "description": f"Handles the uploads of {name}",
        "container_registry": "sim",
        "artifact_source": f"acme/{name}",
        "image_tag": release,
    }


def trigger(name: str) -> Document:
    return {
        "name": name,
        "type": "Element",
        "source_bucket": name,
        "events": ["ObjectCreated:*"],
        "name_suffix": ".jpg",
    }


def pipeline(name: str) -> Document:
    deployment = {
        "name": "handler",
        "function_vrn": f"vast:dataengine:functions:{name}",
        "config": {"log_level": "INFO"},
        "resources": {"max_cpu": "1000m", "max_memory": "512Mi", "timeout": 30},
    }
    return {
        "name": name,
        "description": f"Processes the bucket {name}",
        "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
        "namespace": "dev",
        "manifest": {
            "config": {"environment_variables": [{"name": "BUCKET", "value": name}]},
            "triggers": [{"name": "uploads", "vrn": f"vast:dataengine:triggers:{name}"}],
            "function_deployments": [deployment],
            "links": [
                {"source": ["uploads"], "destination": ["handler"], "config": {"retries": 3}}
            ],
        },
    }


def function_body(name: str, release: str) -> Document:
    """The function as the API takes it. A pipeline's file is its body already."""
    body = function(name, release)
    registry = f"vast:dataengine:container-registries:{body.pop('container_registry')}"
    return body | {"container_registry_vrn": registry, "is_published": True}


def trigger_body(name: str) -> Document:
    declared = trigger(name)
    config = {
        "source_bucket_name": declared["source_bucket"],
        "events": declared["events"],
        "name_filters": {"prefixes": [], "suffixes": [declared["name_suffix"]]},
    }
    return {"name": name, "config": config}
