"""A user may not see other users' objects, so a list proves neither a free name nor disuse."""

import pytest
from support.tenant import blocks, create_foreign_pipeline

HIDING = "colleagues-objects-hidden"
THEIRS = {"tags": ["sim:colleague"]}
PLACE = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim", "namespace": "dev"}
SHARED = ("function/indexer", "trigger/nightly-reindex")


@pytest.fixture
def lease(world):
    """A colleague holds the lease, and there is something to apply."""
    name = next(r.body["name"] for r in world.apply().requests if r.is_lease and r.is_write)
    world.settle()
    world.ui.create(f"pipeline/{name}", PLACE | THEIRS, deploy=False)
    world.edit("functions/indexer.yaml", "Records", "Keeps")
    world.configure(HIDING)
    return f"pipeline/{name}"


@pytest.mark.usefixtures("lease")
def test_a_hidden_lease_is_waited_for_as_long_as_asked(world):
    started = world.clock.now()
    run = world.apply("--lock-timeout 60", code=1)
    assert "timed out after 60s" in run.output
    assert "may not see" in run.output
    assert world.clock.now() - started < 62
    assert run.writes == []
    assert len([request for request in run.requests if request.is_write]) <= 12


def test_a_409_for_the_lease_keeps_the_clusters_reason(world):
    world.configure(fail_routes=["POST pipelines"], fault_status=409)
    run = world.apply("--lock-timeout 5", code=1)
    assert "cannot take the lease" in run.stderr
    assert "(HTTP 409)" in run.stderr


def test_a_hidden_lease_is_taken_once_it_is_free(world, lease):
    def releasing(app):
        def serve(environ, start_response):
            if [request.status for request in world.requests].count(409) == 5:
                world.wrap(None)
                world.configure()
                world.ui.delete(lease)
            return app(environ, start_response)

        return serve

    world.wrap(releasing)
    assert world.apply("--lock-timeout 60").wrote == ["PUT functions/indexer"]


def test_a_name_that_is_taken_but_not_listed(world):
    world.ui.create("pipeline/thumbnails", PLACE | THEIRS, deploy=False)
    world.configure(HIDING)
    assert "no pipeline/thumbnails is listed" in " ".join(world.apply(code=3).output.split())


def test_what_a_hidden_pipeline_uses_is_not_deleted(world):
    world.establish()
    create_foreign_pipeline(world)
    world.ui.edit("pipeline/search", THEIRS)
    world.configure(HIDING)
    run = world.dectl("destroy --yes")
    assert run.code == 3
    assert "may not see" in run.output
    assert all(map(world.ui.read, SHARED))
    assert world.ui.read("function/thumbnailer") is None
    for folder, name in (("pipelines", "thumbnails"), ("functions", "indexer")):
        world.remove(f"{folder}/{name}.yaml")
    assert blocks(world, "--prune --allow-mass-delete") == {"function/indexer": "in-use"}


def test_without_linked_the_manifests_decide(world):
    world.establish()
    create_foreign_pipeline(world)
    world.configure("no-linked")
    assert world.dectl("destroy --yes").code == 3
    assert all(map(world.ui.read, SHARED))
    assert world.ui.read("function/thumbnailer") is None
