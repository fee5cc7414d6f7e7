"""Pipelines whose functions are plain callables, for tests of the event plane."""

from dectl.simulator.events.code import Attempt, Output
from dectl.simulator.events.journal import Called
from dectl.simulator.events.plane import EventPlane


class Handlers:
    """A handler takes the events and returns an Attempt; the default passes its name on."""

    def __init__(self, **handlers):
        self.handlers = handlers
        self.started = {}
        self.init = Attempt()

    def start(self, instance):
        if instance.deployment in self.started:
            return None
        if self.init.error is None:
            self.started[instance.deployment] = instance
        return self.init

    def call(self, instance, events, trace_id):
        if handler := self.handlers.get(instance.deployment):
            return handler(events)
        return Attempt(tuple(Output({"from": instance.deployment}) for _ in events))


def failing(events):
    return Attempt(error="no ink")


def link(source, destination, labels=None, **config):
    conditions = [
        {"triggerLabelName": name, "triggerLabelValue": value}
        for name, value in (labels or {}).items()
    ]
    return {
        "source": source.split(),
        "destination": destination.split(),
        "config": config,
        "conditional_trigger_labels": conditions,
    }


def manifest(api, *links, config=None, **deployments):
    names = dict.fromkeys(name for each in links for name in each["destination"])
    function = {"function_vrn": "vast:dataengine:functions:ocr"}
    return api.manifest() | {
        "config": config or {},
        "function_deployments": [
            {"name": name} | function | deployments.get(name, {}) for name in names
        ],
        "links": list(links),
    }


def flow(api, *links, code=None, trigger=None, **rest):
    """Deploys the links, which start at the trigger `scans`, and opens a plane."""
    api.function().raise_for_status()
    api.trigger(**trigger or {}).raise_for_status()
    saved = api.pipeline(manifest=manifest(api, *links, **rest)).raise_for_status()
    api.deploy(saved.json()["guid"]).raise_for_status()
    return EventPlane(api.sim, code or Handlers())


def calls(plane):
    return [step for step in plane.journal if isinstance(step, Called)]


def produce(plane, headers, value, topic="default"):
    """Write a record as a client would, and run what follows."""
    plane.produce(topic, [(name, text.encode()) for name, text in headers.items()], value.encode())
    plane.drain()
