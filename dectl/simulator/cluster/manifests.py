"""Manifests: how a save merges them, and the checks that it makes."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from dectl.simulator.cluster import resources
from dectl.simulator.cluster.call import Call, without_nulls
from dectl.simulator.errors import Refusal
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json, Kind

EMPTY: Json = {"triggers": [], "function_deployments": [], "links": []}


def merged(call: Call, latest: Json) -> Json:
    """Return the latest manifest, with each section that the body sends replaced whole."""
    sent = without_nulls(call.body.get("manifest") or {})
    if sent.get("config") == {} and call.on(Switch.EMPTY_CONFIG_IGNORED):
        del sent["config"]
    if "function_deployments" in sent:
        sent["function_deployments"] = [
            deployment
            | {
                "revision": deployment.get("revision"),
                "resources": resources.stored(call, deployment.get("resources", {})),
            }
            for deployment in sent["function_deployments"]
        ]
    if call.on(Switch.LISTS_REORDERED):
        sent = _reordered(sent)
    manifest: Json = latest | sent
    _check_links(call, manifest)
    check_references(call, manifest)
    return manifest


def references(manifest: Json) -> set[str]:
    return set(_functions(manifest) + _triggers(manifest))


def check_references(call: Call, manifest: Json) -> None:
    for kind, vrns in (Kind.FUNCTION, _functions(manifest)), (Kind.TRIGGER, _triggers(manifest)):
        if missing := [vrn for vrn in vrns if not call.store.find(kind, vrn=vrn)]:
            raise Refusal(400, f"{kind.noun}s with VRN {_as_set(missing)} not found")


def _check_links(call: Call, manifest: Json) -> None:
    triggers = [trigger["name"] for trigger in manifest["triggers"]]
    deployments = [deployment["name"] for deployment in manifest["function_deployments"]]
    nodes = Counter(triggers + deployments)
    if repeated := [name for name, count in nodes.items() if count > 1]:
        raise Refusal(400, f"Names in manifest must be unique: {_as_set(repeated)}")
    ends = {end for link in manifest["links"] for end in link["source"] + link["destination"]}
    if unknown := ends - nodes.keys():
        raise Refusal(
            400, f"Links in manifest refer to unknown sources or destinations: {_as_set(unknown)}"
        )
    for link in manifest["links"]:
        if fed := set(link["destination"]).intersection(triggers):
            raise Refusal(400, f"Triggers cannot be link destinations: {_as_set(fed)}")
        if link.get("conditional_trigger_labels") and set(link["source"]).intersection(triggers):
            raise Refusal(400, "Conditional trigger labels are only allowed on function links")
        topic = call.store.find(Kind.TOPIC, vrn=link.get("topic"))
        if topic and topic["deadletter"]:
            raise Refusal(400, "The dead-letter topic cannot be used as a link's topic")


def _functions(manifest: Json) -> list[str]:
    return [deployment["function_vrn"] for deployment in manifest["function_deployments"]]


def _triggers(manifest: Json) -> list[str]:
    return [trigger["vrn"] for trigger in manifest["triggers"]]


def _as_set(names: Iterable[str]) -> str:
    return "{" + ", ".join(map(repr, sorted(set(names)))) + "}"


def _reordered(value: Any) -> Any:
    """Every list in descending order, which is seldom the order that was sent."""
    if isinstance(value, dict):
        return {key: _reordered(item) for key, item in value.items()}
    if isinstance(value, list):
        return sorted(map(_reordered, value), key=json.dumps, reverse=True)
    return value
