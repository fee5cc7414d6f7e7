"""What plans, applies and a watcher do about an image, with Debian's registry."""

from contextlib import ExitStack

import pytest
from support.followed import Followed
from support.registry import PASSWORD, Registry, serve, write_login
from werkzeug import Response

from dectl.watch.page.attention import banner, concerns

FUNCTION, FILE = "function/thumbnailer", "functions/thumbnailer.yaml"
PIPELINE = "pipeline/thumbnails"


@pytest.fixture
def registry(request, world, tmp_path):
    """The registry of a project that has been applied, before it had `build`."""
    world.commit()
    world.establish()
    with Registry(tmp_path, getattr(request, "param", "open")) as registry:
        use_registry(world, registry.url)
        world.commit()
        world.environ |= registry.environ
        yield registry


def use_registry(world, url):
    with world.document("dectl.yaml") as config:
        config["build"] = {"registry": url}


def set_function(world, **keys):
    with world.document(FILE) as function:
        function |= keys


def change_of(run, address=FUNCTION):
    return next(change for change in run.json["changes"] if change["address"] == address)


def name_to_build(world):
    (image,) = change_of(world.plan())["images"]
    assert image["result"] == "to-be-built"
    return image["image"].partition("/")[2]


def asked(run):
    return [line for line in run.stderr.splitlines() if "/v2/media/" in line]


@pytest.mark.parametrize("registry", ["open", "htpasswd", "token"], indirect=True)
def test_a_missing_fixed_tag_is_blocked_until_it_is_pushed(world, registry):
    set_function(world, image_tag="2.0")
    planned = world.plan("--fail-on-blocked", code=3)
    assert planned.actions == {FUNCTION: "update"}
    assert change_of(planned)["blocked_by"] == "missing-image"
    assert f"dectl build {FUNCTION}" in change_of(planned)["way_out"]
    assert world.apply(code=3).wrote == []

    registry.push("media/thumbnailer:2.0")
    applied = world.apply("-v")
    assert "PUT pipelines/thumbnails" in applied.wrote
    assert asked(applied)
    assert "media/indexer" not in "".join(asked(applied))
    assert PASSWORD not in applied.output
    assert asked(world.plan("-v")) == []


@pytest.mark.parametrize(
    ("pushed", "architecture", "result"),
    [
        (["arm64"], None, "wrong-architecture"),
        (["amd64", "unknown"], "arm", "wrong-architecture"),
        (["amd64", "arm64"], "arm", "present"),
        ([""], "arm", "present"),
    ],
)
def test_an_image_must_suit_the_architecture(world, registry, pushed, architecture, result):
    registry.push("media/thumbnailer:2.0", *pushed)
    set_function(world, image_tag="2.0", **{"architecture": architecture} if architecture else {})
    change = change_of(world.plan())
    assert change["images"][0]["result"] == result
    assert change["blocked_by"] == (None if result == "present" else "missing-image")


def test_a_source_tag_passes_review_and_is_applied_only_once_built(world, registry):
    set_function(world, image_tag="{{ source_tag }}")
    planned = world.plan("--fail-on-blocked --out ../saved.json")
    assert planned.actions == {FUNCTION: "update", PIPELINE: "update"}
    name = name_to_build(world)
    assert f"To be built: {registry.host}/{name}" in world.dectl("plan").stdout

    blocked = world.apply(code=3)
    assert (blocked.wrote, "Run `dectl build" in blocked.output) == ([], True)
    early = world.dectl("apply ../saved.json -o json")
    assert (early.code, early.codes, early.wrote) == (1, ["missing-image"], [])

    registry.push(name)
    assert world.dectl("apply ../saved.json").code == 0
    world.assert_converged()


def test_a_canarys_image_is_checked(world, registry):
    with world.document("pipelines/thumbnails.yaml") as pipeline:
        pipeline["manifest"]["function_deployments"][0]["image_tag"] = "canary"
    assert change_of(world.plan(), PIPELINE)["blocked_by"] == "missing-image"
    assert world.apply(code=3).wrote == []
    registry.push("media/thumbnailer:canary")
    world.apply()


@pytest.mark.parametrize("what", ["--to HEAD~1", PIPELINE])
def test_a_rollback_needs_its_old_image(world, registry, what):
    with world.document("pipelines/thumbnails.yaml") as pipeline:
        pipeline["description"] = "Last applied from a commit with `build`"
    world.commit()
    world.apply()
    registry.push("media/thumbnailer:2.0")
    set_function(world, image_tag="2.0")
    world.commit()
    world.apply()
    blocked = world.dectl(f"rollback --yes {what}")
    assert (blocked.code, blocked.wrote) == (3, []), blocked.output
    assert "media/thumbnailer:1.0.0" in blocked.output
    registry.push("media/thumbnailer:1.0.0")
    assert world.dectl(f"rollback --yes {what}").code == 0


def test_a_rollback_to_a_commit_without_build_does_not_ask_todays_registry(world, registry):
    registry.push("media/thumbnailer:2.0")
    set_function(world, image_tag="2.0")
    world.commit()
    world.apply()
    run = world.dectl("rollback --yes --to HEAD~2")
    assert (run.code, "no file gives the url of registry/sim" in run.output) == (0, True)


@pytest.mark.parametrize("registry", ["htpasswd"], indirect=True)
def test_a_registry_that_cannot_tell_blocks_nothing(world, registry):
    set_function(world, image_tag="2.0")
    write_login(registry.docker_config, registry.host, "not-the-password")
    assert "exists: " + f"{registry.host} refused the login" in world.dectl("plan").stdout
    registry.stop()
    assert change_of(world.plan("--fail-on-blocked"))["images"][0]["result"] == "unknown"
    assert "cannot reach" in world.apply().output


def test_only_commands_that_plan_ask_the_registry(world, registry):
    set_function(world, image_tag="2.0")
    for command in ("status", "drift", "validate", "test"):
        assert asked(world.dectl(f"{command} -v")) == []
    assert world.dectl("test").code == 0


def test_the_embedded_simulator_asks_a_registry_on_loopback(world, registry):
    world.backends.clear()
    set_function(world, image_tag="2.0")
    assert change_of(world.plan())["blocked_by"] == "missing-image"


def test_confinement_allows_only_a_registry_that_docker_lists(world, registry):
    set_function(world, image_tag="2.0")
    confined, seen = {"DECTL_CONFINE": "true"}, []
    assert change_of(world.plan(env=confined))["blocked_by"] == "missing-image"
    with ExitStack() as stack:
        other = serve(stack, lambda request: seen.append(request) or Response(status=404))
        use_registry(world, f"http://{other}")
        assert "DECTL_CONFINE forbids asking" in world.dectl("plan", env=confined).stdout
        assert seen == []
        assert change_of(world.plan())["blocked_by"] == "missing-image"


@pytest.fixture
def followed(world, registry):
    followed = Followed(world)
    followed.start(apply=True)
    set_function(world, image_tag="{{ source_tag }}")
    followed.push()
    return followed


def test_a_watcher_waits_for_the_build_and_then_applies(world, registry, followed):
    name = name_to_build(world)
    assert (followed.round(), followed.writes) == (("out-of-sync", []), [])
    assert name in next(e.message for e in followed.events if "waits for a build" in e.message)
    state, now = followed.watcher.state, world.clock.wall()
    assert banner(state, concerns(state, now), now).headline == "1 to be built"
    followed.round()
    assert followed.events == []
    registry.push(name)
    assert followed.round() == ("applied", ["applied"])


def test_a_watcher_goes_on_waiting_while_the_registry_is_down(registry, followed):
    followed.round()
    registry.stop()
    assert (followed.round(), followed.writes) == (("out-of-sync", []), [])
    assert ["cannot reach" in event.message for event in followed.events] == [True]


@pytest.mark.parametrize("registry", ["token"], indirect=True)
def test_a_watcher_rests_after_a_refused_login(world, registry, followed):
    followed.round()
    registry.token_requests.clear()
    write_login(registry.docker_config, registry.host, "not-the-password")
    followed.round()
    followed.round()
    assert len(registry.token_requests) == 1
    write_login(registry.docker_config, registry.host)
    registry.push(name_to_build(world))
    world.clock.sleep(901)
    assert followed.round()[0] == "applied"


def test_a_followed_commit_cannot_name_another_registry(world, followed):
    seen = []
    with ExitStack() as stack:
        use_registry(world, serve(stack, lambda request: seen.append(request) or Response()))
        followed.push()
        assert followed.round()[0] == "error"
    assert followed.watcher.state.failures[0].code == "source-not-allowed"
    assert (seen, followed.writes) == ([], [])
