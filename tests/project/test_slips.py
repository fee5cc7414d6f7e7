"""A slip in a flag or a file stops the run, and what is rightly written still passes."""

import itertools
import json
from types import SimpleNamespace

import pytest
from support.folder import REPOSITORY
from support.world import World

from dectl.project.templates.capped import CappedEnvironment

PIPELINE, TRIGGER = "pipelines/thumbnails.yaml", "triggers/new-photo.yaml"


def found(world, command="validate"):
    run = world.dectl(f"{command} -o json")
    return run.code, run.codes


def describe(world, text, path=PIPELINE):
    with world.document(path) as document:
        document["description"] = text


@pytest.fixture
def previews(world):
    with world.document("dectl.yaml") as config:
        preview = {"extends": "local", "name_prefix": "{{ prefix }}"}
        config["environments"]["preview"] = preview
        config["vars"]["prefix"] = "pr-{{ pr | default(0) }}-"
    describe(world, "Not for a pr")
    world.commit()
    world.apply()
    return world


@pytest.mark.parametrize(
    "command",
    [
        "destroy --yes",
        "apply --yes",
        "rollback --yes",
        "forget pipeline/thumbnails --yes",
        "status",
        "history",
        "render",
        "validate",
        "set bucket=b",
        "plan --all",
        "validate --all",
    ],
)
def test_a_var_that_the_environment_does_not_use_is_an_error(previews, command):
    run = previews.dectl(f"{command} --var pr=42", env={"DECTL_ENV": "local"})
    assert (run.code, run.writes) == (1, [])
    assert "local does not use --var pr" in run.output


def test_a_previews_number_never_destroys_another_environment(previews):
    describe(previews, "{{ pr | default('main') }}")
    run = previews.dectl("destroy --yes --var pr=42")
    assert (run.code, run.writes) == (1, [])
    assert "chooses a copy of preview" in run.output
    assert previews.dectl("destroy --yes -e preview --var pr=42").code == 0


@pytest.mark.parametrize(
    "command",
    [
        "validate",
        "status --all-envs",
        "diff --against preview",
        "diff -e preview --against local",
        "set --from preview bucket",
    ],
)
def test_it_is_enough_that_one_environment_uses_a_var(previews, command):
    run = previews.dectl(f"{command} --var pr=42")
    assert run.code == 0, run.output
    assert "[unused-variable]" in previews.dectl(f"{command} --var pr=42 --var rp=1").output


def test_a_var_that_only_an_earlier_commit_uses_serves_what_looks_back(world):
    describe(world, "{{ note }}")
    first = world.commit()
    world.apply("--var note=old")
    describe(world, "new")
    world.commit()
    world.apply()
    assert found(world, "plan --var note=old") == (1, ["unused-variable"])
    for command in ("history", f"plan --ref {first}", f"rollback --yes --to {first}"):
        run = world.dectl(f"{command} --var note=old")
        assert run.code == 0, run.output
    assert "old" in json.dumps(run.body(next(w for w in run.wrote if w.endswith("thumbnails"))))


def test_null_unsets_an_inherited_variable(world):
    with world.document("dectl.yaml") as config:
        config["environments"]["local"]["vars"] |= {"canary": "rc1", "bucket": "own"}
        config["environments"]["staging"] = {
            "extends": "local",
            "name_prefix": "s-",
            "vars": {"canary": None, "bucket": None},
        }
    describe(world, "{{ canary | default('stable') }} in {{ bucket }}")
    assert "rc1 in own" in world.dectl("render").stdout
    assert "stable in photos" in world.dectl("render -e staging").stdout


def rule(world, each, require):
    with world.document("dectl.yaml") as config:
        config["rules"] = {"ours": {"each": each, "require": require}}
        config["environments"]["prod"] = {"extends": "local", "url": "sim:p", "vars": {"cap": 1}}


@pytest.mark.parametrize("command", ["validate", f"validate {PIPELINE}", "apply --yes"])
def test_a_rule_on_functions_sees_a_canary(world, command):
    rule(world, "function", "'rc' not in function.image_tag")
    assert found(world) == (0, [])
    with world.document(PIPELINE) as pipeline:
        pipeline["manifest"]["function_deployments"][0]["image_tag"] = "2-rc1"
    run = world.dectl(command)
    assert (run.code, run.writes) == (1, [])
    assert "canary 2-rc1 of pipeline/thumbnails" in run.output


@pytest.mark.parametrize(
    ("each", "require", "spelling"),
    [
        ("trigger", "'ElementDeleted' not in trigger.events", "ObjectRemoved:*"),
        ("trigger", "trigger.events != ['objectremoved']", "ObjectRemoved:*"),
        ("trigger", "trigger.type is ne('Cron')", "Schedule"),
        ("function", "true or function.architecture not in ['arm64']", '"arm"'),
        ("deployment", "true or deployment.config.log_level != 'debug'", "DEBUG"),
        ("link", "environment != 'production' or false", "prod"),
        ("link", "environment not in ['prod', 'locl'] or true", "local"),
        ("link", "true or bukcet == 'a'", "bucket"),
        ("link", "true or lnk.topic == 'a'", "link"),
    ],
)
def test_a_rule_that_can_never_fail_is_told_the_right_spelling(world, each, require, spelling):
    rule(world, each, require)
    run = world.dectl("validate -o json")
    assert (run.code, run.codes) == (1, ["bad-rule"])
    assert spelling in run.json["diagnostics"][0]["hint"]


@pytest.mark.parametrize(
    "require",
    [
        "'ObjectRemoved:*' not in trigger.events",
        "environment != 'prod' or cap == 1",
        "'x' not in environment and 'Z' not in trigger.type",
        "optional is not defined or optional == range(2)",
    ],
)
def test_a_sound_rule_passes(world, require):
    rule(world, "trigger", require)
    assert found(world, "validate --strict") == (0, [])


def test_compiling_counts_towards_the_cap_on_time(world, monkeypatch):
    spent, compile_tree = [], CappedEnvironment.capped
    clock = SimpleNamespace(monotonic=lambda: 0, thread_time=lambda: len(spent))
    monkeypatch.setattr("dectl.project.limits.time", clock)
    monkeypatch.setattr(CappedEnvironment, "capped", lambda *a: spent.append(1) or compile_tree(*a))
    with world.document(PIPELINE) as pipeline:
        pipeline["tags"] = [f"{{{{ 'compiled-{n}' }}}}" for n in range(20)]
    assert "10 seconds in all" in world.dectl("validate").output


def test_brief_templates_add_up_to_the_cap_on_time(world, monkeypatch):
    ticks = itertools.count(step=0.1)
    clock = SimpleNamespace(monotonic=lambda: 0, thread_time=lambda: next(ticks))
    monkeypatch.setattr("dectl.project.limits.time", clock)
    with world.document(PIPELINE) as pipeline:
        pipeline["tags"] = ["{{ bucket }}"] * 200
    assert "10 seconds in all" in world.dectl("validate").output


@pytest.mark.parametrize(
    ("branch", "expected"), [("main", (0, [])), ("mian", (1, ["require-branch"]))]
)
def test_a_required_branch_that_the_clone_lacks_is_a_finding(world, branch, expected):
    with world.document("dectl.yaml") as config:
        config["environments"]["local"]["require"] = {"branch": branch}
    world.commit()
    assert found(world, "validate --strict") == expected


def test_settings_for_a_local_run_are_no_secret(world):
    world.write("config.yaml", "envs: {API_TOKEN: hunter2}\n")
    run = world.dectl("validate config.yaml")
    assert (run.code, "hunter2" in run.output) == (1, False)
    assert "not a DataEngine object" in run.output


def test_a_new_registry_is_told_how_to_refresh_the_fixture():
    with World(example=None) as world:
        world.backends.clear()
        function = (REPOSITORY / "examples/policy/functions/ocr.yaml").read_text("utf-8")
        world.write("ocr.yaml", function.replace("sim", "quay"))
        assert world.dectl("init").code == 0
        world.write("new.yaml", function.replace("sim", "hub").replace("ocr", "new"))
        assert "sim.yaml, or delete that file and run `dectl init`" in world.plan(code=1).output
        world.remove("sim.yaml")
        assert world.dectl("init").code == 0
        world.apply()


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"include": ["pipelnes/*.yaml", "functions", "triggers"]}, "misspelt-pattern"),
        ({"exclude": ["pipelines/thumbnails.yml"]}, "misspelt-pattern"),
        ({"vars": {"bucket": "a", "registry": "sim", "tags.ocr": "2"}}, "unused-variable"),
        ({"vars": {"bucket": "a", "registry": "sim", "note": "a\xa0"}}, "no-break-space"),
    ],
)
def test_a_setting_that_misses_its_aim_stops_an_apply_but_not_a_look(world, settings, code):
    with world.document("dectl.yaml") as config:
        config |= settings
    assert found(world, "apply --yes") == (1, [code])
    assert world.dectl("status").code == 0


def test_a_pattern_for_files_that_may_come_is_only_a_warning(world):
    with world.document("dectl.yaml") as config:
        config["exclude"] = ["node_modules/", "pipelines/*.json"]
    assert found(world) == (0, ["matches-nothing"] * 2)


def test_a_filter_with_a_star_must_be_allowed(world):
    world.edit(TRIGGER, "name_suffix: .jpg", "name_suffix: '*.jpg'")
    assert found(world, "plan") == (1, ["literal-filter"])
    world.edit("dectl.yaml", "environments:", "lint: {literal-filter: off}\nenvironments:")
    assert found(world, "plan") == (0, [])


def test_set_refuses_a_misspelt_variable(world):
    before = world.read("dectl.yaml")
    assert found(world, "set bukcet=scans") == (1, ["unused-variable"])
    assert world.read("dectl.yaml") == before
