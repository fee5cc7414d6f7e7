"""A mistake is reported with its file, its line and what to write instead."""

import textwrap

import pytest

HEADER = """\
name: p
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
namespace: dev
"""
MANIFEST = """\
triggers: [{name: t, vrn: "vast:dataengine:triggers:t"}]
function_deployments:
  - name: f
    function_vrn: vast:dataengine:functions:f
    resources: {timeout: 9}
links:
  - source: [t]
    destination: [f]
    config: {retries: 1}
"""
PIPELINE = f"{HEADER}manifest:\n{textwrap.indent(MANIFEST, '  ')}"
TRIGGER = "name: t\nsource_bucket: b\n"


def changed(old, new):
    return PIPELINE.replace(old, new, 1)


MISTAKES = [
    (changed("name: p\n", ""), 1, "Add `name: my-pipeline`"),
    (HEADER + MANIFEST, 4, "Indent `triggers:` below a line `manifest:`"),
    (MANIFEST, 1, "Indent it under `manifest:`, and above that add `name: my-pipeline`"),
    (changed("resources: {timeout: 9}", "config: {resources: {}}"), 9, "`resources:` on the"),
    (changed("resources:", "config:"), 9, "`resources: {timeout: ...}`"),
    (changed("retries: 1", "retries:1"), 13, "Put a space after the colon."),
    (TRIGGER + "event: ElementCreated\ncustom_extensions: {team:media}\n", 4, "Put a space after"),
    ("{name:x, cron_schedule:90m}", 1, "Put a space after the colon."),
    ("{name:x, source_bucket: b, events: [ObjectCreated:*]}", 1, "Put a space after the colon."),
    ("name:x\ncron_schedule:90m\n", 1, "Put a space after each colon."),
    ("cron_schedule: 90m\n", 1, "Add `name:"),
    (changed("namespace", "namspace"), 3, '"namespace"'),
    (changed("  links", "\tlinks"), 10, "spaces, not tabs"),
    ("name: t\ncron_schedule: */7 * * * * # often\n", 2, '`cron_schedule: "*/7 * * * *"`'),
    (changed("dev", "{{ x }}"), 3, '`namespace: "{{ x }}"`'),
    (changed("dev", "{{ x }}-a"), 3, '`namespace: "{{ x }}-a"`'),
    (changed("[t]", "[${X}-a]"), 11, '`source: ["{{ x }}-a"]`'),
    (changed("name: p", "name: $USER-<my app>"), 1, '"{{ user }}-{{ my_app }}"'),
    (changed("timeout: 9", "max_memory: 512"), 9, "`max_memory: 512Mi`"),
    (changed("timeout: 9", "min_memory: 1Mi, max_memory: 512m"), 9, "`max_memory: 512Mi`"),
    (changed("timeout: 9", "min_cpu: 2, max_cpu: 1"), 9, "`max_cpu: 2`"),
    (TRIGGER + "events: ElementCreated\nevent: ElementDeleted\n", 4, "once, as events"),
    (TRIGGER + "config:\n  events:\n    - ObjectCreatd:*\n", 5, '"ObjectCreated:*"'),
    (TRIGGER + "event: ElementCreated\nconfig:\n  name_filter: {}\n", 5, '"name_filters"'),
    ("name: new-photo\ncron_schedule: 5m\n", 1, "triggers/new-photo.yaml:1"),
]


@pytest.mark.parametrize(("text", "line", "fix"), MISTAKES, ids=range(len(MISTAKES)))
def test_a_mistake_comes_with_its_fix(world, text, line, fix):
    world.write("wrong.yaml", text)
    run = world.dectl("validate")
    assert run.code == 1
    assert f"wrong.yaml:{line}" in run.output
    assert fix in run.output
    assert "is above max_memory" not in run.output


def test_a_long_timeout_is_a_lint_rule_not_a_schema_error(world):
    world.edit("dectl.yaml", "environments:", "lint: {timeout-too-long: warning}\nenvironments:")
    world.write("slow.yaml", changed("timeout: 9", "timeout: 900"))
    assert world.dectl("validate").code == 0


@pytest.mark.parametrize("suffix", ["'*.jpg'", ".jpg,.png"])
def test_a_filter_is_neither_a_pattern_nor_a_list(world, suffix):
    world.edit("triggers/new-photo.yaml", "name_suffix: .jpg", f"name_suffix: {suffix}")
    assert "[literal-filter]" in world.dectl("validate").stderr


def test_a_trigger_in_no_link_is_unused(world):
    with world.document("pipelines/thumbnails.yaml") as pipeline:
        pipeline["manifest"]["links"].pop()
    assert "no link starts at this trigger" in world.dectl("validate").stderr
