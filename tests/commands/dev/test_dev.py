"""`dectl dev` as a process of its own, driven as a developer would."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

HANDLER = """
import os, pathlib, time, urllib.request
import words

def init(ctx):
    pass

def handler(ctx, event):
    key = event.object_key
    pathlib.Path("scratch.yaml").write_text(f"# {time.time()}")
    pathlib.Path("generated.py").write_text("SAME = 1")
    if key == "in/hang":
        ctx.logger.info(f"{os.getpid()}")
        time.sleep(words.NAP)
    if key == "in/bad":
        raise ValueError("\\x1b[2Jno good")
    if key in ("in/copy", "in/loop"):
        target = "in/loop" if key == "in/loop" else "out/copy"
        url = f"{os.environ['AWS_ENDPOINT_URL']}/inbox/{target}"
        headers = {"Authorization": "any", "Content-Type": "text/plain"}
        urllib.request.urlopen(urllib.request.Request(url, b"x", headers, method="PUT"))
    if key == "in/read":
        return pathlib.Path("labels.txt").read_text()
    return [key, words.WORD, os.environ["SIZE"]]
"""
PIPELINE = """
name: flow
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:main
namespace: dev
manifest:
  triggers: [{name: new, vrn: "vast:dataengine:triggers:new"}]
  function_deployments:
    - name: work
      function_vrn: vast:dataengine:functions:work
      config: {environment_variables: [{name: SIZE, value: small}]}
  links: [{source: [new], destination: [work], config: {retries: 1}}]
"""
FILES = {
    "dectl.yaml": "project: p\nenvironments:\n"
    "  prod: {url: 'https://cluster.invalid', simulate: {buckets: [reports]}}",
    "new.yaml": "{name: new, type: Element, source_bucket: inbox, events: ['ObjectCreated:*'],"
    " name_prefix: in/}",
    "flow.yaml": PIPELINE,
    "functions/work/main.py": HANDLER,
    "functions/work/generated.py": "SAME = 1",
    "functions/work/labels.txt": "cat",
    "functions/work/scratch.yaml": "# The handler rewrites this.",
    "functions/work/words.py": "WORD, NAP = 'one', 600",
}


class Dev:
    def __init__(self, process):
        self.process, self.seen = process, []

    def until(self, event):
        """The next entry of that kind."""
        for line in self.process.stdout:
            self.seen.append(json.loads(line))
            if self.seen[-1].get("event") == event:
                return self.seen[-1]
        pytest.fail(f"it ended before any {event}: {self.seen[-3:]}")

    def count(self, event):
        return sum(each["event"] == event for each in self.seen)


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / "project" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "project" / name).write_text(text)
    (tmp_path / "temp").mkdir()
    return tmp_path / "project"


@contextmanager
def running(project, *words):
    with subprocess.Popen(
        [sys.executable, "-m", "dectl", "dev", "-e", "prod", "-o", "json", *words],
        cwd=project,
        env={"PATH": os.environ["PATH"], "TMPDIR": str(project.parent / "temp")},
        stdout=subprocess.PIPE,
    ) as process:
        try:
            yield Dev(process)
        finally:
            process.kill()


@pytest.mark.timeout(120)
def test_a_session_follows_uploads_and_saves_and_outlives_every_fault(project):
    (project / "flow.yaml").write_text("name: [")
    words = project / "functions/work/words.py"
    with running(project) as dev, httpx.Client(trust_env=False) as client:
        url = dev.until("ready")["endpoint"]

        def upload(key):
            headers = {"Authorization": "any"}
            client.put(f"{url}/inbox/{key}", content=b"x", headers=headers).raise_for_status()

        assert dev.until("error")["diagnostics"][0]["file"] == "flow.yaml"
        (project / "flow.yaml").write_text(PIPELINE)
        ready = dev.until("ready")
        assert ready["buckets"] == ["inbox", "reports"]
        assert ready["try"][0].endswith(f"{url}/inbox/in/hello.txt")

        keys = [f"in/{number}" for number in range(30)]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(upload, keys))
        assert sorted(dev.until("call")["returned"][0][0] for _ in keys) == sorted(keys)

        upload("in/bad")
        assert "no good" in dev.until("dead_letter")["error"]
        upload("in/loop")
        assert "inbox/in/loop" in str(dev.until("error")["diagnostics"])
        upload("in/copy")
        assert dev.until("write")["key"] == "out/copy"
        assert "does not start with 'in/'" in dev.until("trigger")["text"]

        # As editors save: a swap file, a backup, and a new file renamed over the old.
        words.with_name(".words.py.swp").write_text("")
        words.with_name("words.py~").write_text("")
        words.with_name("words.tmp").write_text("WORD, NAP = 'two', 600")
        words.with_name("words.tmp").rename(words)
        assert dev.until("saved")["files"] == ["functions/work/words.py"]
        assert dev.until("call")["returned"] == [["in/copy", "two", "small"]]
        dev.until("write")

        (project / "flow.yaml").write_text(PIPELINE.replace("small", "large"))
        assert dev.until("call")["returned"] == [["in/copy", "two", "large"]]
        assert client.get(f"{url}/inbox/in/7", headers={"Authorization": "any"}).text == "x"

        upload("in/read")
        dev.until("change")
        assert dev.until("call")["returned"] == ["cat"]
        words.with_name("dev.log").write_text("")
        words.with_name("labels.txt").write_text("dog")
        assert dev.until("saved")["files"] == ["functions/work/labels.txt"]
        assert dev.until("call")["returned"] == ["dog"]

        words.parent.rename(project / "functions/moved")
        assert "has no code" in dev.until("dead_letter")["error"]
        (project / "functions/moved").rename(words.parent)
        assert dev.until("call")["returned"] == ["dog"]

        upload("in/hang")
        first = int(dev.until("log")["message"])
        words.write_text("WORD, NAP = 'three', 601")
        dev.until("stopped")
        second = int(dev.until("log")["message"])
        assert (dev.count("saved"), dev.count("replay")) == (7, 5)

        dev.process.send_signal(signal.SIGTERM)
        assert dev.process.wait() == 0
    for pid in (first, second):
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
    assert not list((project.parent / "temp").iterdir())


def test_a_broken_project_file_is_not_taken_for_a_stranger(world):
    world.write("dectl.yaml", "project: [")
    done = world.dectl("validate")
    assert ("yaml-syntax" in done.output, "exclude it" in done.output) == (True, False)


def test_a_busy_port_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        with running(project, "--s3-port", port) as dev:
            [line] = dev.process.stdout
            assert dev.process.wait() == 1
    assert port in json.loads(line)["diagnostics"][0]["message"]


def test_without_the_extra_it_says_how_to_install_it(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "watchfiles", None)
    done = world.dectl("dev")
    assert done.code == 1
    assert "pip install './dectl[runtime]'" in done.stderr


@pytest.mark.timeout(120)
def test_a_save_in_an_include_outside_the_project_reloads_its_user(project):
    subprocess.run(["git", "init", "--quiet", project.parent], check=True)
    (words := project.parent / "libs/words.py").parent.mkdir()
    (project / "functions/work/words.py").rename(words)
    (project / "work.yaml").write_text(
        "{name: work, container_registry: r, artifact_source: work,"
        " image_tag: '{{ source_tag }}', build: {include: [../libs/words.py]}}"
    )
    with running(project) as dev, httpx.Client(trust_env=False) as client:
        url = dev.until("ready")["endpoint"]
        client.put(f"{url}/inbox/in/a", content=b"x", headers={"Authorization": "any"})
        assert dev.until("call")["returned"][0][1] == "one"
        words.write_text("WORD = 'two'")
        assert dev.until("reloaded")["function"] == "work"
        assert dev.until("call")["returned"][0][1] == "two"
        dev.process.send_signal(signal.SIGINT)
        dev.process.wait()
    assert list((project.parent / "temp").glob("dectl-code-*")) == []


@pytest.mark.timeout(120)
def test_a_save_in_what_the_requirements_name_reloads(project):
    (library := project.parent / "libs/words").mkdir(parents=True)
    (library / "words.py").write_text("WORD = 'one'")
    (project / "functions/common.txt").write_text("")
    requirements = "-r ../common.txt\n-e ../../../libs/words\n"
    (project / "functions/work/requirements.txt").write_text(requirements)
    with running(project, "--no-install") as dev:
        dev.until("start")
        for file in (project / "functions/common.txt", library / "words.py"):
            time.sleep(0.3)  # The watcher takes in a new folder between two looks.
            file.write_text("# saved")
            assert dev.until("reloaded")["function"] == "work"
            dev.until("start")


@pytest.mark.timeout(120)
def test_a_failed_start_is_not_repeated_for_each_attempt(project):
    (project / "functions/work/words.py").write_text("1 / 0")
    with running(project) as dev:
        url = dev.until("ready")["endpoint"]
        httpx.put(f"{url}/inbox/in/a", content=b"x", trust_env=False)
        assert "division by zero" in dev.until("dead_letter")["error"]
        assert dev.count("call") == 0
