"""A create has no read before it and shares lease checks, and is as safe as any other write."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.faults import is_write, once
from support.world import World
from werkzeug.wrappers import Request, Response

from dectl.apply.lease import LeaseKeeper, LeaseLost
from dectl.backend.connection import Connection
from dectl.model.forms.pipeline import Place
from dectl.model.stamp import Owner

PIPELINE = "pipeline/thumbnails"
PLACE = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim", "namespace": "dev"}
IMAGE = {"container_registry_vrn": "vast:dataengine:container-registries:sim", "image_tag": "v1"}
THEIRS = {
    "function/indexer": IMAGE | {"artifact_source": "theirs"},
    "trigger/nightly-reindex": {"config": {"cron_schedule": "0 9 * * *"}},
    PIPELINE: PLACE,
}


def creates(address):
    kind, name = address.split("/")
    return lambda request: (
        is_write(request)
        and f"{kind}s" in request.path.split("/")
        and json.loads(peek(request) or "{}").get("name") == name
    )


def peek(request):
    stream = request.environ["wsgi.input"]
    data = stream.read()
    stream.seek(0)
    return data


@pytest.mark.parametrize("address", THEIRS)
def test_a_name_taken_at_the_last_moment_is_left_alone(world, address):
    def take():
        world.ui.create(address, THEIRS[address] | {"description": "By hand"}, deploy=False)

    with world.wrapped(once(creates(address), take)):
        run = world.apply("--parallelism 1", code=3)
    assert f"{address} changed on the cluster after" in " ".join(run.output.split())
    assert world.ui.read(address)["description"] == "By hand"
    assert not any("deploy" in write for write in run.wrote)


def answering(address, edit, *, stored):
    """Middleware that rewrites the answer to the create of `address`."""

    def middleware(app):
        @Request.application
        def rewritten(request):
            if not creates(address)(request):
                return app
            row = json.loads(peek(request))
            if stored:
                row = Response.from_app(app, request.environ, buffered=True).json
            return Response(json.dumps(edit(row)), 201, mimetype="application/json")

        return rewritten

    return middleware


@pytest.mark.parametrize("address", THEIRS)
def test_a_perfect_answer_does_not_prove_a_create(world, address):
    invented = {
        "guid": "00000000-0000-4000-8000-000000000000",
        "last_revision_number": 1,
        "default_revision_number": None,
        "status": "Draft",
    }
    with world.wrapped(answering(address, lambda body: body | invented, stored=False)):
        run = world.apply("--parallelism 1", code=3)
    assert f"accepted {address}, but does not show it" in " ".join(run.output.split())


@pytest.mark.parametrize("missing", ["status", "tags"])
def test_an_answer_that_is_not_the_whole_row_is_read_for(world, missing):
    def without(row):
        return {key: value for key, value in row.items() if key != missing}

    with world.wrapped(answering(PIPELINE, without, stored=True)):
        world.apply("--parallelism 1")
    assert world.plan().actions == {}


def test_writes_share_lease_checks_but_none_that_began_before_they_asked():
    served, delivered, armed = threading.Event(), threading.Event(), threading.Event()

    def slow_answer(app):
        @Request.application
        def held_back(request):
            response = Response.from_app(app, request.environ, buffered=True)
            if armed.is_set() and not served.is_set():
                served.set()
                assert delivered.wait(30)
            return response

        return held_back

    with World(None) as world, ThreadPoolExecutor(21) as pool:
        world.wrap(slow_answer)
        backend = world.backends["sim"](Connection("sim:x", "sim", clock=world.clock))
        lease = LeaseKeeper(backend, world.clock, Owner("p", "e"), "us", Place("sim", "dev"))
        lease.acquire(0, print, threading.Event())
        armed.set()
        first = pool.submit(lease.confirm_together)
        assert served.wait(30)
        world.ui.delete(f"pipeline/{world.ui.rows('pipelines')[0]['name']}")
        later = [pool.submit(lease.confirm_together) for _ in range(20)]
        earlier = len(world.requests)
        delivered.set()
        first.result()
        assert [type(each.exception()) for each in later] == [LeaseLost] * 20
        assert len(world.requests) - earlier < len(later)
        backend.close()
