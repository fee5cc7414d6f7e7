"""The pages on writing, testing and building functions are true."""

import re
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support.folder import Folder
from support.manual import CLOCK, blocks, run, with_prod

DEV = "$ dectl dev\n"
ENDPOINT = re.compile(r"http://127\.0\.0\.1:\d+")


class DevTerminal(ExitStack):
    """The reader's second terminal, in which `dectl dev` runs."""

    def __init__(self, reader):
        super().__init__()
        self._reader = reader

    def expect(self, shown):
        """Check the next lines on the screen. A block that begins with the command starts it."""
        if shown.startswith(DEV):
            self._start()
        shown = shown.removeprefix(DEV)
        real = "".join(self._screen.readline() for _ in shown.splitlines())
        if endpoint := ENDPOINT.search(shown):
            self._reader.aliases[endpoint[0]] = ENDPOINT.search(real)[0]
        for text, here in self._reader.aliases.items():
            real = real.replace(here, text)
        real = real.replace("~", "^")  # from 3.13, Python underlines a traceback with both
        assert CLOCK.sub("", real) == CLOCK.sub("", shown)

    def _start(self):
        environ = self._reader.environ | {"DECTL_NO_INSTALL": "1"}
        environ["TMPDIR"] = str(self._reader.tenant.scratch)
        command = [sys.executable, "-m", "dectl", "dev"]
        process = subprocess.Popen(
            command, cwd=environ["PWD"], env=environ, stdout=subprocess.PIPE, text=True
        )
        self._screen = self.enter_context(process).stdout
        self.callback(process.terminate)


@pytest.mark.timeout(120)
def test_first_project(reader):
    reader.tenant.holds(clusters={"main": ["media"]}, registries=["harbor"])
    with DevTerminal(reader) as dev:
        reader.on_text = dev.expect
        reader.before['git add . && git commit --quiet -m "Count words and lines"'] = dev.close
        reader.follow("first-project")
    assert [request for request in reader.tenant.requests if request.is_write] == []
    assert reader.run("dectl test")[0] == 0, "the edited handler still passes its case"


@pytest.mark.timeout(120)
def test_the_output_of_a_failing_case_and_of_a_failing_handler(reader):
    project = Folder(reader.home / "hello")
    assert reader.run("cd hello && dectl init")[0] == 0
    project.edit("tests/hello.test.yaml", "words: 2", "words: 3")
    code, output = reader.run("dectl test 2>/dev/null")
    assert (code, [output]) == (3, blocks("testing", "text"))

    project.edit("functions/hello/main.py", "len(content.split())", "int(content)")
    start, failure = blocks("functions", "text")
    with DevTerminal(reader) as dev:
        dev.expect(start)
        assert reader.run(re.search("Try: (.*)", start)[1]) == (0, "")
        dev.expect(failure)


def test_a_chain_of_two_functions(reader):
    reader.environ["DECTL_NO_INSTALL"] = "1"
    assert reader.run("dectl init")[0] == 0
    reader.follow("functions")


def test_ci(world):
    one_environment, stages = blocks("ci", "sh")
    with_prod(world)
    run(world, one_environment)
    assert len(list(world.root.glob(".github/workflows/*.yml"))) == 3
    world.remove(".github")
    with world.document("dectl.yaml") as settings:
        environments = settings["environments"]
        environments["staging"] = environments["prod"] | {"url": "https://staging.example.com"}
    run(world, f"{stages.strip()} --dectl-source https://git.example.com/tools/dectl.git@v1")
    assert len(list(world.root.glob(".github/workflows/*.yml"))) == 5


def test_testing(world):
    world.write("tests/thumbnails.test.yaml", blocks("testing", "yaml")[0])
    run(world, "dectl test")
    world.write("functions/thumbnailer/main.py", blocks("functions", "python")[0])
    world.backends.clear()  # `dectl sim` opens the environment's own file
    run(world, "".join(blocks("testing", "sh")))
    assert "photos.seen" in world.dectl("sim metrics").stdout
