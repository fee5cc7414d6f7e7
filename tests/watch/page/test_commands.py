"""Each command on the page is run in the state that shows it, and makes things better."""

import html
import re
import shlex
import subprocess

import pytest
from support.faults import unreadable
from support.fleet import declare_fleet, release, running
from support.followed import Followed
from support.world import World

from dectl.watch.page.document import render

TIMEOUT = "manifest.function_deployments.ocr.resources.timeout"


def bad_release(fault):
    def push(world, followed):
        world.holds(images={"acme/ocr:2.0": fault})
        release(world, "2.0")
        followed.push()

    return push


def rolled_back_by_hand(world, followed):
    bad_release("fails")(world, followed)
    followed.round()
    assert world.dectl("rollback pipeline/scans-01 --yes").code == 0


def not_applied(world, followed):
    followed.start()
    release(world, "2.0")
    followed.push()


def edited(world, _):
    world.ui.edit("pipeline/scans-01", {TIMEOUT: 90})


def deleted(world, followed):
    followed.start()
    world.ui.delete("pipeline/scans-01")


def broken_commit(world, followed):
    world.write("functions/ocr.yaml", {"name": "ocr", "image_tga": "3.0"})
    followed.push()


def crashed_in_an_outage(world, followed):
    """No release is at fault, so nothing is held, and there is no commit to go back to."""
    followed.start()
    world.holds(images={"acme/ocr:1.0": "crashes"})
    world.ui.deploy("pipeline/scans-01")
    world.holds(images={})


def stamp_lost(world, followed):
    followed.start()
    world.ui.edit("trigger/new-scan", keep_tags=False)


SCENES = {
    "events fail": (bad_release("fails"), {}, ["Roll back", "Take it back"]),
    "it crashes": (bad_release("crashes"), {}, ["Roll back", "Take it back"]),
    "restored": (bad_release("crashes"), {"on_failure": "rollback"}, ["Take it back"]),
    "rolled back by hand": (rolled_back_by_hand, {}, ["Take it back"]),
    "not applied": (not_applied, {}, ["Apply"]),
    "edited": (edited, {}, ["Keep", "Discard"]),
    "deleted": (deleted, {}, ["Recreate"]),
    "crashed in an outage": (crashed_in_an_outage, {}, ["Deploy again"]),
    "stamp lost": (stamp_lost, {}, ["Repair"]),
    "broken commit": (broken_commit, {}, [None]),
}
LOOKS = ("Look", "Lost events", "Review")


def offered(followed):
    page = render(followed.watcher.state, followed.world.clock.wall())
    found = re.findall(r'<dt>([^<]*)</dt>\s*<dd><code><span>.*?aria-label="Copy ([^"]*)"', page)
    return [(label, html.unescape(line)) for label, line in found]


def paste(world, line):
    for part in line.split(" && "):
        program, *words = shlex.split(part)
        if program == "git":
            world.git(*words)
        else:
            run = world.dectl(words + ["--yes"] * (words[0] in ("apply", "rollback")))
            assert run.code == 0, f"{part}\n{run.output}"


@pytest.mark.parametrize(
    ("scene", "label"), [(scene, label) for scene in SCENES for label in SCENES[scene][2]]
)
def test_a_command_helps_in_the_state_that_shows_it(scene, label):
    arrange, rollout, labels = SCENES[scene]
    with World(example=None) as world:
        declare_fleet(world, 2, rollout=rollout)
        world.holds(traffic={"*": 1})
        followed = Followed(world)
        world.establish()
        world.clock.sleep(200)
        followed.start(apply=True)
        arrange(world, followed)
        followed.round()
        commands = offered(followed)
        assert [name for name, _ in commands if name not in LOOKS] == list(filter(None, labels))
        assert not followed.status["in_sync"]

        for line in (line for name, line in commands if name in LOOKS and label == labels[0]):
            run = world.dectl(shlex.split(line)[1:])
            assert re.search("scans-01|ocr|new-scan|No dead letters", run.output), (
                f"{line}\n{run.output}"
            )
            assert not any(request.is_write for request in run.requests)
        if label is None:
            return
        paste(world, dict(commands)[label])
        if world.git("status", "--porcelain"):
            followed.push("Follow the page")
        world.clock.sleep(60)
        if label == "Keep":
            followed.round()
        followed.round()

        assert (followed.status["problems"], followed.status["findings"]) == ([], [])
        assert label not in dict(offered(followed))
        assert set(running(world).values()) == {"2.0" if label == "Apply" else "1.0"}
        assert followed.status["in_sync"] or label == "Roll back"  # Git still asks for it


@pytest.fixture
def followed():
    with World(example=None) as world:
        declare_fleet(world, 1)
        followed = Followed(world)
        world.establish()
        yield followed


def test_doctor_names_what_keeps_the_cluster_from_being_read(followed):
    world = followed.world
    followed.start()
    with world.wrapped(unreadable("pipelines")):
        followed.round()
        [(_, line)] = offered(followed)
        run = world.dectl(shlex.split(line)[1:])
    assert line.startswith("dectl doctor")
    assert (run.code, "502" in run.output) == (1, True), run.output
    assert not any(request.is_write for request in run.requests)
    paste(world, line)


@pytest.mark.parametrize("remote", ["origin", "team/origin"])
def test_git_fetch_shows_why_the_fetch_fails(followed, remote):
    if remote != "origin":
        followed.in_clone("remote", "rename", "origin", remote)
    followed.start()
    origin = followed.world.scratch / "origin"
    moved = origin.rename(origin.with_name("moved"))
    followed.round()
    [(_, line)] = offered(followed)
    run = subprocess.run(shlex.split(line), cwd=followed.clone, capture_output=True, check=False)
    assert (run.returncode, b"/origin" in run.stderr) == (128, True)
    moved.rename(origin)
    followed.in_clone(*shlex.split(line)[1:])
    assert (followed.round()[0], offered(followed)) == ("in-sync", [])
