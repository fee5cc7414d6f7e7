"""Which pipeline goes in which wave, in a first run and in a rerun."""

from dataclasses import replace

import pytest
from support.planning import (
    altered,
    applied,
    edited,
    function,
    git,
    holding,
    pipeline,
    plan,
    schedule,
    secret,
)

from dectl.model.address import Address
from dectl.model.cluster.observed import State, Status
from dectl.model.files.rollout import RolloutPolicy

ERROR, ROLLING = Status(State.ERROR, "crashed"), Status(State.IN_PROGRESS)


def fleet(tag="1", waves=None, names="abcdefgh", commit=None, **fields):
    policy = RolloutPolicy.parse({} if waves is None else {"waves": list(map(str, waves))})
    pipelines = [pipeline(name, "function/f", **fields) for name in names]
    return git(function("f", image_tag=tag), *pipelines, rollout=policy, commit=commit or tag * 12)


RUNNING = applied(fleet())


def reached(names, desired=None, cluster=RUNNING):
    return applied(desired or fleet("2"), cluster, targets=tuple(f"pipeline/{n}" for n in names))


def drawn(made):
    """Such as `a | bc`."""
    return " | ".join("".join(each.name for each in wave) for wave in made.waves.members)


def actions(made):
    return {change.address.name: change.action for change in made.changes}


@pytest.mark.parametrize(
    ("waves", "expected"),
    [
        (None, "a | bcdefgh"),
        ([], ""),
        ([1, "25%"], "a | bc | defgh"),
        (["1%", "30%"], "a | bcd | efgh"),
        (["pipeline/[gh]", 1], "gh | a | bcdef"),
        ([1, "pipeline/a"], "b | a | cdefgh"),
        ([1, "pipeline/*"], "a | bcdefgh"),
        (["pipeline/none", 2], "a | b | cdefgh"),
        ([99, 1], "a | bcdefgh"),
    ],
)
def test_a_first_run(waves, expected):
    assert drawn(plan(fleet("2", waves), RUNNING)) == expected


@pytest.mark.parametrize(
    ("waves", "done", "sick", "expected"),
    [
        (None, "", "g", "g | abcdefh"),
        (None, "a", "", "a | bcdefgh"),
        (None, "a", "g", "g | bcdefh"),
        ([1, "25%"], "a", "", "a | b | cd | efgh"),
        ([1, "25%"], "ab", "", "a | c | de | fgh"),
        ([1, "25%"], "a", "c", "c | b | de | fgh"),
        ([1, "25%"], "", "h", "h | a | bc | defg"),
        (["pipeline/h", 2], "", "c", "c | h | ab | defg"),
        (["pipeline/h", 2], "h", "", "h | ab | cdefg"),
    ],
)
@pytest.mark.parametrize("trouble", [{"status": ERROR}, {"status": ROLLING}, "not deployed"])
def test_a_rerun_starts_with_those_that_have_the_image(waves, done, sick, trouble, expected):
    cluster = reached(done + sick)
    for address in (f"pipeline/{name}" for name in sick):
        old = {"deployed": RUNNING.objects[Address.parse(address)].deployed, "deployed_revision": 1}
        cluster = altered(cluster, address, **(old if trouble == "not deployed" else trouble))
    assert drawn(plan(fleet("2", waves), cluster)) == expected


@pytest.mark.parametrize(
    ("waves", "expected"),
    [
        ([1, "25%"], "h | a | bc | defg"),
        (["14%"], "h | a | bcdefg"),
        (["pipeline/h", 2], "h | ab | cdefg"),
        (None, "h | abcdefg"),
    ],
)
def test_one_that_had_the_image_before_is_looked_at_first_and_takes_no_place(waves, expected):
    cluster = reached("h", fleet("2", commit="c" * 12))
    made = plan(fleet("2", waves), cluster)
    assert drawn(made) == expected
    assert actions(made)["h"] == "verify"


@pytest.mark.parametrize(
    ("waves", "done", "busy", "expected"),
    [
        (None, "", "eg", "e | abcdfgh"),
        ([2], "", "e", "e | a | bcdfgh"),
        ([], "", "e", ""),
        (["pipeline/[gh]"], "", "eg", "gh | abcdef"),
        (["pipeline/[gh]"], "", "e", "gh | e | abcdf"),
        (None, "ab", "be", "b | cdefgh"),
        (None, "a", "e", "a | e | bcdfgh"),
    ],
)
def test_one_with_traffic_has_the_image_before_the_rest(waves, done, busy, expected):
    cluster = reached(done) if done else RUNNING
    assert drawn(plan(fleet("2", waves), cluster, busy=busy)) == expected


def test_one_that_fails_its_events_already_does_not_lead():
    assert drawn(plan(fleet("2"), RUNNING, busy="ce", failing="c")) == "e | abcdfgh"


@pytest.mark.parametrize("waves", [None, [], [1, 2]])
def test_a_held_image_is_judged_again_where_it_failed_and_goes_nowhere_else(waves):
    cluster = replace(reached("g"), records=holding(RUNNING, fleet("2"), "pipeline/g").records)
    made = plan(fleet("2", waves), cluster)
    assert actions(made)["g"] == "verify"
    blocked = {c.address.name: c.block.guard for c in made.changes if c.block}
    assert blocked == dict.fromkeys("abcdefh", "hold")


def test_a_fix_goes_first_to_the_one_that_still_runs_the_held_image():
    cluster = replace(reached("g"), records=holding(RUNNING, fleet("2"), "pipeline/g").records)
    assert drawn(plan(fleet("3"), cluster)) == "g | abcdefh"


def test_another_edit_does_not_hide_the_failed_image():
    cluster = altered(reached("g"), "pipeline/g", status=ERROR)
    assert drawn(plan(fleet("2", description="more"), cluster)) == "g | abcdefh"


def test_an_edit_of_every_file_goes_in_waves_only_if_they_are_set():
    assert drawn(plan(fleet(description="new"), RUNNING)) == ""
    desired = fleet(waves=[1, 2], commit="b" * 12, description="new")
    assert drawn(plan(desired, RUNNING)) == "a | bc | defgh"
    assert drawn(plan(desired, reached("a", desired))) == "b | cd | efgh"


def test_a_redeploy_does_not_count_the_others_as_done():
    cluster = reached("abcdefgh")
    assert drawn(plan(fleet("2", [1]), cluster, redeploy=("pipeline/[gh]",))) == "g | h"


@pytest.mark.parametrize("waves", [None, [1]])
def test_one_that_is_blocked_down_or_new_is_no_canary(waves):
    down = altered(RUNNING, "pipeline/a", status=ERROR)
    assert drawn(plan(fleet("2", waves), down)) == "b | acdefgh"
    assert drawn(plan(fleet("2", waves), edited(RUNNING, "pipeline/a"))) == "b | cdefgh"
    grown = fleet("2", waves, names="0abcdefgh")
    assert drawn(plan(grown, RUNNING)) == "a | bcdefgh"
    assert drawn(plan(grown, reached("0", grown), busy="a")) == "0 | a | bcdefgh"


def test_nothing_follows_a_named_canary_or_a_failure_that_is_blocked():
    assert len(plan(fleet("2", ["pipeline/h"]), edited(RUNNING, "pipeline/h")).stopped_by()) == 7
    failed = edited(altered(reached("g"), "pipeline/g", status=ERROR), "pipeline/g")
    for waves in (None, [1, 2]):
        made = plan(fleet("2", waves), failed)
        assert set(map(str, made.stopped_by().values())) == {"pipeline/g"}
        assert not made.has_work


def test_leaving_a_failure_out_does_not_get_past_it():
    cluster = altered(reached("ab"), "pipeline/b", status=ERROR)
    made = plan(fleet("2"), cluster, excludes=("pipeline/b",))
    assert drawn(made) == "b | cdefgh"
    assert actions(made)["b"] == "verify"
    assert drawn(plan(fleet("2", ["50%"]), RUNNING, targets=("pipeline/[e-h]",))) == "e | f | gh"


def test_a_rollback_has_no_waves():
    assert drawn(plan(fleet("1", [1]), reached("abcdefgh"), rollback=True)) == ""


def test_by_default_a_pipeline_waits_only_for_the_images_that_it_shares():
    def project(tag):
        uses = {"a": "f", "b": "f", "c": "g", "d": "fg", "e": "h"}
        pipelines = (pipeline(p, *(f"function/{f}" for f in fs)) for p, fs in uses.items())
        return git(*(function(name, image_tag=tag) for name in "fgh"), *pipelines)

    made = plan(project("2"), applied(project("1")))
    assert drawn(made) == "ac | bd"
    after = {a.name: [each.name for (each,) in groups] for a, groups in made.waves.after.items()}
    assert {name: first for name, first in after.items() if first} == {"b": ["a"], "d": ["a", "c"]}


def test_the_plan_says_that_triggers_and_secrets_do_not_wait():
    def project(value):
        pipelines = [pipeline(name, "function/f", "trigger/t", "secret/s") for name in "ab"]
        shared = function("f"), schedule("t", cron_schedule=f"0 {value} * * *"), secret("s", value)
        return replace(git(*shared, *pipelines), rollout=fleet(waves=[1]).rollout)

    notes = plan(project("2"), applied(project("1"))).diagnostics
    named = {note.message.split()[0] for note in notes if note.code == "not-in-waves"}
    assert named == {"trigger/t", "secret/s"}


def test_a_wave_is_one_group_for_all_who_wait():
    names = [f"p{number:03}" for number in range(200)]
    made = plan(fleet("2", ["50%"], names), applied(fleet(names=names)))
    assert list(map(len, made.waves.members)) == [1, 99, 100]
    assert len({id(groups[1]) for groups in made.waits_for.values() if groups[1:]}) == 2
