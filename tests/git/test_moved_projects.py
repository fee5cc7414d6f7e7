"""A project keeps its history when its folder moves."""

import subprocess

import pytest

FUNCTION = "functions/thumbnailer.yaml"


def move(world, old, new):
    (world.root / new).mkdir(parents=True, exist_ok=True)
    for name in ("dectl.yaml", "functions", "pipelines", "triggers"):
        world.git("mv", f"{old}/{name}", new)


def release(world, folder, old, new):
    world.edit(f"{folder}/{FUNCTION}", old, new)
    world.commit(f"Release {new}")
    world.apply(f"-C {folder}")
    world.settle()


@pytest.mark.parametrize(("old", "new"), [(".", "deploy"), ("a [1]", "b/c"), ("deploy", ".")])
def test_rollback_history_and_diff_reach_back_past_a_move(world, old, new):
    world.write(".gitignore", ".dectl/\n")
    world.commit("Start")
    if old != ".":
        move(world, ".", old)
    first = world.commit("Settle")
    world.apply(f"-C '{old}'")
    move(world, old, new)
    assert world.dectl(f"diff -C {new} --base HEAD -o json").json["changes"] == []
    world.write(f"{new}/dectl.yaml", "# A long remark.\n" * 200 + world.read(f"{new}/dectl.yaml"))
    world.commit("Move")
    release(world, new, "1.0.0", "1.1.0")

    history = world.dectl(f"history -C {new}").stdout
    assert [word in history for word in ("Release", "Move", "Start")] == [True, False, True]
    assert world.plan(f"-C {new} --ref {first}").actions["function/thumbnailer"] == "update"
    run = world.dectl(f"rollback -C {new} pipeline/thumbnails --yes -o json")
    assert run.code == 0, run.output
    assert world.simulator.running("thumbnails")["thumbnailer"].endswith("1.0.0")
    subprocess.run(run.json["next_step"], shell=True, cwd=world.root, check=True)
    assert "1.0.0" in world.read(f"{new}/{FUNCTION}")


@pytest.mark.parametrize("is_renamed", [True, False])
def test_a_copy_or_a_successor_does_not_inherit_a_past(world, is_renamed):
    world.commit()
    move(world, ".", "old")
    before = world.commit()
    move(world, "old", "new")
    if is_renamed:
        with world.document("new/dectl.yaml") as settings:
            settings["project"] = "another"
    else:
        world.git("checkout", "HEAD", "--", "old")
    world.commit()
    assert "has no files at" in world.plan(f"-C new --ref {before}", code=1).stderr
