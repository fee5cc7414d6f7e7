"""A simulated tenant behind `dectl sim serve`, and the projects that are applied to it."""

import copy
import os
import shutil
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import yaml

from bench import objects
from bench.measuring import WITH_RUNTIME, Command

API = "/api/latest/serverless"
LOGIN = {"DECTL_USERNAME": "bench", "DECTL_PASSWORD": "bench"}
TOKEN = "bench"
HEADERS = {"Authorization": f"Api-Token {TOKEN}", "X-Tenant-Name": "sim"}
LATENCY_MS = 30


@dataclass(frozen=True)
class Server:
    url: str
    log: Path

    def requests(self) -> list[str]:
        return self.log.read_text().splitlines()


@contextmanager
def serve(
    state: Path, *, latency_ms: int, rollout_seconds: int = 0, fixture: Path | None = None
) -> Iterator[Server]:
    log = state.with_suffix(".log")
    options = [f"--latency-ms={latency_ms}", f"--rollout-seconds={rollout_seconds}"]
    if fixture:
        options.append(f"--fixture={fixture}")
    with (
        log.open("w") as requests,
        subprocess.Popen(
            [WITH_RUNTIME, "sim", "serve", "-v", "--port=0", f"--state={state}", *options],
            env={"PATH": os.environ["PATH"], "DECTL_TOKEN": TOKEN, **LOGIN},
            stdout=subprocess.PIPE,
            stderr=requests,
            text=True,
        ) as process,
    ):
        try:
            yield Server(process.stdout.readline().split()[-1], log)
        finally:
            process.terminate()


class Project:
    """A Git repository with one file for each object."""

    def __init__(self, folder: Path, pipelines: int) -> None:
        self.folder = folder
        self.settings: objects.Document = {"project": folder.name}
        self.names = [f"{folder.name}-{number}" for number in range(pipelines)]
        folder.mkdir(parents=True)
        self.git("init", "--quiet")
        self.release("1.0.0")

    def copy(self, folder: Path) -> "Project":
        twin = copy.copy(self)
        twin.folder = shutil.copytree(self.folder, folder)
        return twin

    def release(self, tag: str) -> None:
        for name in self.names:
            self.write(f"functions/{name}.yaml", objects.function(name, tag))
            self.write(f"triggers/{name}.yaml", objects.trigger(name))
            self.write(f"pipelines/{name}.yaml", objects.pipeline(name))

    def dectl(self, server: Server | None, *words: str, **settings: str) -> Command:
        """Point the project at a server or the embedded simulator, commit, and return the command.

        `settings` are further keys of the environment.
        """
        url = server.url if server else "sim:.dectl/local.db"
        environment = {"url": url, "tenant": "sim", **settings}
        self.write("dectl.yaml", self.settings | {"environments": {"b": environment}})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message=Benchmark")
        return Command(["dectl", *words], self.folder, LOGIN, server.requests if server else list)

    def write(self, path: str, document: objects.Document) -> None:
        file = self.folder / path
        file.parent.mkdir(exist_ok=True)
        file.write_text(yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False))

    def git(self, *words: str | Path) -> None:
        settings = ["user.name=Benchmark", "user.email=bench@example.com", "gc.auto=0"]
        flags = [word for setting in settings for word in ("-c", setting)]
        Command(["git", *flags, *words], self.folder).run()


def add_revisions(server: Server, count: int) -> None:
    """Give every function and pipeline `count` more revisions, as the Web UI would."""
    with httpx.Client(
        base_url=server.url + API,
        headers=HEADERS,
        event_hooks={"response": [httpx.Response.raise_for_status]},
        trust_env=False,
    ) as api:

        def rows(kind: str) -> list[objects.Document]:
            listed = api.get(kind, params={"limit": 1000}).json()["data"]
            return [row for row in listed if row.get("status") != "Deleting"]

        def revise(function: objects.Document, pipeline: objects.Document) -> None:
            for number in range(count):
                body = objects.function_body(function["name"], f"1.{number + 1}.0")
                api.put(f"functions/{function['guid']}", json=body | {"tags": function["tags"]})
                api.patch(f"pipelines/{pipeline['guid']}", json={})
                api.post(f"pipeline/{pipeline['guid']}/deploy")

        with ThreadPoolExecutor(2) as pool:  # so that the server never waits for this process
            list(pool.map(revise, rows("functions"), rows("pipelines")))
        newest = {row["last_revision_number"] for row in rows("functions") + rows("pipelines")}
        if newest != {1 + count}:
            raise RuntimeError(f"expected {1 + count} revisions of each object, not {newest}")
