"""A build that is stopped leaves no process and no staged copy."""

import json
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest

# The builder and its child hold a pipe open, so the pipe's end shows that both have gone.
HANGS = """
import signal
if name != "archive":
    pipe = os.open(home / "pipe", os.O_WRONLY)
    if os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.{on_sigterm})
        os.write(pipe, b"!")
    time.sleep(120)
"""


def read(pipe):
    assert select.select([pipe], [], [], 30)[0]
    return pipe.read(1)


@contextmanager
def started_build(world, builder):
    """Yield dectl's process and the pipe, once a builder has written to that."""
    os.mkfifo(builder.folder / "pipe")
    command = [sys.executable, "-m", "dectl", "build", "-o", "json", "--parallelism", "1"]
    pipe = os.fdopen(os.open(builder.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb", 0)
    with (
        closing(pipe),
        subprocess.Popen(command, cwd=world.root, env=world.environ, stdout=subprocess.PIPE) as run,
    ):
        assert read(pipe) == b"!"
        yield run, pipe


@pytest.mark.parametrize(
    ("number", "on_sigterm"),
    [(signal.SIGINT, "SIG_DFL"), (signal.SIGTERM, "SIG_IGN")],
)
def test_a_signal_ends_the_builder_and_its_children(world, builder, number, on_sigterm):
    builder.install(HANGS.format(on_sigterm=on_sigterm))
    with started_build(world, builder) as (run, pipe):
        run.send_signal(number)
        images = json.load(run.stdout)["images"]
        assert read(pipe) == b""
    assert run.returncode == 130
    assert [image["result"] for image in images] == ["built", "missing", "missing"]
    assert list((world.scratch / "staging").iterdir()) == []


# This builder is too slow to tidy up within its time, and says when it has been asked to.
TIDIES_UP = """
import signal
pipe = os.open(home / "pipe", os.O_WRONLY)
def tidy_up(*_):
    os.write(pipe, b"?")
    time.sleep(4.5)
    os.write(pipe, b"late")
signal.signal(signal.SIGTERM, tidy_up)
os.write(pipe, b"!")
time.sleep(120)
"""


def test_a_second_ctrl_c_kills_the_builder_at_once(world, builder):
    builder.install(TIDIES_UP)
    with started_build(world, builder) as (run, pipe):
        run.send_signal(signal.SIGINT)
        assert read(pipe) == b"?"
        time.sleep(2.05)  # a sooner one counts as an echo of the first
        run.send_signal(signal.SIGINT)
        images = json.load(run.stdout)["images"]
        assert read(pipe) == b""
    assert run.returncode == 130
    assert {image["result"] for image in images} == {"missing"}
