"""What truly runs: deployments with their settings resolved, and the links between them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from dectl.simulator.cluster import platform, telemetry
from dectl.simulator.errors import SimulatorError
from dectl.simulator.events.code import Instance
from dectl.simulator.events.envelopes import VENDOR
from dectl.simulator.events.masking import Mask
from dectl.simulator.events.s3_access import leads_away
from dectl.simulator.state.store import Json, Kind, Record, Store

DEFAULT_RETRIES = 10
DEFAULT_TOPIC = Kind.TOPIC.vrn(f"{platform.DEFAULT_BROKER['name']}/{platform.DEFAULT_TOPIC}")


@dataclass(frozen=True)
class Link:
    """One source and one destination; `trigger` is the source's VRN if it is a trigger."""

    pipeline: str
    source: str
    destination: str
    trigger: str | None
    topic: str
    labels: Mapping[str, str]
    retries: int
    ordered: bool

    def why_not(self, labels: Mapping[str, str]) -> str | None:
        if self.labels.items() <= labels.items():
            return None
        has = _pairs(labels) or "no labels"
        return f"the link needs {_pairs(self.labels)}, and the event has {has}"


@dataclass(frozen=True)
class Deployment:
    instance: Instance
    resource: Json
    mask: Mask
    batch_size: int
    batch_window: int
    """In microseconds."""


@dataclass(frozen=True)
class Topology:
    """Deployments are keyed by pipeline and name, and triggers by name."""

    deployments: Mapping[tuple[str, str], Deployment]
    links: list[Link]
    triggers: Mapping[str, Record]

    @cached_property
    def mask(self) -> Mask:
        """Hides the secrets of every pipeline, for output that belongs to no single one."""
        return Mask.of(
            {text for deployment in self.deployments.values() for text in deployment.mask.spellings}
        )

    def trigger(self, name: str) -> Record:
        if name not in self.triggers:
            known = ", ".join(sorted(self.triggers))
            fix = f"Use one of: {known}." if known else "Apply a pipeline that has one first."
            raise SimulatorError(f"There is no trigger {name!r} to fire. {fix}")
        return self.triggers[name]

    def element_triggers(self) -> list[Record]:
        return [trigger for trigger in self.triggers.values() if trigger["type"] == "Element"]

    def triggers_in_use(self) -> list[Record]:
        return [trigger for trigger in self.triggers.values() if self.from_trigger(trigger)]

    def from_trigger(self, trigger: Record) -> list[Link]:
        return [link for link in self.links if link.trigger == trigger["vrn"]]

    def from_function(self, instance: Instance) -> list[Link]:
        source = instance.pipeline, instance.deployment
        return [link for link in self.links if (link.pipeline, link.source) == source]

    def from_source(self, source: str) -> list[Link]:
        """The links of every pipeline that listen for events with this `source` attribute."""
        name, _, guid = source.removeprefix(VENDOR).partition(".")
        senders = [trigger for trigger in self.triggers.values() if trigger["guid"] == guid]
        functions = [deployment.instance for deployment in self.deployments.values()]
        return [
            *(link for trigger in senders for link in self.from_trigger(trigger)),
            *(
                link
                for instance in functions
                if instance.function == name and not guid
                for link in self.from_function(instance)
            ),
        ]


def read_topology(store: Store, only_pipelines: Collection[str]) -> Topology:
    triggers = {trigger["vrn"]: trigger for trigger in store.select(Kind.TRIGGER, {})}
    deployments: dict[tuple[str, str], Deployment] = {}
    links: list[Link] = []
    for pipeline in store.select(Kind.PIPELINE, {}):
        if only_pipelines and pipeline["name"] not in only_pipelines:
            continue
        running = pipeline.notes.get("running")
        revision = running and store.find(
            Kind.PIPELINE_REVISION, parent=pipeline["guid"], number=running["revision_number"]
        )
        if revision:
            own = list(_links(pipeline["name"], revision["manifest"], triggers))
            links += own
            for deployment in _deployments(store, pipeline, revision["manifest"], own):
                deployments[pipeline["name"], deployment.instance.deployment] = deployment
    used = {link.trigger for link in links}
    wanted = [trigger for vrn, trigger in triggers.items() if vrn in used or not only_pipelines]
    return Topology(deployments, links, {deployment["name"]: deployment for deployment in wanted})


def _links(pipeline: str, manifest: Json, triggers: Mapping[str, Record]) -> Iterator[Link]:
    vrns = {trigger["name"]: trigger["vrn"] for trigger in manifest["triggers"]}
    for link in manifest["links"]:
        config = link.get("config", {})
        labels = {
            label["triggerLabelName"]: label["triggerLabelValue"]
            for label in link.get("conditional_trigger_labels", [])
        }
        for source in link["source"]:
            trigger = triggers.get(vrns.get(source, ""))
            for destination in link["destination"]:
                yield Link(
                    pipeline,
                    source,
                    destination,
                    vrns.get(source),
                    trigger["topic"] if trigger else link.get("topic", DEFAULT_TOPIC),
                    labels,
                    config.get("retries", DEFAULT_RETRIES),
                    config.get("events_order") == "ordered",
                )


def _deployments(
    store: Store, pipeline: Record, manifest: Json, links: list[Link]
) -> Iterator[Deployment]:
    shared = manifest.get("config", {})
    configs = {
        deployment["name"]: deployment.get("config", {})
        for deployment in manifest["function_deployments"]
    }
    secrets = {name: _secrets(store, pipeline, [shared, own]) for name, own in configs.items()}
    # One mask for the pipeline, since a function may return a secret that the next one logs.
    mask = Mask.of(
        value for own in secrets.values() for secret in own.values() for value in secret.values()
    )
    for deployment in manifest["function_deployments"]:
        name = deployment["name"]
        config, batching = configs[name], configs[name].get("event_batching", {})
        resource = telemetry.resource(pipeline, name, pipeline.notes["running"]["functions"][name])
        instance = Instance(
            pipeline["name"],
            name,
            resource["function_name"],
            environment={
                variable["name"]: variable.get("value", "")
                for level in (shared, config)
                for variable in level.get("environment_variables", [])
                if not leads_away(variable["name"], variable.get("value", ""))
            },
            secrets=secrets[name],
            log_level=config.get("log_level", Instance.log_level),
            timeout=deployment["resources"].get("timeout") or Instance.timeout,
            batching=bool(batching),
            outgoing=tuple(
                dict.fromkeys(link.destination for link in links if link.source == name)
            ),
        )
        size, window = batching.get("batch_max_size", 1), batching.get("batch_timeout_ms", 0)
        yield Deployment(instance, resource, mask, size, window * 1000)


def _secrets(store: Store, pipeline: Record, configs: list[Json]) -> dict[str, dict[str, str]]:
    place = pipeline["kubernetes_cluster_vrn"], pipeline["namespace"]
    stored = {
        name: platform.secret(store, *place, name) or {}
        for config in configs
        for name in config.get("secrets", [])
    }
    return stored | {
        inline["name"]: inline.get("data", {})
        for config in configs
        for inline in config.get("secret_definitions", [])
    }


def _pairs(labels: Mapping[str, str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in labels.items())
