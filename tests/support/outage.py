"""Uploads that failed on a simulated cluster whose broker is a mock Kafka cluster."""

import re
from contextlib import closing, contextmanager

from confluent_kafka import Consumer, TopicPartition

from dectl.commands.dead_letters.backlog import group_name
from dectl.simulator.events import dead_letters
from dectl.simulator.events.code import Attempt, Output
from dectl.simulator.events.plane import EventPlane
from support.kafka import DEAD_LETTERS, EVENTS
from support.world import World

PARTITIONS = 4


def declare(world, pipelines, *, retries=0, settings=None):
    """Write a project. Each pipeline is a list of links, and `up` is the trigger."""
    environment = settings or {"url": "sim:../cluster.db"}
    world.write("dectl.yaml", {"project": "scans", "environments": {"prod": environment}})
    trigger = {"type": "Element", "source_bucket": "scans", "events": ["ObjectCreated:*"]}
    world.write("triggers/up.yaml", {"name": "up", **trigger})
    for pipeline, links in pipelines.items():
        names = dict.fromkeys(destination for _, destination in links)
        for name in names:
            image = {"container_registry": "sim", "artifact_source": name, "image_tag": "1"}
            world.write(f"functions/{name}.yaml", {"name": name, **image})
        manifest = {
            "triggers": [{"name": "up", "vrn": "vast:dataengine:triggers:up"}],
            "function_deployments": [
                {"name": name, "function_vrn": f"vast:dataengine:functions:{name}"}
                for name in names
            ],
            "links": [
                {"source": [source], "destination": [end], "config": {"retries": retries}}
                for source, end in links
            ],
        }
        cluster = "vast:dataengine:kubernetes-clusters:sim"
        place = {"kubernetes_cluster_vrn": cluster, "namespace": "dev"}
        world.write(f"pipelines/{pipeline}.yaml", {"name": pipeline, **place, "manifest": manifest})
    world.environ["DECTL_ENV"] = "prod"


class Handlers:
    """Function code without processes. `fails(deployment, key)` decides each call."""

    def __init__(self):
        self.fails = lambda deployment, key: False
        self.handled = []

    def start(self, instance):
        return None

    def call(self, instance, events, trace_id):
        keys = [each.attributes.get("elementpath") or each.data["key"] for each in events]
        keys = [key.removeprefix("scans/") for key in keys]
        if any(self.fails(instance.deployment, key) for key in keys):
            return Attempt(error="no language")
        self.handled += [(instance.deployment, key) for key in keys]
        return Attempt(outputs=tuple(Output({"key": key}) for key in keys))

    def keys(self, deployment="ocr"):
        return [key for name, key in self.handled if name == deployment]


class Outage:
    """While dectl sleeps, records that it sent reach the simulator, and new letters reach Kafka."""

    def __init__(self, world, kafka, *, kcat=False):
        self.world, self.kafka, self.code = world, kafka, Handlers()
        self.meanwhile = lambda: None
        """Called whenever dectl has slept."""
        self.delay = 0
        """How many of dectl's sleeps pass before the cluster takes up what was sent."""
        self._write = kafka.kcat_write if kcat else self._write_now
        self._sent, self._taken, self._letters = [], 0, 0
        self._sleep = world.clock.sleep
        self._watcher = _consumer(kafka, "watcher")
        self._watcher.assign([TopicPartition(EVENTS, number, 0) for number in range(PARTITIONS)])
        world.backends["https"] = world.backends["sim"]

    def close(self):
        self._watcher.close()

    def deploy(self, pipelines=None, *, retries=0, batching=False):
        settings = {"url": "https://127.0.0.1", "kafka": {"bootstrap": self.kafka.address}}
        pipelines = pipelines or {"invoices": [("up", "ocr")]}
        declare(self.world, pipelines, retries=retries, settings=settings)
        if batching:
            with self.world.document("pipelines/invoices.yaml") as pipeline:
                batches = {"event_batching": {"batch_max_size": 2, "batch_timeout_ms": 100}}
                pipeline["manifest"]["function_deployments"][0]["config"] = batches
        self.world.apply("--allow shared-events --allow twin")
        self.plane = EventPlane(self.world.simulator, self.code)
        self.pass_time(30)

    def fail(self, count, *deployments):
        """Upload objects on which these deployments fail, and then let one upload pass."""
        keys = [f"{number}.pdf" for number in range(count)]
        self.code.fails = lambda deployment, _: deployment in (deployments or ["ocr"])
        self.upload(*keys)
        self.pass_time(30)
        self.code.fails = lambda *_: False
        self.pass_time(1)
        self.upload("good.pdf")
        self.pass_time(60)
        self.code.handled.clear()
        return keys

    def upload(self, *keys):
        for key in keys:
            self.plane.put("scans", key)
            self.pass_time(0.01)

    def redrive(self, options="", *, code=0, pipeline="invoices"):
        return self.dectl(f"redrive {pipeline} --yes {options}", code=code)

    def dectl(self, command, *, code=0, **keywords):
        with self._bridged():
            run = self.world.dectl(command, **keywords)
        assert code is None or run.code == code, f"exit {run.code}\n{run.output}"
        return run

    def sent(self):
        """All that dectl has sent. Events that were sent together are sorted by their ids."""
        new = [self._watcher.poll(20) for _ in range(self.count_sent() - len(self._sent))]
        self._sent += sorted(new, key=lambda message: dict(message.headers())["ce_id"])
        return list(self._sent)

    def marks(self, pipeline="invoices"):
        partitions = [TopicPartition(DEAD_LETTERS, number) for number in range(PARTITIONS)]
        with closing(_consumer(self.kafka, group_name(pipeline))) as consumer:
            committed = consumer.committed(partitions, 10)
        return {each.partition: each.offset for each in committed if each.offset >= 0}

    def waiting(self, pipeline="invoices"):
        """How many of the pipeline's events a redrive would deal with."""
        run = self.world.dectl(f"redrive {pipeline} --discard -o json", stdin="no", tty=True)
        return int(run.stderr.partition("discard ")[2].partition(" ")[0] or 0)

    def pass_time(self, seconds, wake=None):
        self.delay -= 1
        for message in self.sent()[self._taken :] if self.delay < 0 else []:
            self._taken += 1
            self.plane.produce(EVENTS, message.headers(), message.value())
        self.plane.advance(seconds)
        self._sleep(seconds, wake)
        with self.world.simulator.database.transaction() as store:
            letters = list(
                dead_letters.records(store, dead_letters.offsets(store)[self._letters :])
            )
        self._letters += len(letters)
        for letter in letters:
            headers = [(name, text.encode()) for name, text in letter.headers.items()]
            self._write((headers, letter.value.encode()), partition=letter.offset % PARTITIONS)

    def _write_now(self, record, partition):
        self.kafka.write(record, partition=partition, time=self.world.clock.wall())

    def count_sent(self):
        partitions = (TopicPartition(EVENTS, number) for number in range(PARTITIONS))
        return sum(self._watcher.get_watermark_offsets(each, 10)[1] for each in partitions)

    @contextmanager
    def _bridged(self):
        def sleep(seconds, wake=None):
            self.pass_time(seconds, wake)
            self.meanwhile()

        outer, self.world.clock.sleep = self.world.clock.sleep, sleep
        try:
            yield
        finally:
            self.world.clock.sleep = outer


@contextmanager
def outage_on(kafka, **options):
    with World(None) as world, closing(Outage(world, kafka, **options)) as outage:
        yield outage


def advised(run, label):
    """The command that a run suggests after these words, without the program's name."""
    return re.search(rf"{label}[^`]*`dectl (.*?)`", run.output)[1]


def _consumer(kafka, group):
    quick = {"fetch.wait.max.ms": 5, "enable.auto.commit": False, "log_level": 0}
    return Consumer({"bootstrap.servers": kafka.address, "group.id": group, **quick})
