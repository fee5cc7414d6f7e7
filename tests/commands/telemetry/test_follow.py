"""`logs --follow` shows each line once, whatever the cluster and the network do."""

import io
import json
import random
from collections import Counter
from itertools import islice

import pytest
from support.depth import DEPTH
from support.faults import unreadable
from werkzeug.wrappers import Request, Response

from dectl import Workspace
from dectl.cli import Terminal, main
from dectl.commands.telemetry.follow import LATENESS, Tail
from dectl.model.cluster.telemetry import Query
from dectl.simulator.cluster.telemetry import SECOND, add_log
from dectl.workspace.host import Host


def log(world, time, message, severity="INFO", pipeline="thumbnails", function="indexer"):
    resource = {"pipeline_name": pipeline, "function_deployment_name": function}
    with world.simulator.database.transaction(write=True) as store:
        add_log(store, resource, round(time * SECOND), severity, message, "user")


def between_polls(world, steps):
    """Each pause of dectl's takes one of the `steps`; after the last comes Ctrl-C."""
    sleep = world.clock.sleep

    def pause(seconds, wake=None):
        sleep(seconds, wake)
        if wake is None and (gap := next(steps, "end")):  # a retry's pause can be woken
            if gap == "end":
                raise KeyboardInterrupt
            sleep(gap)

    world.clock.sleep = pause


def without_ids(app):
    @Request.application
    def stripped(request):
        answer = Response.from_app(app, request.environ, buffered=True)
        answer.data = answer.data.replace(
            b'"guid"', b'"x"' if "logs" in request.path else b'"guid"'
        )
        return answer

    return stripped


@pytest.mark.parametrize("seed", range(6 * DEPTH))
def test_no_line_is_repeated_or_skipped(world, seed):
    world.establish()
    chance, skew = random.Random(seed), (0, 86_400, 1_800)[seed % 3] * (-1) ** seed
    world.simulator.now = now = lambda: world.clock.wall() + skew
    world.configure(*["trailing-cursor"] * (seed % 2), max_page=7, token_seconds=90)
    expected, losses = Counter(), [0]

    def write(lateness):
        time = int(now() - lateness) + 1  # whole seconds, so that many are equal
        message, severity = chance.choice("ab"), chance.choice(["DEBUG", "INFO", "ERROR"])
        where = chance.choice([{}, {}, {}, {"pipeline": "other"}, {"function": "thumbnailer"}])
        for _ in range(chance.choice([1, 1, 2, 9])):
            log(world, time, message, severity, **where)
            expected[time, message] += severity != "DEBUG" and not where

    def steps():
        for _ in range(25):
            for _ in range(chance.randrange(3)):
                write(chance.choice([0, 0, 7, LATENESS, chance.uniform(-20, LATENESS)]))
            losses[0] = chance.choice([0, 0, 0.3, 1])
            yield chance.choice([0, 0, 0, 30, 130, 700])
        losses[0] = 0
        yield from [0] * 11

    def lossy(app):
        app = without_ids(app) if seed % 5 == 4 else app

        @Request.application
        def losing(request):
            answer = Response.from_app(app, request.environ, buffered=True)
            return Response("", 502) if chance.random() < losses[0] else answer

        return losing

    for lateness in (2000, 300, LATENESS + 1, LATENESS, 0):
        write(lateness)
    world.wrap(lossy)
    between_polls(world, steps())
    run = world.dectl("logs thumbnails -f --severity info --scope user --function indexer -o json")

    lines = list(map(json.loads, run.stdout.splitlines()))
    assert Counter((line["time"], line["message"]) for line in lines) == +expected
    assert (run.code, "error" in run.stderr.replace("an error page", "")) == (0, False)
    assert "Still trying" in run.stderr
    assert "caught up" in run.stderr


def test_it_begins_with_what_logs_shows(world):
    world.establish()
    for age in (500, 400, 300, 20, 10):
        log(world, world.clock.wall() - age, f"{age}s ago")
    between_polls(world, iter(()))
    for options in ("--limit 1", "--limit 4", "--since 15s", "--since 350s"):
        followed = world.dectl(f"logs thumbnails --scope user -f {options}")
        world.clock._elapsed -= 2
        assert followed.stdout == world.dectl(f"logs thumbnails --scope user {options}").stdout
        assert "10s ago" in followed.stdout


def test_only_lines_that_may_be_read_again_are_remembered(world):
    world.establish()
    host = Host(environ={}, cwd=world.root, clock=world.clock, backends=world.backends)
    start = int(world.clock.wall())
    with Workspace(host=host) as workspace:
        query = Query(pipeline="thumbnails", since=0, limit=1, scope="user")
        tail = Tail(workspace.backend, query, start, start)
        for minute in range(60):
            log(world, start + 60 * minute, "tick")
        world.clock.sleep(3600)
        workspace.backend.logs(query)
        sizes = [len(tail.seen) for _ in islice(tail.sweep(), 100)]
    assert (len(sizes), max(sizes), len(tail.seen)) == (60, 5, 2)


def test_a_closed_pipe_ends_it_quietly(world):
    class Closed(io.StringIO):
        def flush(self):
            raise BrokenPipeError

    world.establish()
    log(world, world.clock.wall(), "hello")
    host = Host(environ={}, cwd=world.root, clock=world.clock, backends=world.backends)
    terminal = Terminal(io.StringIO(), Closed(), io.StringIO())
    main(["logs", "thumbnails", "-f"], host=host, terminal=terminal)
    assert terminal.stderr.getvalue().splitlines()[1:] == []


def test_a_refusal_ends_it_with_one_line_of_json(world):
    def steps():
        world.configure(fail_routes=frozenset({"GET telemetries"}), fault_status=403)
        yield from [0] * 3

    world.establish()
    with world.wrapped(unreadable("telemetries")):
        assert world.dectl("logs thumbnails -f").code == 1
    between_polls(world, steps())
    run = world.dectl("logs thumbnails -f -o json")
    assert run.code == 1
    assert json.loads(run.stdout.splitlines()[-1])["diagnostics"][0]["code"] == "unauthorized"


def test_a_backend_without_the_optional_methods_says_so(world):
    class Released:
        def __init__(self, connection):
            self.close = lambda: None

    world.backends = {"sim": Released}
    for command in ("logs x -f", "metrics x", "history pipeline/x --cluster"):
        run = world.dectl(command)
        assert (run.code, "this backend cannot" in run.stderr) == (1, True)


def test_a_pattern_follows_each_pipeline(world):
    world.write("pipelines/other.yaml", world.read("pipelines/thumbnails.yaml"))
    world.edit("pipelines/other.yaml", "name: thumbnails", "name: thumbs")
    world.establish()
    world.clock.sleep(600)

    def steps():
        for pipeline in ("thumbs", "thumbnails", "unowned-thumb"):
            log(world, world.clock.wall(), "new", pipeline=pipeline)
            yield 0

    log(world, world.clock.wall() - 200, "old", pipeline="thumbs")
    log(world, world.clock.wall() - 100, "old")
    between_polls(world, steps())
    run = world.dectl("logs '*thumb*' --follow --since 5m")
    assert [line.split()[2::3] for line in run.stdout.splitlines()] == [
        [f"[{pipeline}/indexer]", age]
        for age in ("old", "new")
        for pipeline in ("thumbs", "thumbnails")
    ]
