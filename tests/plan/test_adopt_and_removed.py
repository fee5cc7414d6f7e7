"""The `adopt` and `removed` entries of dectl.yaml."""

import re
import shutil

import pytest
import yaml
from support import planning
from support.fleet import declare_fleet, release
from support.folder import Folder
from support.planning import THEM, applied, edited, function, git, pipeline, unstamped
from support.tenant import set_environment
from support.world import World

from dectl.model.address import Address
from dectl.model.diagnostics import Location
from dectl.model.files.lifecycle import Adoption, Lifecycle, Removal

P, F, G, PIPELINE = "pipeline/p", "function/f", "function/g", "pipeline/thumbnails"
AT = Location("dectl.yaml")
ALL = {F: function("f"), G: function("g"), P: pipeline("p", F)}
LIVE, THEIRS = applied(git(*ALL.values())), applied(git(ALL[G], owner=THEM))
SPARES = [function(f"spare-{n}") for n in range(5)]


def adopting(pattern, former=None):
    return git(ALL[G], lifecycle=Lifecycle(adopt=(Adoption(pattern, former and str(former), AT),)))


def removing(*gone, kept=(), **settings):
    entries = tuple(Removal(Address.parse(each), each in kept, AT) for each in (*gone, *kept))
    declared = (each for address, each in ALL.items() if address not in (*gone, *kept))
    return git(*declared, lifecycle=Lifecycle(removed=entries), **settings)


@pytest.mark.parametrize(
    ("desired", "cluster", "options", "expected"),
    [
        (adopting("function/*"), unstamped(THEIRS, G), {}, {G: "update"}),
        (adopting("function/other"), unstamped(THEIRS, G), {}, {G: "unowned"}),
        (adopting(G), edited(unstamped(THEIRS, G), G), {}, {G: "drift"}),
        (adopting(G), THEIRS, {}, {G: "other-owner"}),
        (adopting(G, THEM), THEIRS, {}, {G: "update"}),
        (adopting(G, THEM), unstamped(THEIRS, G), {}, {G: "update"}),
        (adopting(G, THEM), edited(THEIRS, G), {}, {G: "drift"}),
        (adopting(G, "third/prod"), THEIRS, {}, {G: "other-owner"}),
        (adopting(G, THEM), THEIRS, {"rollback": True}, {G: "other-owner"}),
        (removing(G), LIVE, {}, {G: "delete"}),
        (removing(G), LIVE, {"excludes": (G,)}, {}),
        (removing(G), LIVE, {"rollback": True}, {}),
        (removing(G), edited(LIVE, G), {}, {G: "drift"}),
        (removing(G, protect=(G,)), LIVE, {}, {G: "protected"}),
        (removing(F), LIVE, {}, {P: "update", F: "in-use"}),
        (removing(F, kept=[P]), LIVE, {}, {P: "forget", F: "in-use"}),
        (removing(kept=[G], protect=(G,)), edited(LIVE, G), {"prune": True}, {G: "forget"}),
        (removing(G), applied(git(*SPARES), LIVE), {}, {G: "delete"}),
        (removing(G), unstamped(LIVE, G), {"prune": True}, {}),
        (removing(F, G, P), LIVE, {}, dict.fromkeys(ALL, "delete")),
    ],
)
def test_an_entry_lifts_its_own_guard_and_no_other(desired, cluster, options, expected):
    made = planning.plan(desired, cluster, **options)
    assert expected == {
        str(c.address): c.block.guard if c.block else c.action for c in made.changes
    }
    assert "error" not in [found.severity for found in made.diagnostics]


def paste(folder, output, key, which=0):
    with folder.document("dectl.yaml") as project:
        project |= yaml.safe_load(re.findall(f"`({key}: .*?)`", output)[which])


def test_the_suggested_entry_retires_a_pipeline(world):
    world.establish()
    world.remove("pipelines")
    paste(world, world.dectl("plan").stderr, "removed")
    assert "listed under `removed`" in world.dectl("status").stdout
    assert world.apply().wrote == ["DELETE pipelines/thumbnails"]
    assert world.plan().json["changes"] == []


@pytest.mark.parametrize("giver_first", [True, False])
def test_a_pipeline_is_handed_over_in_either_order(world, giver_first):
    world.establish()
    guid = world.ui.read(PIPELINE)["guid"]
    taker = Folder(world.scratch / "taker")
    shutil.copytree(world.root / "pipelines", taker.root / "pipelines")
    config = yaml.safe_load((world.root / "dectl.yaml").read_text())
    taker.write("dectl.yaml", config | {"project": "taker"})
    there = f"-C {taker.root}"
    paste(taker, world.dectl(f"plan {there}").stdout, "adopt")
    assert world.dectl(f"drift {there}").code == 0
    world.remove("pipelines")
    paste(world, world.dectl("plan").stderr, "removed", which=1)
    if giver_first:
        running = world.ui.deployed(PIPELINE)
        assert len(world.apply().wrote) == 1
        assert world.ui.deployed(PIPELINE) == running
    world.apply(there)
    assert world.apply("--prune").wrote == []
    assert world.ui.read(PIPELINE)["guid"] == guid
    assert world.plan(there).json["changes"] == []
    assert PIPELINE not in world.dectl("plan").output + world.dectl("drift").output


def test_destroy_leaves_what_is_kept(world):
    world.establish()
    world.remove("pipelines")
    paste(world, world.dectl("plan").stderr, "removed", which=1)
    world.dectl(f"destroy --yes --target {PIPELINE}")
    assert world.ui.read(PIPELINE)["status"] == "Ready"
    assert PIPELINE not in world.dectl("status").stdout


@pytest.mark.parametrize("handed", ["pipeline", "function"])
def test_a_handover_never_joins_a_prefixed_pipeline_to_productions_objects(world, handed):
    world.establish()
    set_environment(world, name_prefix="stg-")
    world.apply("--allow twin")  # the same environment runs on without its prefix too
    with world.document("dectl.yaml") as project:
        if handed == "pipeline":
            former = f"{project['project']}/local/stg-"
            project |= {"project": "taker", "adopt": [{"object": PIPELINE, "from": former}]}
        else:
            project["removed"] = [{"object": "function/indexer", "keep": True}]
    world.remove("functions/indexer.yaml")
    world.remove("tests")
    assert "lost-prefix" in world.plan(code=1).codes
    world.edit("pipelines/thumbnails.yaml", "functions:indexer", "functions:stg-indexer")
    assert "lost-prefix" not in world.plan().codes


def test_a_pin_that_a_handover_drops_is_named():
    with World(example=None) as world:
        declare_fleet(world, 1)
        world.apply()
        release(world, "2.0")
        world.apply("--exclude pipeline/*")
        world.remove("functions")
        world.remove("triggers")
        with world.document("dectl.yaml") as project:
            taken = {"object": "pipeline/*", "from": "fleet/local"}
            project |= {"project": "taker", "adopt": [taken]}
        assert "loses its pin to revision 1 of function/ocr" in world.dectl("plan").output
