"""A first apply makes later pipelines' inputs while earlier ones roll, within `--parallelism`."""

import threading
from itertools import accumulate

import pytest
from support.faults import is_write
from support.fleet import SOURCE, declare_fleet, declare_pipeline
from support.world import World
from werkzeug.wrappers import Request, Response


@pytest.fixture
def fleet():
    """Six pipelines, each with a function of its own."""
    with World(example=None) as world:
        declare_fleet(world, 0)
        (world.root / "functions/ocr.yaml").unlink()
        image = {"container_registry": "sim", "artifact_source": SOURCE, "image_tag": "1.0"}
        for name in "abcdef":
            world.write(f"functions/{name}.yaml", {"name": name, **image})
            declare_pipeline(world, name, function_vrn=f"vast:dataengine:functions:{name}")
        # A pipeline frees its slot while its events are judged, which would blur the counts.
        with world.document("dectl.yaml") as project:
            project["environments"]["local"]["rollout"] = {"verify": {"for": 0}}
        yield world


def test_rollouts_begin_before_the_last_function_and_nothing_passes_the_limit(fleet):
    deployed, functions, writes = threading.Event(), [], []
    first_two = threading.Barrier(2, timeout=30)  # or a quick server would never hold both at once

    def counting(app):
        @Request.application
        def counted(request):
            if not is_write(request):
                return app
            writes.append(1)
            if request.path.endswith("/deploy"):
                deployed.set()
            if request.path.endswith("/functions"):
                functions.append(len(functions) < 5 or deployed.wait(30))
                if len(functions) <= 2:
                    first_two.wait()
            response = Response.from_app(app, request.environ, buffered=True)
            writes.append(-1)
            return response

        return counted

    with fleet.wrapped(counting):
        lines = fleet.apply("--parallelism 2").stderr.splitlines()
    assert functions == [True] * 6
    assert max(accumulate(writes)) == 2
    rollouts = [("saved revision" in line) - ("Ready, revision" in line) for line in lines]
    assert max(accumulate(rollouts)) == 2
    fleet.assert_converged()


def test_one_at_a_time_keeps_the_order_of_the_plan(fleet):
    planned = [change["address"] for change in fleet.plan().json["changes"]]
    lines = fleet.apply("--parallelism 1").stderr.splitlines()
    mentioned = [word for line in lines for word in line.split() if word in planned]
    assert mentioned == sorted(mentioned, key=planned.index)
    assert set(mentioned) == set(planned)
