"""Repeated options, confirmations, and output that cannot be written."""

import errno
import io
import os
import subprocess
import sys

import pytest
import typer

from dectl.cli import Terminal, main
from dectl.cli.app import build_app
from dectl.workspace.host import Host


def single_valued_options(command, words=()):
    for name, child in getattr(command, "commands", {}).items():
        yield from single_valued_options(child, (*words, name))
    for option in command.params if words else ():
        if option.param_type_name == "option" and not (option.multiple or option.is_flag):
            yield [*words, option.opts[0], "1", option.opts[-1], "2"]


def test_no_option_takes_the_last_of_two_values(world):
    lines = list(single_valued_options(typer.main.get_command(build_app())))
    assert ["plan", "-e", "1", "--env", "2"] in lines
    for line in lines:
        run = world.dectl(line)
        assert (run.code, "takes one value" in run.stderr) == (1, True), line
    assert world.dectl("plan -v -v --target pipeline/* --target function/*").code == 0


@pytest.mark.parametrize(
    "line", ["render --var bucket=a --var bucket=scans", "set bucket=a bucket=scans"]
)
def test_two_values_for_a_variable_get_a_warning(world, line):
    run = world.dectl(line)
    assert (run.code, "scans" in run.stdout) == (0, True)
    assert "bucket is given more than one value" in run.stderr
    assert "more than one" not in world.dectl("render --var bucket=a --var bucket=a").stderr


def test_destroy_asks_for_the_environments_name(world):
    world.establish()
    for answer in ("y\n", "yes\n", ""):
        run = world.dectl("destroy", stdin=answer, tty=True)
        assert (run.code, run.writes) == (1, [])
    run = world.dectl("destroy", stdin="local\n", tty=True)
    assert "Type local to go ahead" in run.stderr
    assert (run.code, "DELETE pipelines/thumbnails" in run.wrote) == (0, True)


def test_sim_reset_accepts_yes(world):
    world.backends = {}  # the embedded simulator, with its own database
    world.plan()
    assert world.dectl("sim reset --yes").code == 0


class Broken(io.StringIO):
    def __init__(self, number):
        super().__init__()
        self._number = number

    def write(self, text):
        raise OSError(self._number, os.strerror(self._number))


class Yes(io.StringIO):
    def isatty(self):
        return True


def run_with(world, line, stdout, stderr):
    host = Host(environ={}, cwd=world.root, clock=world.clock, backends=world.backends)
    return main(line.split(), host=host, terminal=Terminal(Yes("yes\n"), stdout, stderr))


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EPIPE])
@pytest.mark.parametrize("output", ["json", "text"])
def test_lost_output_fails_only_a_run_that_changed_nothing(world, number, output):
    def code(line):
        return run_with(world, f"{line} -o {output}", Broken(number), Broken(number))

    assert code("plan --detailed-exitcode") == 1
    assert code("apply") == 1  # nobody saw the plan
    assert not any(request.is_write for request in world.requests)
    assert code("apply --yes") == 0
    world.assert_converged()
    assert code("apply --yes") == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_the_program_keeps_its_exit_code_on_a_full_disk(world):
    command = f"'{sys.executable}' -m dectl apply --yes -o json >/dev/full"
    done = subprocess.run(command, shell=True, cwd=world.root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "cannot write to standard output" in done.stderr


@pytest.mark.parametrize("line", ["plan --out saved.plan", "set bucket=scans", "init"])
def test_a_disk_that_fills_leaves_every_file_as_it_was(world, monkeypatch, line):
    def files():
        return {path: path.read_bytes() for path in world.root.rglob("*") if path.is_file()}

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    world.plan("--out saved.plan")
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    before = files()
    monkeypatch.setattr(os, "fsync", full)
    run = world.dectl(line)
    assert (run.code, "No space left" in run.stderr) == (1, True)
    assert files() == before


@pytest.mark.parametrize("words", [[], ["sim"]])
def test_help_lists_each_command_under_a_job_whole_on_a_line_of_80_columns(words):
    group = typer.main.get_command(build_app())
    group = group.commands["sim"] if words else group
    command = [sys.executable, "-m", "dectl", *words, "--help"]
    shown = subprocess.check_output(command, env=os.environ | {"COLUMNS": "80"}, text=True)
    _, *jobs = shown.partition("Options:\n")[2].strip().split("\n\n")
    rows = [row for job in jobs for row in job.splitlines()[1:]]
    assert len(jobs) >= 3
    assert sorted(row.split()[0] for row in rows) == sorted(group.commands)
    for row in rows:
        name, summary = row.split(maxsplit=1)
        assert len(row) <= 80
        assert group.commands[name].help.startswith(f"{summary}\n\n")


@pytest.mark.parametrize(
    "words",
    [
        "apply --timeout",
        "apply --lock-timeout",
        "watch --fetch-timeout",
        "sim serve --latency-ms",
        "sim serve --rollout-seconds",
        "sim serve --token-seconds",
    ],
)
def test_nan_is_no_amount_of_time(words, tmp_path, capsys):
    assert main([*words.split(), "nan"], host=Host(cwd=tmp_path)) == 1
    assert "it must be a number" in capsys.readouterr().err
