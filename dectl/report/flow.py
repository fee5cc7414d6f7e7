"""A pipeline as nodes and links, for whoever draws it."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from dectl.model.canonical import Spec
from dectl.model.pipeline import deployments, function_of, trigger_of


def flow_json(pipeline: Spec, images: Mapping[str, str], declared: Spec) -> dict[str, Any]:
    """A canary is a deployment that runs the `image_tag` that it declares."""
    canaries = {
        name
        for name, each in (deployments(declared) if declared else {}).items()
        if "image_tag" in each and images.get(name, "").endswith(f":{each['image_tag']}")
    }
    manifest = pipeline["manifest"]
    sources = {name: trigger_of(entry) for name, entry in manifest["triggers"].items()}
    sources |= {name: function_of(entry) for name, entry in deployments(pipeline).items()}
    return {
        "nodes": [
            {
                "name": name,
                "kind": each.kind,
                "address": str(each),
                "image": images.get(name),
                "canary": name in canaries,
            }
            for name, each in sources.items()
        ],
        "links": [
            {"from": start, "to": end, "when": link.get("conditional_trigger_labels", {})}
            for link in manifest["links"].values()
            for start, end in product(link.get("source", ()), link.get("destination", ()))
            if start in sources and end in sources  # one saved in the UI may have loose ends
        ],
    }
