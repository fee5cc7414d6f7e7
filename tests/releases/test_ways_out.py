"""After a failure, the advice covers every function and pipeline that has the held image."""

import re

import pytest
from support.advice import paste
from support.fleet import SOURCE, declare_pipeline, release
from support.releases import RATE, ship, start, tags

NEW = "pipeline/newcomer"


def declare_copy(world, tag):
    image = {"container_registry": "sim", "artifact_source": SOURCE, "image_tag": tag}
    world.write("functions/copy.yaml", {"name": "copy", **image})


@pytest.mark.parametrize(
    ("ocr", "copy", "good"),
    [
        (None, None, ["1.0", "0.9"]),
        ("first", None, ["1.0", "0.9"]),
        (None, "second", ["1.0", "0.9"]),
        ("first", "second", ["1.0", "0.9"]),
        ("first", "first", ["1.0", "1.0"]),
    ],
)
def test_the_edit_takes_a_shared_image_from_both_functions(world, ocr, copy, good):
    """Each function has its tag in the named variable, or else in its own file."""

    def declare(first, second):
        release(world, f"{{{{ {ocr} }}}}" if ocr else first)
        declare_copy(world, f"{{{{ {copy} }}}}" if copy else second)
        with world.document("dectl.yaml") as project:
            project["vars"] = {name: tag for name, tag in ((ocr, first), (copy, second)) if name}
        world.commit()

    start(world, 2)
    declare_pipeline(world, "scans-02", function_vrn="vast:dataengine:functions:copy")
    declare(*good)
    world.apply()
    declare("bad", "bad")
    paste(world, world.apply("-o json", code=3).json["take_back"])
    world.commit()
    assert world.apply("-o json").json["holds"] == []
    assert tags(world) == good


@pytest.mark.parametrize("variable", [False, True])
@pytest.mark.parametrize("first", ["2.0", "1.0"])
def test_the_way_back_keeps_a_good_release_that_came_after_the_hold(world, variable, first):
    """The failed pipeline, `first`, takes the good release too, or is pinned and stays behind."""

    def ask_for(tag):
        release(world, "{{ tag }}" if variable else tag)
        with world.document("dectl.yaml") as project:
            project["vars"] = {"tag": tag}
        world.commit()

    start(world, 2)
    ask_for("fails")
    world.apply(code=3)
    if first == "1.0":
        declare_pipeline(world, "scans-01", image_tag="1.0")
        ask_for("1.0")
        world.apply()
    ask_for("2.0")
    world.apply()
    ask_for("never-applied")
    ask_for("fails")
    paste(world, world.apply("-o json", code=3).json["take_back"])
    world.commit()
    world.apply()
    assert tags(world) == [first, "2.0"]


def test_what_waits_for_a_fixed_pipeline_is_said_to_follow_and_does(world):
    start(world, 2)
    ship(world, "big", code=3)
    declare_pipeline(world, "scans-01", resources={"max_memory": "2Gi"})
    declare_pipeline(world, "scans-02", resources={"max_memory": "2Gi"})
    world.commit()
    output = world.apply().output
    assert "this change follows once pipeline/scans-01 passes with the image." in output
    assert "so the others can follow" in output
    assert "cluster has changed" not in output
    assert tags(world) == ["big"] * 2


def strand_a_new_pipeline(world, options="--rollback-on-failure", **settings):
    """Fail a release beside a new pipeline, which has no events that could show the fault."""
    start(world, 2, traffic={"scans-01": RATE, "scans-02": RATE}, **settings)
    declare_pipeline(world, "newcomer")
    failed = ship(world, "fails", options, code=3)
    assert tags(world) == ["fails", "1.0", "1.0"]
    return failed


@pytest.mark.parametrize(
    ("options", "settings"),
    [("--rollback-on-failure", {}), ("", {"rollout": {"on_failure": "rollback"}})],
)
def test_a_new_pipeline_that_stays_on_a_held_image_is_named_until_a_fix(world, options, settings):
    warning = f"{NEW} stays on the held image acme/ocr:fails"
    assert warning in strand_a_new_pipeline(world, options, **settings).output
    assert warning in str(world.apply(f"{options} -o json", code=3).json)
    assert "held image" not in ship(world, "2.0", code=0).output
    assert tags(world) == ["2.0"] * 3


def test_the_suggested_command_stops_the_new_pipeline_and_it_stays_stopped(world):
    [stop] = re.findall(r"`(dectl destroy .*)`", strand_a_new_pipeline(world).output)
    paste(world, f"{stop} --yes")
    assert "stays on" not in world.apply(code=3).output
    assert tags(world) == [None, "1.0", "1.0"]


def test_a_check_fails_while_a_new_pipeline_runs_a_held_image(world):
    strand_a_new_pipeline(world)
    check = world.dectl("status --check -o json")
    assert check.code == 2, check.output
    assert [problem["address"] for problem in check.json["problems"]] == [NEW]
    ship(world, "2.0", code=0)
    assert world.dectl("status --check").code == 0
