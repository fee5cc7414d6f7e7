"""Which pipelines a dead letter could belong to, and where its event would go if sent again."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from dectl.model.address import Kind, vrn_name
from dectl.model.cluster.observed import Live, Observed, State
from dectl.model.dead_letter import DeadLetterRecord, Route
from dectl.model.forms.pipeline import deployments, function_of, place, trigger_of
from dectl.model.forms.shapes import Spec

_LABEL_PREFIX = "vastcond"
_INTERNAL_BROKER_PREFIX = "vast-broker-"

Labels = frozenset[tuple[str, str]]


class Link(NamedTuple):
    """One source and one destination in a pipeline."""

    pipeline: str
    namespace: str
    deployment: str
    """The destination."""
    source: str
    """The name of a trigger or a function."""
    is_from_function: bool
    guid: str
    """The trigger's guid. It, the broker and the topic are empty if the cluster hides them."""
    broker: str
    topic: str
    labels: Labels
    is_running: bool
    """False if it is only in a revision that was saved and not deployed."""

    def carries(self, route: Route, labels: Labels) -> bool:
        """Whether an event of this link's source passes its filters."""
        is_same_source = not (self.guid and route.guid) or self.guid == route.guid
        return is_same_source and self._is_on(route.subject) and self.labels <= labels

    def _is_on(self, subject: str) -> bool:
        if not (self.broker and self.topic):
            return not self.topic or subject.endswith(f".{self.topic}")
        name = f"{self.broker}.{self.topic}"
        return subject in (name, _INTERNAL_BROKER_PREFIX + name)


class Attribution(NamedTuple):
    pipelines: tuple[str, ...]
    """Every pipeline that the letter could belong to, of any owner, by name."""
    reaches: tuple[Link, ...]
    """Every running link that the event would reach if it were sent again."""
    obstacle: str | None
    """Why the event would no longer get to the deployment where it failed."""


class Routes:
    """The links of every pipeline. `observed` must hold all pipelines and triggers."""

    def __init__(self, observed: Observed) -> None:
        self._triggers: dict[str, str] = {}
        self._namespaces: dict[str, str] = {}
        self._by_source: dict[tuple[str, bool], list[Link]] = defaultdict(list)
        self._by_deployment: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._deployments_of = Counter[str]()
        for address, live in observed.objects.items():
            if address.kind is Kind.TRIGGER:
                self._triggers[address.name] = live.guid
            elif address.kind is Kind.PIPELINE:
                self._add(live, observed)
        self._trigger_names = {guid: name for name, guid in self._triggers.items() if guid}
        links = [link for links in self._by_source.values() for link in links]
        self._label_names = {name for link in links for name, _ in link.labels}
        self._cached_attribution = lru_cache(maxsize=2048)(self._attribute)

    def attribute(self, record: DeadLetterRecord) -> Attribution:
        if not self._label_names:
            return self._cached_attribution(record.route)
        labels = ((name, record.attribute(_LABEL_PREFIX + name)) for name in self._label_names)
        return self._cached_attribution(record.route, frozenset(labels))

    def may_have_siblings(self, route: Route) -> bool:
        """Whether the event is a result of a function that several deployments run.

        Their results have one source and the id of their cause, but may differ in their data.
        """
        return route.is_from_function and self._deployments_of[route.source] > 1

    def _source_of(self, route: Route) -> str:
        """The sender's name. A flat event's source is only `Element`, so look up its guid."""
        is_flat = route.source == "Element"
        return self._trigger_names.get(route.guid, route.source) if is_flat else route.source

    def is_near(self, route: Route, pipelines: Collection[str]) -> bool:
        """Whether a letter has its namespace or its source in common with one of the pipelines."""
        return any(self._namespaces[name] == route.namespace for name in pipelines) or any(
            link.pipeline in pipelines for link in self._from_source(route)
        )

    def _add(self, pipeline: Live, observed: Observed) -> None:
        name, namespace = pipeline.address.name, place(pipeline.spec).namespace
        self._namespaces[name] = namespace
        running = deployments(pipeline.deployed or pipeline.spec).values()
        self._deployments_of.update(function_of(deployment).name for deployment in running)
        for version in pipeline.versions:
            for deployment in deployments(version):
                self._by_deployment[namespace, deployment].add(name)
        for link in dict.fromkeys(_links(pipeline, observed)):
            self._by_source[link.source, link.is_from_function].append(link)

    def _from_source(self, route: Route) -> list[Link]:
        return self._by_source.get((self._source_of(route), route.is_from_function), [])

    def _attribute(self, route: Route, labels: Labels = frozenset()) -> Attribution:
        from_source = self._from_source(route)
        carrying = [link for link in from_source if link.carries(route, labels)]
        reaches = tuple(link for link in carrying if link.is_running)
        if not route.deployment:
            return Attribution(_names(carrying or from_source), reaches, "no deployment is named")
        if owners := _names(_ending_at(route, reaches)):
            return Attribution(owners, reaches, None)
        # The pipeline has changed since. Any that still has one end of the link may be the one.
        owners = _names(_ending_at(route, from_source))
        if not owners:
            with_source = {
                link.pipeline for link in from_source if link.namespace == route.namespace
            }
            with_deployment = self._by_deployment.get((route.namespace, route.deployment), set())
            owners = tuple(sorted(with_source | with_deployment))
        return Attribution(owners, reaches, self._obstacle(route))

    def _obstacle(self, route: Route) -> str:
        is_linked = any(_ending_at(route, self._from_source(route)))
        if not route.is_from_function:
            guid = self._triggers.get(route.source)
            if guid is None and not is_linked:
                return "the trigger no longer exists"
            if guid and route.guid and guid != route.guid:
                return "the trigger was deleted and made anew"
        if (route.namespace, route.deployment) not in self._by_deployment:
            return "the deployment was renamed or removed"
        return "no running link takes the event to the deployment"


def _ending_at(route: Route, links: Iterable[Link]) -> Iterator[Link]:
    end = route.namespace, route.deployment
    return (link for link in links if (link.namespace, link.deployment) == end)


def _names(links: Iterable[Link]) -> tuple[str, ...]:
    return tuple(sorted({link.pipeline for link in links}))


def _links(pipeline: Live, observed: Observed) -> Iterator[Link]:
    name, namespace = pipeline.address.name, place(pipeline.spec).namespace
    # A rollout that is under way, or has failed, may have started a part of the saved revision.
    is_settled = pipeline.status.state in (State.DRAFT, State.READY)
    for version in pipeline.versions:
        is_running = version == pipeline.deployed or not is_settled
        for link in version["manifest"]["links"].values():
            labels = frozenset(link.get("conditional_trigger_labels", {}).items())
            for start, end in product(link.get("source", ()), link.get("destination", ())):
                source = _source(start, link, version, observed)
                yield Link(name, namespace, end, *source, labels, is_running)


def _source(
    name: str, link: Spec, pipeline: Spec, observed: Observed
) -> tuple[str, bool, str, str, str]:
    """The fields of a `Link` from `source` to `topic`."""
    if entry := pipeline["manifest"]["triggers"].get(name):
        address = trigger_of(entry)
        trigger = observed.objects.get(address)
        guid, spec = (trigger.guid, trigger.spec) if trigger else ("", {})
        return address.name, False, guid, spec.get("broker_name", ""), spec.get("topic", "")
    broker, _, topic = vrn_name(link.get("topic", "")).rpartition("/")
    return function_of(deployments(pipeline).get(name, {})).name, True, "", broker, topic
