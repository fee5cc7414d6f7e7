"""Every request that dectl may send, with bodies made by the code that makes the real ones."""

from dataclasses import dataclass, field
from typing import Any

from dectl.backend.rest import wire
from dectl.backend.rest.session import Row
from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.function import IMAGE_FIELDS
from dectl.model.forms.pipeline import deployments
from dectl.model.forms.shapes import Keyed, Shape, Struct, Texts, Value

_ANY = "x"
_FLAGS = ("skip_image_validation", "force_new_revision")
_PLAIN_PIPELINE = {
    "kubernetes_cluster_vrn": _ANY,
    "namespace": _ANY,
    "manifest": {
        "config": {"environment_variables": [{"name": _ANY, "value": _ANY}]},
        "triggers": [{"name": _ANY, "vrn": _ANY}],
        "function_deployments": [{"name": _ANY, "function_vrn": _ANY, "revision": 1}],
        "links": [{"source": [_ANY], "destination": [_ANY]}],
    },
}
_SECRET = {
    "kubernetes_cluster_vrn": _ANY,
    "namespace": _ANY,
    "secret_name": _ANY,
    "entries": [{"key": _ANY, "value": _ANY}],
}


@dataclass(frozen=True)
class Request:
    """`plain` is the body for the shortest useful file, `full` for one that sets every field."""

    method: str
    path: str
    plain: Row = field(default_factory=dict)
    full: Row = field(default_factory=dict)
    needed: bool = True


def requests() -> list[Request]:
    element = {"type": "Element", "source_bucket": _ANY, "events": [_ANY]}
    bodies = {
        "pipelines": _bodies(Kind.PIPELINE, _PLAIN_PIPELINE),
        "functions": _bodies(Kind.FUNCTION, dict.fromkeys(IMAGE_FIELDS, _ANY)),
        "triggers/element": _bodies(Kind.TRIGGER, element, ("cron_schedule",)),
        "triggers/schedule": _bodies(Kind.TRIGGER, {"type": "Schedule", "cron_schedule": _ANY}),
    }
    link = {"kubernetes_cluster_vrn": _ANY, "namespace": _ANY}
    registry = _bodies(Kind.REGISTRY, {"url": _ANY, "primary_kubernetes_cluster": link})
    objects = ("pipelines", "functions", "triggers")
    lists = (*objects, "pipeline-revisions", "functions/{guid}/revisions")
    platform = ("kubernetes-clusters", "container-registries", "topics")
    return [
        *(Request("GET", path) for path in (*lists, *platform)),
        Request("GET", "function-revisions", needed=False),
        Request("GET", "triggers/all", needed=False),
        *(Request("GET", f"{path}/{{guid}}/linked", needed=False) for path in objects[1:]),
        *(
            Request("GET", f"telemetries/{path}", needed=False)
            for path in ("logs", "traces", "trace-tree")
        ),
        *(Request(method, f"{path}/{{guid}}") for path in objects for method in ("GET", "DELETE")),
        *(Request("POST", path, *pair) for path, pair in bodies.items()),
        *(Request("PUT", f"{path}/{{guid}}", *pair) for path, pair in bodies.items()),
        Request("POST", "container-registries", *registry, needed=False),
        *(
            Request(method, "container-registries/{guid}", *registry, needed=False)
            for method in ("PUT", "PATCH")
        ),
        *(
            Request(method, "container-registries/{guid}", needed=False)
            for method in ("GET", "DELETE")
        ),
        Request("POST", "pipeline/{guid}/deploy"),
        Request("POST", "functions/{guid}/revisions/{number}/publish", needed=False),
        Request("POST", "kubernetes-secrets", _SECRET, _SECRET),
    ]


def _bodies(kind: Kind, document: Row, foreign: tuple[str, ...] = ()) -> tuple[Row, Row]:
    """The shortest and the fullest body for a kind. `foreign` fields are of another type."""
    plain = canonical(kind, {"name": _ANY} | document)
    rules = KINDS[kind]
    every = _filled(rules.fields) | {name: name in _FLAGS or _ANY for name in rules.write_only}
    left_out = (*foreign, *rules.fields.absent(document))
    full = {name: value for name, value in every.items() if name not in left_out}
    for deployment in deployments(full).values() if kind is Kind.PIPELINE else ():
        del deployment["image_tag"]  # the planner sends a revision in its place
    address = Address(kind, _ANY)
    return wire.to_body(address, plain, None, None), wire.to_body(address, full, None, None)


def _filled(shape: Shape) -> Any:
    match shape:
        case Struct():
            return {name: _filled(part) for name, part in shape.fields.items()}
        case Keyed():
            return {_ANY: _filled(shape.item)}
        case Texts():
            return {_ANY: _ANY}
        case Value():
            return shape.spell("1")  # a value of the field's own type
        case _:
            return _ANY
