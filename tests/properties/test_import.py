"""Importing any live object leaves nothing to change. DECTL_TEST_DEPTH=20 tries more seeds."""

import random

import pytest
from support.depth import DEPTH

from dectl.simulator.cluster import bodies

SEEDS = range(3 * DEPTH)
VRN = "vast:dataengine:"
FOLDERS = ("pipelines", "functions", "triggers")
TEXTS = [
    "a",
    "no",
    "1.10",
    "007",
    "1e3",
    "null",
    "~",
    " é ",
    "a: b #c",
    "{{ x }}",
    "l1\nl2\n",
    "$X",
]
SIZES = ["1Gi", "1024Mi", "2G", "1.5Gi"]
CHOICES = {
    "artifact_source": ["acme/a", "b"],
    "image_tag": ["1.10", "latest", "007", f"v1@sha256:{'0' * 64}"],
    "container_registry_vrn": [f"{VRN}container-registries:sim"],
    "cron_schedule": ["15 3 * * 1-5", "0  15 3 ? * * *", "90m", "2h@1800000000"],
    "source_bucket_name": ["photos", "123"],
    "min_cpu": ["0.1", "50m"],
    "max_cpu": ["2", "0.5", "1500m"],
    "min_memory": ["64Mi", "128Mi"],
    "max_memory": SIZES,
    "storage": SIZES,
    "min_concurrency": [0, 1],
    "autoscaling_concurrency_overload_factor": ["0.05", "0.50", "1"],
    "triggerLabelName": ["kind", "no"],
    "triggerLabelValue": ["pdf", "007", "true"],
    "name": ["A", "b.c", "no", "1"],
    "secrets": [[], ["shared"]],
    "secret_definitions": [[], [{"name": "inline"}]],  # their values would become variables
    "custom_extensions": [{}, {"a": 1, "b": "x"}, {"on": True, "c": 1.5}],
    "suffixes": [[], [".jpg"], ["1.10"]],
    "default_revision_number": [1],
    "revision": [1],
    "topic": [f"{VRN}topics:sim/main"],
}
READ_BACK_SWITCHES = [
    "partial-resources-kept",
    "quantities-normalised",
    "lists-reordered",
    "nulls-and-extra-fields",
    "function-put-keeps-omitted",
    "trigger-config-as-string",
    "trigger-source-at-top-level",
]
LEFT_OUT = {"broker", "topic_name", "skip_image_validation"}


class Bodies(random.Random):
    """Request bodies, drawn from what the API accepts and not from what dectl's files can say."""

    def of(self, schema, key=""):
        if key in CHOICES:
            return self.choice(CHOICES[key])
        if "enum" in schema:
            return self.choice([each for each in schema["enum"] if each])
        if "properties" in schema:
            return self._record(schema)
        if "items" in schema:
            count = self.randint(schema.get("minItems", 0), 2)
            items = [self.of(schema["items"]) for _ in range(count)]
            return list({_identity(item): item for item in items}.values())
        if "minimum" in schema:
            return self.choice([max(schema["minimum"], n) for n in (0, 1, 10, 20, 70)])
        if "object" in schema["type"]:
            return {self.choice(["k", "1", "no"]): self.choice(["", *TEXTS])}
        return self.random() < 0.5 if "boolean" in schema["type"] else self.choice(TEXTS)

    def _record(self, schema):
        record = {
            key: self.of(part, key)
            for key, part in schema["properties"].items()
            if key in schema["required"] or (key not in LEFT_OUT and self.random() < 0.5)
        }
        if metric := record.get("metric"):
            return {"metric": metric, metric: self.of(schema["properties"][metric])}
        if record.get("max_concurrency") == 0:
            record["min_concurrency"] = 0
        return record

    def trigger(self, schema):
        body = self.of(schema)
        if "tag_filters" in body["config"]:
            body["config"]["events"] = ["ObjectTagging:Put"]
        if any("Tagging" in event for event in body["config"].get("events", ())):
            body["source_types"] = ["S3"]
        if self.random() < 0.5:
            broker = {"type": "Internal", "name": "sim"}
            body |= {"broker": broker, "topic_name": self.choice(["main", "other"])}
        return body

    def pipeline(self):
        sections = bodies.MANIFEST["properties"]
        names = self.sample(["f", "g", "no", "1"], self.randint(2, 3))
        deployments = [
            self.of(sections["function_deployments"]["items"])
            | {"name": name, "function_vrn": f"{VRN}functions:{self.choice('fg')}"}
            for name in names
        ]
        ends = [(["e", "s"], names[:1]), *[(names[:1], names[1:])] * self.randint(1, 2)]
        links = [
            self.of(sections["links"]["items"]) | {"source": source, "destination": destination}
            for source, destination in ends
        ]
        links[0] |= {"conditional_trigger_labels": None, "topic": None}
        manifest = {
            "config": self.of(sections["config"]),
            "triggers": [{"name": name, "vrn": f"{VRN}triggers:{name}"} for name in "es"],
            "function_deployments": deployments,
            "links": links,
        }
        place = {"kubernetes_cluster_vrn": f"{VRN}kubernetes-clusters:sim", "namespace": "dev"}
        return place | {"description": self.choice(TEXTS), "manifest": manifest}

    def tenant(self):
        return {
            "function/f": self.of(bodies.FUNCTION),
            "function/g": self.of(bodies.FUNCTION),
            "trigger/e": self.trigger(bodies.ELEMENT_TRIGGER),
            "trigger/s": self.trigger(bodies.SCHEDULE_TRIGGER),
            "pipeline/p": self.pipeline(),
        }


def _identity(item):
    return item.get("name") or item.get("triggerLabelName") if isinstance(item, dict) else item


def import_all(world):
    run = world.dectl("import --all")
    assert (run.code, "skipped" in run.stdout) == (0, False), run.output
    world.commit()


def is_bookkeeping(field, followed):
    """Stamps, fingerprints, and the pins that dectl adds or that followed a function before."""
    is_pin = field["path"].endswith(".revision")
    is_ours = is_pin and field["before"] in (None, followed.get(field["path"].split(".")[2]))
    return field["path"].startswith(("stamp.", "inputs.")) or is_ours


def assert_only_stamps_change(world, options="", followed=()):
    changes = world.plan(options).json["changes"]
    assert [(each["address"], each["blocked_by"]) for each in changes if each["blocked_by"]] == []
    assert [
        field
        for each in changes
        for field in each["fields"]
        if not is_bookkeeping(field, dict(followed))
    ] == []
    world.apply(options)
    world.assert_converged()


def lose_files(world):
    for folder in FOLDERS:
        world.remove(folder)
    world.commit()


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_is_imported_agrees_with_the_cluster(world, seed):
    draw = Bodies(seed)
    world.holds(secrets=["shared"])
    world.configure(*draw.sample(READ_BACK_SWITCHES, seed % 3))
    lose_files(world)
    for address, body in draw.tenant().items():
        world.ui.create(address, body)
    import_all(world)
    assert_only_stamps_change(world, "--adopt")

    followed = {
        each["name"]: each["revision"]
        for each in world.ui.saved("pipeline/p")["function_deployments"]
    }
    for address, body in draw.tenant().items():
        if draw.random() < 0.7:
            stamps = [tag for tag in world.ui.read(address)["tags"] if tag.startswith("dectl.")]
            tags = [*body.get("tags", ()), *draw.choice([stamps, stamps, []])]
            world.ui.edit(address, body | {"name": address.partition("/")[2], "tags": tags})
    if draw.random() < 0.3:
        lose_files(world)
        followed = {}
    import_all(world)
    assert_only_stamps_change(world, "--adopt", followed)

    lose_files(world)
    import_all(world)
    world.assert_converged()
