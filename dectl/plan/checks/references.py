"""What only the cluster can tell: whether the things that files refer to exist."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from dectl.model.address import Address, Kind, vrn_name
from dectl.model.diagnostics import Diagnostic, Severity, did_you_mean, error
from dectl.model.files.desired import Declared, DocumentPath
from dectl.model.forms.pipeline import deployments, function_of, place, trigger_of
from dectl.model.forms.shapes import Spec
from dectl.plan.changes.inputs import Inputs


def reference_errors(
    selected: Collection[Address], wanted: Mapping[Address, Spec], inputs: Inputs
) -> Iterator[Diagnostic]:
    for address in sorted(wanted.keys() & selected):
        yield from _ReferenceCheck(inputs.desired.objects[address], wanted[address], inputs).run()


@dataclass(frozen=True)
class _ReferenceCheck:
    declared: Declared
    wanted: Spec
    inputs: Inputs

    def run(self) -> Iterator[Diagnostic]:
        match self.declared.address.kind:
            case Kind.FUNCTION:
                yield from self._function()
            case Kind.TRIGGER:
                yield from self._trigger()
            case Kind.REGISTRY:
                yield from self._registry()
            case Kind.PIPELINE:
                yield from self._pipeline()

    def _function(self) -> Iterator[Diagnostic]:
        registries = self.inputs.registries
        registry = self.wanted["container_registry"]
        if registry not in registries:
            yield self._unknown("registry", registry, ("container_registry",), list(registries))
        if default := self.wanted.get("default_revision_number"):
            yield from self._revision(self.declared.address, default, ("default_revision_number",))

    def _trigger(self) -> Iterator[Diagnostic]:
        topic = f"{self.wanted.get('broker_name')}/{self.wanted.get('topic')}"
        yield from self._topic(topic, ("topic",))

    def _pipeline(self) -> Iterator[Diagnostic]:
        misplaced = list(self._place(self.wanted, ()))
        yield from misplaced
        manifest = self.declared.document["manifest"]
        for index, entry in enumerate(manifest.get("triggers", ())):
            yield from self._object(trigger_of(entry), ("manifest", "triggers", index, "vrn"))
        for index, entry in enumerate(manifest.get("function_deployments", ())):
            path = ("manifest", "function_deployments", index)
            yield from self._deployment(entry, path, check_registry=not misplaced)
        for index, link in enumerate(manifest.get("links", ())):
            topic = vrn_name(link.get("topic", ""))
            yield from self._topic(topic, ("manifest", "links", index, "topic"))

    def _registry(self) -> Iterator[Diagnostic]:
        address, observed = self.declared.address, self.inputs.observed
        if address.name in observed.platform.registries and address not in observed.objects:
            message = f"this backend lists {address}, but cannot manage registries"
            yield error("unsupported", message, self.declared.location, "Exclude its file.")
        primary, others = "primary_kubernetes_cluster", "additional_kubernetes_clusters"
        yield from self._place(self.declared.document[primary], (primary,))
        for index, link in enumerate(self.declared.document.get(others, ())):
            yield from self._place(link, (others, index))

    def _place(self, holder: Spec, at: DocumentPath) -> Iterator[Diagnostic]:
        known = self.inputs.observed.platform.namespaces
        cluster, namespace = place(holder)
        if cluster not in known:
            yield self._unknown("cluster", cluster, (*at, "kubernetes_cluster_vrn"), list(known))
        elif namespace not in known[cluster]:
            yield self._unknown("namespace", namespace, (*at, "namespace"), list(known[cluster]))

    def _deployment(
        self, entry: Spec, path: DocumentPath, *, check_registry: bool
    ) -> Iterator[Diagnostic]:
        function = function_of(entry)
        if missing := list(self._object(function, (*path, "function_vrn"))):
            yield from missing
            return
        if "revision" in entry:
            yield from self._revision(function, entry["revision"], (*path, "revision"))
        if "image_tag" in entry and self._is_tag_ignored(function):
            yield error(
                "ignored-image-tag",
                f"a canary needs the image_tag of {function} from Git, but `ignore` covers it",
                self.declared.locate((*path, "image_tag")),
                "Remove this line, or the rule in dectl.yaml.",
            )
        revision = deployments(self.wanted).get(entry["name"], {}).get("revision")
        image = self.inputs.image(function, revision or self.inputs.latest_revision(function))
        if image is None:
            return
        declared_tag = self.inputs.wanted.get(function, image).get("image_tag")
        level = self.inputs.desired.lint_levels.get("pin-behind-image", "warning")
        if level != "off" and "revision" in entry and image.get("image_tag") != declared_tag:
            yield Diagnostic(
                Severity(level),
                "pin-behind-image",
                f'deployment "{entry["name"]}" is pinned to revision {revision} '
                f"({image.get('image_tag')}), but {function} declares {declared_tag}",
                self.declared.locate((*path, "revision")),
                "Remove `revision` to follow the function's file.",
            )
        registry, where = image.get("container_registry", ""), place(self.wanted)
        linked = self.inputs.registries.get(registry)
        if check_registry and linked is not None and where not in linked:
            yield error(
                "registry-not-linked",
                f'{function} comes from registry "{registry}", which is not linked to '
                f'namespace "{where.namespace}" of cluster "{where.cluster}"',
                self.declared.locate((*path, "function_vrn")),
                f"Add the namespace to additional_kubernetes_clusters of registry/{registry}."
                if Address(Kind.REGISTRY, registry) in self.inputs.wanted
                else "Ask an administrator to link it, or use another registry or namespace.",
            )

    def _is_tag_ignored(self, function: Address) -> bool:
        """Whether `ignore` covers the function's image tag.

        If so, a canary image left by a killed run would stay the function's latest revision.
        """
        rules = self.inputs.desired.ignored_fields(function)
        return any(fnmatchcase("image_tag", rule) for rule in rules)

    def _object(self, address: Address, path: DocumentPath) -> Iterator[Diagnostic]:
        known = self.inputs.desired.objects, self.inputs.observed.objects
        if not any(address in objects for objects in known):
            names = [
                other.name for objects in known for other in objects if other.kind is address.kind
            ]
            yield error(
                f"unknown-{address.kind}",
                f"{address} is neither declared in a file nor on the cluster",
                self.declared.locate(path),
                did_you_mean(address.name, names)
                or f"Declare the {address.kind}, or fix the name.",
            )

    def _revision(self, function: Address, number: int, path: DocumentPath) -> Iterator[Diagnostic]:
        if self.inputs.image(function, number) is None:
            yield error(
                "unknown-revision",
                f"{function} has no revision {number}",
                self.declared.locate(path),
                f"Its latest revision, once applied, is {self.inputs.latest_revision(function)}.",
            )

    def _topic(self, topic: str, path: DocumentPath) -> Iterator[Diagnostic]:
        if topic == self.inputs.observed.platform.dead_letter_topic:
            yield error(
                "dead-letter-topic",
                f'"{topic}" is the dead-letter topic, which cannot carry events',
                self.declared.locate(path),
                "Name another topic, or leave it out for the default.",
            )

    def _unknown(self, what: str, name: str, path: DocumentPath, known: list[str]) -> Diagnostic:
        choices = ", ".join(sorted(known)[:10]) or "none"
        return error(
            f"unknown-{what}",
            f'there is no {what} "{name}"',
            self.declared.locate(path),
            did_you_mean(name, known) or f"There are: {choices}.",
        )
