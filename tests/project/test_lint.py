"""Each lint rule speaks at the right line, at the level that dectl.yaml sets."""

import re

import pytest
from support.folder import REPOSITORY

from dectl.project import schema
from dectl.project.checks.lint import RULES

PIPELINE, FUNCTION, TRIGGER = "p.yaml", "f.yaml", "t.yaml"
FILES = {
    PIPELINE: """\
name: flow
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
namespace: dev
manifest:
  triggers:
    - {name: in, vrn: "vast:dataengine:triggers:uploads"}
  function_deployments:
    - name: a
      function_vrn: vast:dataengine:functions:work
  links:
    - {source: [in], destination: [a], config: {retries: 0}}
""",
    FUNCTION: "name: work\ncontainer_registry: sim\nartifact_source: acme/work\nimage_tag: v1\n",
    TRIGGER: "name: uploads\nsource_bucket: photos\nevents: [ObjectCreated]\n",
}
LINKS, END = "  links:", "0}}\n"
LINK = "    - {source: [%s], destination: [a], config: {retries: 1}}\n"
SECOND = "    - {name: b, function_vrn: 'vast:dataengine:functions:work'}\n"
CREDENTIAL = "      config: {environment_variables: [{name: DB_PASSWORD, value: hunter2}]}\n"
MISTAKES = {
    "link-without-retries": (PIPELINE, ", config: {retries: 0}", "", 11),
    "duplicate-link": (PIPELINE, END, END + LINK % "in", 12),
    "link-cycle": (PIPELINE, END, END + LINK % "a", 12),
    "unreachable-deployment": (PIPELINE, LINKS, SECOND + LINKS, 10),
    "unpinned-deployment": (PIPELINE, "functions:work", "functions:theirs", 9),
    "timeout-too-long": (PIPELINE, LINKS, "      resources: {timeout: 601}\n" + LINKS, 10),
    "deprecated-autoscaling": (
        PIPELINE,
        LINKS,
        "      resources: {autoscaling_rps_factor: 2}\n" + LINKS,
        10,
    ),
    "plain-credential": (PIPELINE, LINKS, CREDENTIAL + LINKS, 10),
    "mutable-image-tag": (FUNCTION, "v1", "latest", 4),
    "unused-trigger": (TRIGGER, "uploads", "other", 1),
    "several-suffixes": (TRIGGER, "events", "name_suffix: [.a, .b]\nevents", 3),
    "tag-filter-without-tag-event": (TRIGGER, "events", "tag_prefix: x\nevents", 3),
    "tag-event-on-nfs": (TRIGGER, "Created]", "Tagging:Put]\nsource_types: [NFS4]", 3),
}


@pytest.fixture
def project(world):
    for folder in ("functions", "triggers", "pipelines", "tests"):
        world.remove(folder)
    for file, text in FILES.items():
        world.write(file, text)
    return world


def set_level(world, rule, level):
    settings = re.sub(r"(?m)^lint:.*\n", "", world.read("dectl.yaml"))
    world.write("dectl.yaml", f"{settings}lint: {{{rule}: {level}}}\n")


def findings(world, command="validate"):
    found = world.dectl(f"{command} -o json").json["diagnostics"]
    return [
        (d["severity"], d["code"], d["file"], d["line"]) for d in found if d["severity"] != "note"
    ]


@pytest.mark.parametrize("rule", [rule.name for rule in RULES])
def test_a_rule_speaks_once_at_its_level(project, rule):
    file, old, new, line = MISTAKES[rule]
    project.edit(file, old, new)
    default = "error" if rule == "timeout-too-long" else "warning"
    assert findings(project) == [(default, rule, file, line)]
    strict = project.dectl("validate --strict")
    assert strict.code == 1
    assert "hunter2" not in strict.output
    set_level(project, rule, "error")
    assert findings(project) == [("error", rule, file, line)]
    set_level(project, rule, "off")
    assert findings(project) == []


def test_every_rule_is_documented_and_known_to_the_schema():
    levels = {rule.name: rule.level for rule in RULES}
    levels |= {"pin-behind-image": "warning", "prefixed-secret": "warning"}
    levels |= {"code-changed": "warning"}
    levels |= {"impossible-schedule": "error", "literal-filter": "error"}
    manual = (REPOSITORY / "docs/reference/validation.md").read_text("utf-8")
    assert dict(re.findall(r"(?m)^\| `([a-z-]+)` \| (error|warning|note|off)\b", manual)) == levels
    assert schema("dectl")["$defs"]["lint"]["properties"].keys() == levels.keys()


def test_a_misspelt_rule_gets_a_suggestion(project):
    set_level(project, "link-without-retry", "off")
    run = project.dectl("validate")
    assert run.code == 1
    assert "link-without-retries" in run.output


@pytest.mark.parametrize("paths", ["", *FILES])
def test_clean_files_are_silent_together_and_alone(project, paths):
    assert findings(project, f"validate {paths}") == []


def test_a_trigger_is_not_unused_for_want_of_readable_pipelines(project):
    project.edit(PIPELINE, "namespace: dev\n", "")
    assert [code for _, code, *_ in findings(project)] == ["missing-key"]
    project.write(PIPELINE, "")
    assert findings(project) == []


def test_for_each_items_share_a_finding(project):
    project.edit(PIPELINE, "name: flow", 'for_each: [x, y]\nname: "flow-{{ item }}"')
    project.edit(PIPELINE, ", config: {retries: 0}", "")
    assert findings(project) == [("warning", "link-without-retries", PIPELINE, 12)]


def test_an_error_stops_plan_and_apply_but_nothing_that_looks_back(project):
    project.edit(FUNCTION, "v1", "latest")
    project.commit("Use latest")
    project.apply()
    set_level(project, "mutable-image-tag", "error")
    project.commit("Forbid it")
    project.plan(code=1)
    assert project.apply(code=1).wrote == []
    for command in ("drift", "status", "history", "diff --base HEAD", "rollback --to HEAD --yes"):
        assert project.dectl(command).code == 0, command


@pytest.mark.parametrize("level", ["error", "warning", "off"])
def test_the_level_of_a_pin_behind_its_image(project, level):
    project.edit(PIPELINE, LINKS, "      revision: 1\n" + LINKS)
    project.commit("Pin v1")
    project.apply()
    project.edit(FUNCTION, "v1", "v2")
    set_level(project, "pin-behind-image", level)
    expected = [] if level == "off" else [(level, "pin-behind-image", PIPELINE, 10)]
    assert findings(project, "plan") == expected
    project.commit("Release v2")
    assert project.dectl("rollback --to HEAD --yes").code == 0
