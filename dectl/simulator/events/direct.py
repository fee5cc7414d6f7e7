"""An event that goes straight to one deployment, as if a link had brought it."""

from collections.abc import Mapping
from typing import Any

from dectl.simulator.errors import SimulatorError
from dectl.simulator.events import envelopes
from dectl.simulator.events.code import Event
from dectl.simulator.events.topology import DEFAULT_RETRIES, DEFAULT_TOPIC, Link, Topology
from dectl.simulator.state.store import Store


def link_to(topology: Topology, to: str, written: Mapping[str, Any], trigger: str | None) -> Link:
    """The link into a deployment that fits the event best. Its retries and topic apply."""
    targets = [key for key in topology.deployments if to in (key[1], "/".join(key))]
    if len(targets) != 1:
        known = ", ".join(map("/".join, topology.deployments))
        raise SimulatorError(f"{to!r} does not name one running deployment. Use one of: {known}.")
    source = str(written.get("source")).removeprefix(envelopes.VENDOR).partition(".")[0]
    is_result = written.get("type", envelopes.FUNCTION_TYPE) == envelopes.FUNCTION_TYPE

    def fit(link: Link) -> tuple[bool, bool]:
        return _sender(topology, link) == (trigger or source), is_result == (link.trigger is None)

    pipeline, name = targets[0]
    links = [link for link in topology.links if (link.pipeline, link.destination) == targets[0]]
    unlinked = Link(pipeline, name, name, None, DEFAULT_TOPIC, {}, DEFAULT_RETRIES, ordered=False)
    link = max(links, key=fit, default=unlinked)
    if trigger and _sender(topology, link) != trigger:
        raise SimulatorError(f"No link leads from the trigger {trigger} to {to}. Leave one out.")
    return link


def completed(
    store: Store, topology: Topology, link: Link, written: Mapping[str, Any], serial: int, time: int
) -> tuple[Event, list[str]]:
    """Add the attributes that the link would give an event, and warn of faults in its own."""
    sender = _sender(topology, link)
    if link.trigger:
        firing = envelopes.Firing(topology.trigger(sender), serial, time)
        usual = envelopes.trigger_attributes(firing)
    else:
        subject = envelopes.subject(store, link.topic)
        usual = envelopes.result_attributes(sender, subject, serial, time)
    return envelopes.written_event({**usual, **written}, usual)


def _sender(topology: Topology, link: Link) -> str:
    """The name of the trigger or the function at the start of a link."""
    if link.trigger is None:
        return topology.deployments[link.pipeline, link.source].instance.function
    names = (name for name, trigger in topology.triggers.items() if trigger["vrn"] == link.trigger)
    return next(names, link.source)
