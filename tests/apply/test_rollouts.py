"""A rollout is judged by what runs, whatever its status claims for a while."""

import json

import pytest
from support.tenant import blocks
from werkzeug.wrappers import Request, Response

from dectl.apply.rollout import ERROR_GRACE_SECONDS, SETTLE_SECONDS

DEPLOY = "POST pipeline/thumbnails/deploy"


@pytest.fixture
def deployed(world):
    world.holds(images={"media/indexer:bad": "crashes", "media/indexer:slow": "hangs"})
    world.establish()
    return world


def release(world, tag, options="", code=0):
    """Apply this tag of indexer, and return the run and how long it took."""
    with world.document("functions/indexer.yaml") as function:
        function["image_tag"] = tag
    started = world.clock.now()
    return world.apply(options, code=code), world.clock.now() - started


def running(world):
    return world.simulator.running("thumbnails")["indexer"].partition(":")[2]


def showing(status, reason):
    """Middleware under which thumbnails always has this status."""

    def middleware(app):
        @Request.application
        def rewritten(request):
            response = Response.from_app(app, request.environ, buffered=True)
            body = response.get_json(silent=True) or {}
            for row in body.get("data", [body]):
                if row.get("vrn") == "vast:dataengine:pipelines:thumbnails":
                    row.update(status=status, reason=reason)
                    response.set_data(json.dumps(body))
            return response

        return rewritten

    return middleware


def test_a_healthy_deploy_does_not_pay_the_settling_time(deployed):
    assert deployed.clock.now() < 2
    _, seconds = release(deployed, "v2")
    assert seconds < SETTLE_SECONDS / 2
    assert running(deployed) == "v2"


def test_a_stale_ready_does_not_hide_a_failure(deployed):
    deployed.configure("stale-status")
    run, _ = release(deployed, "bad", code=3)
    assert "RevisionMissing" in run.output


def test_a_ready_that_never_changes_counts_after_the_settling_time(deployed):
    deployed.configure(rollout_seconds=0)
    _, seconds = release(deployed, "v2")
    assert SETTLE_SECONDS <= seconds < SETTLE_SECONDS + 2


def test_ready_for_an_older_revision_never_counts(deployed):
    deployed.configure("deployed-once-ready")
    deployed.wrap(showing("Ready", "Pipeline is ready and active."))
    run, _ = release(deployed, "slow", "--timeout 15", code=3)
    assert "not Ready after 15s (an older revision still runs)" in run.output


def test_a_stale_error_does_not_fail_the_fix(deployed):
    _, seconds = release(deployed, "bad", code=3)
    assert seconds < SETTLE_SECONDS / 2
    deployed.configure("stale-status")
    release(deployed, "v2")
    assert running(deployed) == "v2"


def test_an_old_error_that_stays_fails_after_its_grace(deployed):
    deployed.wrap(showing("Error", "RevisionMissing"))
    run, seconds = release(deployed, "v2", code=3)
    assert ERROR_GRACE_SECONDS <= seconds < ERROR_GRACE_SECONDS + 10
    assert run.wrote.count(DEPLOY) == 1


def test_a_transient_error_is_deployed_again(deployed):
    deployed.configure("transient-error")
    run, _ = release(deployed, "v2")
    assert run.wrote.count(DEPLOY) == 2
    assert running(deployed) == "v2"


@pytest.mark.parametrize(
    "reason",
    [
        "Not deployed: Address not set",
        "Failed to resolve spec.delivery.deadLetterSink",
        "failed to resolve subscriber",
        "ProbeStatus: unknown",
        "Status: NotReady",
    ],
)
def test_a_transient_error_that_stays_fails_in_the_end(deployed, reason):
    deployed.wrap(showing("Error", reason))
    run, seconds = release(deployed, "v2", code=3)
    assert run.wrote.count(DEPLOY) > 1
    assert ERROR_GRACE_SECONDS <= seconds < ERROR_GRACE_SECONDS + 10


def test_a_false_error_is_waited_out_without_another_deploy(deployed):
    deployed.configure("false-error", rollout_seconds=300)
    run, _ = release(deployed, "v2")
    assert run.wrote.count(DEPLOY) == 1
    assert running(deployed) == "v2"


def test_an_endless_rollout_times_out_with_its_reason(deployed):
    run, seconds = release(deployed, "slow", "--timeout 30", code=3)
    assert "not Ready after 30s" in run.output
    assert "Waiting for pipeline to become ready" in run.output
    assert 30 <= seconds < 36
    assert deployed.plan().actions == {
        "function/indexer": "update",
        "pipeline/thumbnails": "deploy",
    }
    assert blocks(deployed) == {"function/indexer": "hold"}


def test_the_settling_time_may_outlast_the_timeout(deployed):
    deployed.configure(rollout_seconds=0.5)
    release(deployed, "slow", "--timeout 1", code=3)
    release(deployed, "v2", "--timeout 1")
    assert running(deployed) == "v2"


def test_a_stale_ready_does_not_lift_the_timeout(deployed):
    deployed.configure("stale-status")
    run, seconds = release(deployed, "slow", "--timeout 1", code=3)
    assert "not Ready after 1s (InProgress" in run.output
    assert seconds < SETTLE_SECONDS
