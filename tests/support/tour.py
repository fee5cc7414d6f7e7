"""Runs every command with `-o json`, on scenes that fill the optional keys."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

from dectl.watch.events import Observer
from support.builder import StandIn, staging_variables
from support.followed import Followed
from support.hook import hook
from support.kafka import MockKafka
from support.outage import outage_on
from support.world import World


class Tour:
    """`outputs` maps each command line, without `dectl` and `-o json`, to the objects it printed.

    The body of /status.json and the posts of the webhook are there under those names.
    """

    def __init__(self):
        self.outputs = {}
        for scene in (self._offline, self._local_code, self._release, self._watch, self._build):
            with World() as self.world:
                scene()
        with MockKafka() as kafka, outage_on(kafka) as outage:
            self._failed_events(outage)
        with World(None) as self.world:
            self._run("init")

    def _run(self, *commands, code=0, runner=None):
        for command in commands:
            run = (runner or self.world.dectl)(f"{command} -o json")
            assert run.code == code, run.output
            is_one_document = run.stdout.startswith("{\n")
            texts = [run.stdout] if is_one_document else run.stdout.splitlines()
            texts = [text.replace(str(self.world.root), "/home/you/thumbnails") for text in texts]
            self.outputs.setdefault(command, []).extend(map(json.loads, texts))

    def _offline(self):
        world = self.world
        with world.document("dectl.yaml") as project:
            project["vars"]["tag"] = "1.0.0"
            staging = {"extends": "local", "name_prefix": "staging-", "vars": {"tag": "1.1.0"}}
            project["environments"]["staging"] = staging
        world.edit("functions/thumbnailer.yaml", "1.0.0", '"{{ tag }}"')
        world.commit()
        self._run("validate", "validate --all", "render function/indexer", "graph", "plan --all")
        self._run("diff --against staging")
        world.apply("-e staging")
        self._run("status --all-envs --check", "set --from staging --require-ready")
        self._run("diff --base main")
        world.edit("functions/indexer.yaml", "image_tag", "image_tga")
        self._run("validate", code=1)

    def _local_code(self):
        world = self.world
        world.write("event.yaml", {"id": "1", "type": "test", "source": "test", "data": {}})
        code = "def init(ctx): ...\ndef handler(ctx, event): raise OSError('the index is full')\n"
        world.write("functions/indexer/main.py", code)
        case = {"name": "a night", "tick": "nightly-reindex", "expect": {"dead_letters": 0}}
        world.write("tests/thumbnails.test.yaml", {"pipeline": "thumbnails", "cases": [case]})
        self._run("test", code=3)
        self._dev()
        world.backends = {}
        world.apply()
        self._run("sim tick nightly-reindex", "sim advance 1m", "sim dead-letters", "sim metrics")
        self._run("sim put photos/a.txt", "sim tag photos/a.txt a=b", "sim delete photos/a.txt")
        self._run("sim send event.yaml --trigger new-photo", "sim reset")

    def _dev(self):
        command = "dev --tick nightly-reindex"
        words = [sys.executable, "-m", "dectl", *command.split(), "-o", "json"]
        environ = {"PATH": os.environ["PATH"], "DECTL_NO_INSTALL": "1"}
        lines = self.outputs[command] = []
        with subprocess.Popen(
            words, cwd=self.world.root, env=environ, stdout=subprocess.PIPE
        ) as dev:
            for line in dev.stdout:
                lines.append(json.loads(line))
                if lines[-1].get("event") == "dead_letter":
                    dev.terminate()

    def _release(self):
        world = self.world
        world.holds(traffic={"thumb*": 2}, images={"media/thumbnailer:1.1.0": "fails"})
        second = world.read("pipelines/thumbnails.yaml").replace("e: thumbnails", "e: thumbs-eu")
        world.write("pipelines/thumbs-eu.yaml", second)
        world.commit("Add the pipelines")
        world.apply()
        world.clock.sleep(300)
        world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
        world.commit("Release thumbnailer 1.1.0")
        self._run("plan")
        self._run("apply --yes", code=3)
        self._run("status --check", code=2)
        self._run("logs thumbnails", "traces thumbnails --status error", "metrics thumbnails")
        trace = self.outputs["traces thumbnails --status error"][0]["traces"][0]["id"]
        self._run(f"traces thumbnails {trace}")
        self._run("rollback pipeline/thumbnails --yes")
        self._run("history", "history function/thumbnailer --cluster", "doctor", "unlock")
        timeout = "manifest.function_deployments.thumbnailer.resources.timeout"
        world.ui.edit("pipeline/thumbs-eu", {timeout: 90})
        self._run("drift", code=2)
        self._run("import pipeline/thumbs-eu", "forget pipeline/thumbs-eu --yes")
        self._run("destroy --target pipeline/thumbnails --yes")

    def _watch(self):
        world, states = self.world, []
        followed = Followed(world)
        with hook() as receiver:
            world.environ["DECTL_WEBHOOK_URL"] = receiver.url
            self._run(
                "watch --once --apply", runner=lambda line: world.dectl(f"{line} -C ../clone")
            )
            self.outputs["webhook"] = list(receiver.posts.queue)
        world.holds(images={"media/thumbnailer:1.1.0": "crashes"})
        world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
        followed.push("Release thumbnailer 1.1.0")
        followed.start(Observer(on_state=states.append), apply=True).run_round()
        self.outputs["/status.json"] = [state.json(world.clock.wall()) for state in states]

    def _build(self):
        world = self.world
        with ExitStack() as stack:
            builder = StandIn(world.scratch / "builder", stack)
            with world.document("dectl.yaml") as project:
                command = [str(builder.folder / "builder")]
                project["build"] = {"registry": builder.host, "command": command}
            world.edit("functions/indexer.yaml", "1.0.0", '"{{ source_tag }}"')
            world.environ |= staging_variables(world)
            self._run("plan --target function/indexer", "build")

    def _failed_events(self, outage):
        outage.deploy({"invoices": [("up", "ocr")], "archive": [("up", "store")]})
        outage.fail(2)

        def run(line):
            return outage.dectl(line, code=None)

        self._run("dead-letters", "dead-letters --events", runner=run)
        self._run("dead-letters --save tests/failed.test.yaml", runner=run)
        self._run("redrive invoices --yes", code=3, runner=run)
        self._run("redrive invoices --yes --allow repeats", runner=run)
