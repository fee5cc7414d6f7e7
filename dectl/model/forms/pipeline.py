"""The parts of a pipeline's canonical form."""

from collections.abc import Mapping
from typing import NamedTuple

from dectl.model.address import Address, Kind, vrn_name
from dectl.model.forms.shapes import Spec


class Place(NamedTuple):
    """Where a pipeline runs and where its secrets live."""

    cluster: str
    namespace: str


def place(pipeline: Spec) -> Place:
    return Place(
        vrn_name(pipeline.get("kubernetes_cluster_vrn", "")), pipeline.get("namespace", "")
    )


def deployments(pipeline: Spec) -> Mapping[str, Spec]:
    by_name: Mapping[str, Spec] = pipeline["manifest"]["function_deployments"]
    return by_name


def with_deployments(pipeline: Spec, replacements: Mapping[str, Spec]) -> Spec:
    return pipeline | {"manifest": pipeline["manifest"] | {"function_deployments": replacements}}


def pins_of(pipeline: Spec) -> dict[str, int]:
    """The revision of each deployment that names one by its number."""
    pins = {name: entry.get("revision") for name, entry in deployments(pipeline).items()}
    return {name: pin for name, pin in pins.items() if isinstance(pin, int)}


def with_pins(pipeline: Spec, pins: Mapping[str, int]) -> Spec:
    """A file's pipeline as it is sent: with `pins` where it has no revision, and no `image_tag`."""
    pinned = {
        name: ({"revision": pins[name]} if name in pins else {}) | without_tag(deployment)
        for name, deployment in deployments(pipeline).items()
    }
    return with_deployments(pipeline, pinned)


def without_tag(deployment: Spec) -> Spec:
    return {key: value for key, value in deployment.items() if key != "image_tag"}


def without_pin(deployment: Spec) -> Spec:
    """Return a deployment with no `revision` or `image_tag`, so that it follows its function."""
    return {key: value for key, value in without_tag(deployment).items() if key != "revision"}


def function_of(deployment: Spec) -> Address:
    return Address(Kind.FUNCTION, vrn_name(deployment.get("function_vrn", "")))


def trigger_of(entry: Spec) -> Address:
    return Address(Kind.TRIGGER, vrn_name(entry.get("vrn", "")))


def references(pipeline: Spec) -> frozenset[Address]:
    """Return the functions, triggers and secrets that a pipeline names."""
    manifest = pipeline["manifest"]
    deployed = deployments(pipeline).values()
    configs = [manifest["config"], *(deployment["config"] for deployment in deployed)]
    return frozenset(
        [
            *map(function_of, deployed),
            *map(trigger_of, manifest["triggers"].values()),
            *(
                Address(Kind.SECRET, name)
                for config in configs
                for name in config.get("secrets", ())
            ),
        ]
    )
