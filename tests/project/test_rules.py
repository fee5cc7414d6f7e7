"""A team's own rules speak like any other finding, and a slip in one is never a pass."""

import itertools
import json
from functools import reduce
from types import SimpleNamespace

import pytest
from support.folder import REPOSITORY

from dectl.model.address import Kind
from dectl.model.forms.fields import Fields
from dectl.model.forms.kinds import KINDS
from dectl.project.limits import MAX_DEPTH, Budget, TooLargeError, size_of
from dectl.project.templates.conditions import Condition
from dectl.project.templates.values import BadTemplateError

PIPELINE, FUNCTION = "pipelines/invoices.yaml", "functions/ocr.yaml"
TRIGGER = "triggers/new-scan.yaml"
CAP = "deployment.resources.max_memory | quantity <= memory_cap | quantity"


def parts_of(name, deployment):
    config = {"environment_variables": [{"name": "A", "value": ""}]}
    manifest = {"config": config, "function_deployments": [deployment]}
    pipeline = Fields(KINDS[Kind.PIPELINE].fields, {"name": name, "manifest": manifest})
    return {"pipeline": pipeline, "d": pipeline["manifest"]["function_deployments"][0]}


def holds(expression):
    parts = parts_of("flow", {"name": "a", "resources": {"max_cpu": "2"}})
    return Condition(expression, {}, Budget()).holds(parts)


@pytest.mark.parametrize(
    "expression",
    [
        "'512Mi' | quantity < '4Gi' | quantity < '16Gi' | quantity",
        "'1G' | quantity < '1Gi' | quantity == '1024Mi' | quantity",
        "'1k' | quantity == '1e3' | quantity == 1000 | quantity == '1Ki' | quantity - 24",
        "'1M' | quantity == 1000000",
        "'100m' | quantity >= 0.1 == 0.1 | quantity",
        "'100m' | quantity * 3 == '300m' | quantity",
        "d.resources.max_cpu | quantity == 2",
        "d.resources.max_memory == '256Mi'",
        "d['resources'].autoscaling.concurrency.target == 20",
        "d.resources.autoscaling.rps is not defined",
        "d.resources.timeout is undefined and 'timeout' not in d.resources",
        "d.resources.timeout | default(5) == d.resources.get('timeout', 5)",
        "pipeline.tags == [] and pipeline.tags is not defined",
        "d.config.environment_variables | selectattr('name', 'eq', 'A') | length == 0",
        "pipeline.manifest.function_deployments | map(attribute='resources.num_workers') | sum > 9",
        "d.config.event_batching is not defined and 'event_batching' not in d.config",
        "d.config.event_batching | length == 0 and d.resources.autoscaling is defined",
        "d.resources | attr('max_memory') == '256Mi'",
        "'256Mi' in d.resources | tojson",
        "pipeline.manifest.config.environment_variables == [{'name': 'A', 'value': ''}]",
        "optional | default(1) == 1",
        "'1.10' != '1.1' and ['2', '1'] | sort | first | int == 1 and 'a' in ['a', 1]",
        "['16Gi', '512Mi'] | map('quantity') | max == '16Gi' | quantity",
    ],
)
def test_a_true_condition_and_its_opposite(expression):
    assert holds(expression) is True
    assert holds(f"not ({expression})") is False


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("1 <", "unexpected"),
        ("true true", "unexpected"),
        ("{{ true }}", "without {{ }}"),
        ("pipeline.name != '{{ name }}'", "without {{ }}"),
        ("1 | quantiy == 1", "quantiy"),
        ("pipelin.name != 'x'", 'mean "pipeline"'),
        ("typo not in []", "undefined"),
        ("typo is not none", "undefined"),
        ("d.resources.max_memroy != '1Gi'", 'mean "max_memory"'),
        ("d.resources.timout is not defined", 'mean "timeout"'),
        ("d.resources.timout | default(0) < 9", 'mean "timeout"'),
        ("d.resources.get('timout', 0) < 9", 'mean "timeout"'),
        ("'timout' not in d.resources", 'mean "timeout"'),
        ("[d] | selectattr('nam', 'defined') | length == 0", 'mean "name"'),
        ("true or d.resources.timout < 9", 'mean "timeout"'),
        ("false and d['resources']['timout'] < 9", 'mean "timeout"'),
        ("true if true else pipeline.nmae.startswith('a')", 'mean "name"'),
        ("d.resources | attr('timout') is not defined", 'mean "timeout"'),
        ("pipeline.manifest.config.environment_variables[0].vaule is defined", 'mean "value"'),
        ("d.config.environment_variables[0].value == 'x'", "the list is empty"),
        ("link.config.retries | default(0) < 1", "each: link"),
        ("d.name.typo is not defined", "typo"),
        ("d.resources.timeout != 0", "timeout is not set"),
        ("d.resources.timeout is not none", "timeout is not set"),
        ("d.resources.max_memory <= '4Gi'", "as text"),
        ("d.resources.max_memory is le('4Gi')", "as text"),
        ("d.resources.max_memory | quantity != '4Gi'", "not text"),
        ("d.resources.max_cpu != '2'", "two spellings"),
        ("d.resources.max_cpu not in ['1', '2']", "two spellings"),
        ("d.resources.max_memory | quantity not in ['256Mi']", "not text"),
        ("d.resources.max_cpu | float <= 1", "for text"),
        ("d.resources.max_memory | int <= 1", "for text"),
        ("['16Gi', '512Mi'] | max | quantity < 1", "for text"),
        ("[d] | sort(attribute='resources.max_memory') | length == 1", "for text"),
        ("pipeline.tags != 'a'", "with a list"),
        ("d.config.environment_variables.DEBUG is not defined", "selectattr"),
        ("{} | combine({}, recursive=true) == {}", "always merges"),
        ("'4GB' | quantity > 1", "not an amount"),
        ("true | quantity > 0", "not an amount"),
        ("pipeline.tags > 1", "not supported"),
        ("1 / 0 == 1", "zero"),
        ("pipeline.name", "neither true nor false"),
        ("'false'", "neither true nor false"),
        ("true if false", "else"),
        ("''.__class__ is defined", "unsafe"),
        ("range(10 ** 9) | length > 0", "range has over"),
        ("'x' * 10 ** 9 != ''", "characters"),
        ("([pipeline] * 100000) | string != ''", "characters"),
    ],
)
def test_a_slip_is_an_error(expression, words):
    with pytest.raises((BadTemplateError, TooLargeError)) as problem:
        holds(expression)
    assert words in " ".join(map(str, problem.value.args))


@pytest.fixture
def policy(world):
    for folder in ("functions", "triggers", "pipelines", "tests"):
        world.remove(folder)
    world.copy(REPOSITORY / "examples" / "policy")
    return world


def findings(world, command="validate -e prod"):
    found = world.dectl(f"{command} -o json").json["diagnostics"]
    return [(d["severity"], d["code"], d["file"], d["line"]) for d in found]


def test_the_example_passes(policy):
    assert findings(policy, "validate") == []


@pytest.mark.parametrize(
    ("rule", "file", "old", "new", "line"),
    [
        ("memory-cap", PIPELINE, "512Mi", "16Gi", 10),
        ("retries-in-production", PIPELINE, "retries: 3", "retries: 0", 14),
        ("dead-letters-only", TRIGGER, "type:", "topic: dead-letters\nbroker_name: b\ntype:", 1),
        ("allowed-registry", FUNCTION, "sim", "elsewhere", 1),
        ("owner-tag", PIPELINE, "owner:", "co-owner:", 1),
    ],
)
def test_each_rule_of_the_example_can_fail(policy, rule, file, old, new, line):
    policy.edit(file, old, new)
    assert findings(policy) == [("error", rule, file, line)]


def test_each_environment_is_judged_by_its_own_variables(policy):
    policy.edit("dectl.yaml", "  prod:\n", "  prod:\n    vars: {memory_cap: 1Mi}\n")
    assert findings(policy, "validate -e local") == []
    assert findings(policy, "validate") == [("error", "memory-cap", PIPELINE, 10)]


@pytest.mark.parametrize(
    ("old", "new", "hint"),
    [
        ("  prod:\n", "  prod:\n    rules: {a: {each: link, require: 'true'}}\n", "at the top"),
        ("\nrules:", "\nrequire: {clean: true}\nrules:", "to one environment"),
        ("\nrules:", "\nprune: true\nrules:", "to one environment"),
    ],
)
def test_a_setting_at_the_wrong_level_is_told_its_place(policy, old, new, hint):
    policy.edit("dectl.yaml", old, new)
    [found] = policy.dectl("validate -o json").json["diagnostics"]
    assert found["code"] == "unknown-key"
    assert found["hint"].startswith(f"It belongs {hint}")


def test_an_environment_sets_its_own_levels(policy):
    policy.edit(PIPELINE, "owner:", "team:")
    policy.edit("dectl.yaml", "\nrules:", "\nlint: {owner-tag: off}\nrules:")
    assert findings(policy, "validate -e local") == [("warning", "owner-tag", PIPELINE, 1)]
    assert findings(policy) == []
    policy.edit("dectl.yaml", "owner-tag: warning", "owner-tags: warning")
    assert 'Did you mean "owner-tag"?' in policy.dectl("validate").output


@pytest.mark.parametrize("level", ["error", "warning", "off"])
def test_a_broken_rule_is_an_error_at_any_level(policy, level):
    policy.edit("dectl.yaml", "max_memory", "max_memroy")
    policy.edit("dectl.yaml", "\nrules:", f"\nlint: {{memory-cap: {level}}}\nrules:")
    assert findings(policy) == [("error", "bad-rule", "dectl.yaml", 13)]


@pytest.mark.parametrize("name", ["link-cycle", "too-large"])
def test_a_rule_cannot_take_a_built_in_name(policy, name):
    policy.edit("dectl.yaml", "memory-cap:", f"{name}:")
    assert findings(policy) == [("error", "bad-rule", "dectl.yaml", 10)]


def test_for_each_items_share_a_finding(policy):
    policy.edit(PIPELINE, "name: invoices", 'for_each: [x, y, z]\nname: "{{ item }}"')
    run = policy.dectl("validate --var memory_cap=1Mi -o json")
    [found] = run.json["diagnostics"]
    assert found["message"].startswith("deployment ocr of pipeline/x and 2 more: Ask the")


@pytest.mark.parametrize("condition", ["false", "1 <"])
def test_a_rule_stops_plan_and_apply_but_nothing_that_looks_back(policy, condition):
    policy.commit("Begin")
    policy.apply()
    policy.edit("dectl.yaml", CAP, json.dumps(condition))
    policy.commit("Forbid it")
    policy.plan(code=1)
    assert policy.dectl("plan --ref HEAD~1").code == 1
    assert policy.apply(code=1).wrote == []
    for command in ("drift", "status", "rollback --to HEAD --yes"):
        assert policy.dectl(command).code == 0, command


@pytest.mark.parametrize(
    ("condition", "field"),
    [
        ("deployment['resources']['min_memory'] == '1Mi'", "resources.min_memory"),
        ("deployment.resources.min_memory.endswith('Gi')", "resources.min_memory"),
        ("pipeline.description == 'other'", "description"),
    ],
)
def test_an_inherited_value_is_traced_however_the_rule_names_it(policy, condition, field):
    defaults = "{deployment: {resources: {min_memory: 64Mi}}, pipeline: {description: Ours}}"
    policy.edit("dectl.yaml", "\nrules:", f"\ndefaults: {defaults}\nrules:")
    policy.edit("dectl.yaml", CAP, json.dumps(condition))
    [found] = policy.dectl("validate -e prod -o json").json["diagnostics"]
    assert found["hint"].endswith(f"\n{field} comes from the defaults at dectl.yaml:9.")


def test_a_number_counts_as_a_level_of_a_value():
    deepest = reduce(lambda inner, _: [inner], range(MAX_DEPTH), 1)
    assert size_of(deepest) > 0
    with pytest.raises(TooLargeError, match="levels"):
        size_of([deepest])


def test_brief_evaluations_add_up_to_the_cap_on_time(monkeypatch):
    ticks = itertools.count(step=0.001)
    clock = SimpleNamespace(monotonic=lambda: next(ticks), thread_time=lambda: next(ticks))
    monkeypatch.setattr("dectl.project.limits.time", clock)
    condition, parts = Condition("d.name == 'a'", {}, Budget()), parts_of("flow", {"name": "a"})
    with pytest.raises(TooLargeError, match="seconds in all"):
        all(condition.holds(parts) for _ in range(20_000))


def test_rules_see_the_projects_defaults_and_levels_are_inherited(policy):
    defaults = "defaults: {deployment: {resources: {max_memory: 8Gi}}}"
    policy.edit("dectl.yaml", "\nrules:", f"\n{defaults}\nrules:")
    assert findings(policy) == []
    policy.edit(PIPELINE, "      resources: {max_memory: 512Mi}\n", "")
    assert findings(policy) == [("error", "memory-cap", PIPELINE, 10)]
    assert "max_memory comes from the defaults at dectl.yaml:9." in policy.dectl("validate").output
    policy.edit("dectl.yaml", "owner-tag: warning", "memory-cap: warning")
    policy.edit("dectl.yaml", "  prod:\n", "  prod:\n    extends: local\n")
    assert findings(policy) == [("warning", "memory-cap", PIPELINE, 10)]
