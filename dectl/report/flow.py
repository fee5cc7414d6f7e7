"""A pipeline as nodes and links, for whoever draws it."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from dectl.model.address import Address
from dectl.model.forms.pipeline import deployments, function_of, trigger_of
from dectl.model.forms.shapes import Spec


@dataclass(frozen=True)
class Node:
    """A trigger or a deployment."""

    name: str
    address: Address
    image: str | None = None
    is_canary: bool = False
    """Whether it is a deployment that runs the `image_tag` that it declares."""


@dataclass(frozen=True)
class Link:
    """Both of its ends are names of nodes in the graph."""

    source: str
    destination: str
    when: Mapping[str, str]


@dataclass(frozen=True)
class FlowGraph:
    nodes: tuple[Node, ...]
    links: tuple[Link, ...]
    description: str | None = None

    def json(self) -> dict[str, Any]:
        nodes = [
            {
                "name": node.name,
                "kind": node.address.kind,
                "address": str(node.address),
                "image": node.image,
                "canary": node.is_canary,
            }
            for node in self.nodes
        ]
        links = [
            {"from": link.source, "to": link.destination, "when": link.when} for link in self.links
        ]
        return {"description": self.description, "flow": {"nodes": nodes, "links": links}}


def flow_graph(pipeline: Spec, images: Mapping[str, str], declared: Spec) -> FlowGraph:
    canaries = {
        name
        for name, entry in (deployments(declared) if declared else {}).items()
        if "image_tag" in entry and images.get(name, "").endswith(f":{entry['image_tag']}")
    }
    manifest = pipeline["manifest"]
    sources = {name: trigger_of(entry) for name, entry in manifest["triggers"].items()}
    sources |= {name: function_of(entry) for name, entry in deployments(pipeline).items()}
    nodes = (Node(name, used, images.get(name), name in canaries) for name, used in sources.items())
    links = (
        Link(start, end, link.get("conditional_trigger_labels", {}))
        for link in manifest["links"].values()
        for start, end in product(link.get("source", ()), link.get("destination", ()))
        if start in sources and end in sources  # one saved in the UI may have loose ends
    )
    return FlowGraph(tuple(nodes), tuple(links), pipeline.get("description"))
