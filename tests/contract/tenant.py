"""One test's share of a tenant: a function, a trigger, a pipeline and a lease of its own."""

from contextlib import ExitStack

from dectl.model.address import Address, Kind, vrn
from dectl.model.canonical import canonical
from dectl.model.forms.pipeline import Place
from dectl.model.stamp import Owner, Stamp

PATIENCE_SECONDS = 600


class Tenant:
    def __init__(self, backend, clock, settings, name):
        self.backend, self.clock, self.settings, self.name = backend, clock, settings, name
        self.place = Place(settings["CONTRACT_CLUSTER"], settings["CONTRACT_NAMESPACE"])
        self.owner = Owner(name, "contract")
        self.stamp = Stamp(self.owner, "1.0123456789abcdef", protected=True)

    def address(self, kind):
        return Address(kind, self.name)

    def spec(self, kind, **changes):
        documents = {
            Kind.FUNCTION: {
                "container_registry": self.settings["CONTRACT_REGISTRY"],
                "artifact_source": self.settings["CONTRACT_IMAGE"],
                "image_tag": self.settings["CONTRACT_TAG"],
            },
            Kind.TRIGGER: {"type": "Schedule", "cron_schedule": "0 3 1 1 *"},
            Kind.PIPELINE: {
                "kubernetes_cluster_vrn": vrn("kubernetes-clusters", self.place.cluster),
                "namespace": self.place.namespace,
                "manifest": {
                    "triggers": [{"name": "tick", "vrn": vrn("triggers", self.name)}],
                    "function_deployments": [
                        {"name": "work", "function_vrn": vrn("functions", self.name), "revision": 1}
                    ],
                    "links": [{"source": ["tick"], "destination": ["work"]}],
                },
            },
        }
        return canonical(kind, {"name": self.name} | documents[kind] | changes)

    def find(self, kind):
        return self.backend.find(self.address(kind))

    def save(self, kind, live=None, **changes):
        """Save and read back; a new pipeline gets its function and trigger first."""
        if kind is Kind.PIPELINE and not self.find(Kind.FUNCTION):
            self.save(Kind.FUNCTION)
            self.save(Kind.TRIGGER)
        self.backend.save(self.address(kind), self.spec(kind, **changes), self.stamp, live)
        return self.find(kind)

    def wait_until(self, condition):
        deadline = self.clock.now() + PATIENCE_SECONDS
        while not condition():
            assert self.clock.now() < deadline, f"gave up waiting on {self.name}"
            self.clock.sleep(1)

    def remove(self, kind):
        if live := self.find(kind):
            self.backend.delete(live)
            self.wait_until(lambda: self.find(kind) is None)

    def release(self):
        if lease := self.backend.read_lease(self.owner):
            self.backend.delete_lease(lease)
            self.wait_until(lambda: self.backend.read_lease(self.owner) is None)

    def close(self):
        """Remove all of it, last named first, even if one removal fails."""
        with ExitStack() as removals:
            removals.callback(self.release)
            for kind in (Kind.TRIGGER, Kind.FUNCTION, Kind.PIPELINE):
                removals.callback(self.remove, kind)
