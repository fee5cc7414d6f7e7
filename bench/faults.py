"""A Git remote and a cluster for a watcher to follow, and what can go wrong with them."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import httpx

from bench import objects
from bench.measuring import Command
from bench.tenant import API, HEADERS, LOGIN, TOKEN, Project, Server
from dectl.simulator import Credentials, Settings, Simulator, serve

Status = dict[str, Any]
Shows = Iterator[Callable[[Status], bool]]
"""A fault lasts for a block, and yields how /status.json must tell of it."""

_TWO_DAYS = 48 * 3600


class Scene:
    """The simulator runs in this process, so that its clock can jump."""

    def __init__(self, folder: Path, pipelines: int, cleanup: ExitStack) -> None:
        self.project = Project(folder / "watched", pipelines)
        self.remote = folder / "remote.git"
        self.disk = folder / "host"
        """Holds the watcher's checkout, home and temporary files."""
        self.skew = 0
        self._releases, self._requests = count(1), []
        self._simulator = Simulator(
            folder / "cluster.db",
            credentials=Credentials(*LOGIN.values(), TOKEN),
            settings=Settings(rollout_seconds=1),
            now=lambda: time.time() + self.skew,
            on_request=self._requests.append,
        )
        cleanup.enter_context(closing(self._simulator))
        self.socket = cleanup.enter_context(ExitStack())
        # Only a port that was asked for by number can be taken again at once.
        with serve(self._simulator, port=0) as self.url:
            pass
        self.listen()

        server = Server(self.url, folder / "unused.log")
        self.project.dectl(server, "apply", "--yes", "--parallelism=50").run()
        self.project.git("init", "--quiet", "--bare", "--initial-branch=main", self.remote)
        self.push()
        self.project.git("clone", "--quiet", self.remote.as_uri(), self.disk / "checkout")

    def listen(self) -> None:
        self.socket.enter_context(serve(self._simulator, port=httpx.URL(self.url).port))

    def dectl(self, *words: str) -> Command:
        environ = LOGIN | {"HOME": str(self.disk), "TMPDIR": str(self.disk)}
        return Command(["dectl", *words], self.disk / "checkout", environ, self._requests.copy)

    def push(self, *flags: str) -> None:
        self.project.git("add", "--all")
        self.project.git("commit", "--quiet", "--allow-empty", "--message=Change", *flags)
        self.project.git("push", "--quiet", "--force", self.remote, "HEAD:refs/heads/main")
        self.tip = (self.remote / "refs/heads/main").read_text().strip()

    def release(self, name: str, *flags: str) -> None:
        tag = f"2.{next(self._releases)}.0"
        self.project.write(f"functions/{name}.yaml", objects.function(name, tag))
        self.push(*flags)

    def describe(self, trigger: str, description: str | None) -> None:
        """As the Web UI would."""
        with httpx.Client(base_url=self.url + API, headers=HEADERS, trust_env=False) as api:
            [row] = api.get("triggers/all", params={"name": trigger}).json()["data"]
            body = objects.trigger_body(trigger) | {"tags": row["tags"], "description": description}
            api.put(f"triggers/element/{row['guid']}", json=body).raise_for_status()

    def is_live(self, status: Status) -> bool:
        return status["in_sync"] and status["commit"] == self.tip


@contextmanager
def scene(folder: Path, pipelines: int) -> Iterator[Scene]:
    with ExitStack() as cleanup:
        yield Scene(folder, pipelines, cleanup)


def _failed_at(stage: str) -> Callable[[Status], bool]:
    return lambda status: [each["stage"] for each in status["errors"]][:1] == [stage]


@contextmanager
def good_commit(stage: Scene, chance: random.Random) -> Shows:
    stage.release(chance.choice(stage.project.names))
    yield lambda status: (status["last_apply"] or {}).get("commit") == stage.tip


@contextmanager
def force_push(stage: Scene, chance: random.Random) -> Shows:
    stage.release(chance.choice(stage.project.names), "--amend")
    yield lambda status: status["commit"] == stage.tip


@contextmanager
def broken_commit(stage: Scene, chance: random.Random) -> Shows:
    file = stage.project.folder / f"pipelines/{chance.choice(stage.project.names)}.yaml"
    whole = file.read_text()
    file.write_text(whole + chance.choice(["manifest: [", "colour: red", "owner: '{{ nobody }}'"]))
    stage.push()
    yield _failed_at("commit")
    file.write_text(whole)
    stage.push()


@contextmanager
def failed_fetch(stage: Scene, _: random.Random) -> Shows:
    away = stage.remote.rename(stage.remote.with_name("away"))
    yield _failed_at("fetch")
    away.rename(stage.remote)


@contextmanager
def expired_login(stage: Scene, _: random.Random) -> Shows:
    stage.skew += _TWO_DAYS
    yield stage.is_live


@contextmanager
def cluster_down(stage: Scene, _: random.Random) -> Shows:
    stage.socket.close()
    yield _failed_at("cluster")
    stage.listen()


@contextmanager
def ui_edit(stage: Scene, chance: random.Random) -> Shows:
    stage.describe(name := chance.choice(stage.project.names), "Edited by hand")
    yield lambda status: [each["address"] for each in status["findings"]] == [f"trigger/{name}"]
    stage.describe(name, None)


FAULTS = (
    good_commit,
    force_push,
    broken_commit,
    failed_fetch,
    expired_login,
    cluster_down,
    ui_edit,
)
