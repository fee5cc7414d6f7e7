"""extends, defaults and the combine filter."""

import pytest
from jsonschema import Draft202012Validator

from dectl.model.diagnostics import DectlError
from dectl.project.checks.editor_schema import editor_schema

CHAIN = """\
project: media
environments:
  preview:
    extends: staging
    tenant: null
    vars: {size: {cpu: 2}, tag: null}
    protect: [function/*]
    secrets: {api: {entries: {TOKEN: {env: TOKEN}}}}
  staging:
    extends: base
    name_prefix: "{{ environment }}-"
    rollout: {on_failure: rollback}
  base:
    url: https://vms.example.com
    tenant: media
    vars: {size: {cpu: 1, memory: 1Gi}, tag: v1}
    protect: [pipeline/*]
    exclude: [nothing.yaml]
    rollout: {waves: [1]}
    secrets: {api: {entries: {TOKEN: {file: token}, USER: {env: USER}}}}
"""


def said(diagnostics):
    return [(each.code, str(each.location)) for each in diagnostics if each.severity != "note"]


def test_a_chain_merges_maps_and_replaces_the_rest(project):
    opened = project({"dectl.yaml": CHAIN})
    preview = opened.environment("preview", {})
    assert (preview.url, preview.tenant) == ("https://vms.example.com", None)
    assert (preview.owner.prefix, preview.protect) == ("preview-", ("function/*",))
    assert preview.variables["size"] == {"cpu": 2, "memory": "1Gi"}
    assert "tag" not in preview.variables
    assert (len(preview.rollout.waves), preview.rollout.on_failure) == (1, "rollback")
    entries = {"TOKEN": {"env": "TOKEN"}, "USER": {"env": "USER"}}
    assert preview.secrets["api"].settings == {"entries": entries}
    assert ("matches-nothing", "dectl.yaml:18") in said(opened.load(preview).diagnostics)


@pytest.mark.parametrize(
    ("old", "new", "code", "line"),
    [
        ("extends: base", "extends: preview", "extends-cycle", 10),
        ("extends: base", "extends: staging", "extends-cycle", 10),
        ("extends: base", "extends: bass", "unknown-environment", 10),
        ("extends: base", "extends: [base]", "wrong-type", 10),
        ("tenant: null", "url: null", "missing-key", 5),
        ("tenant: media", "prune: often", "wrong-type", 15),
    ],
)
def test_a_fault_is_said_once_at_the_line_that_has_it(project, old, new, code, line):
    with pytest.raises(DectlError) as caught:
        project({"dectl.yaml": CHAIN.replace(old, new)})
    assert said(caught.value.diagnostics) == [(code, f"dectl.yaml:{line}")]


def test_a_variable_that_an_inherited_file_overrules_is_reported(project):
    more = "    var_files: [v.yaml]\n  heir:\n    extends: local\n    vars: {tag: v2}\n"
    heir = project({"v.yaml": "tag: v1"}, more).environment("heir", {})
    assert heir.variables["tag"] == "v1"
    assert said(heir.variable_diagnostics) == [("unused-variable", "dectl.yaml:8")]


def test_defaults_lie_under_each_part(documents, pipeline):
    more = """\
    vars: {memory: 1Gi}
    defaults:
      pipeline: {namespace: own}
      deployment: {resources: {max_memory: "{{ memory }}", storage: null}}
defaults:
  pipeline: {namespace: "{{ unset }}", tags: team}
  deployment: {resources: {timeout: 5, max_cpu: 1, storage: 1Gi, num_workers: 3}}
  link: {config: {retries: 2}}
  function: {container_registry_vrn: hub, architecture: arm64, publish: false}
"""
    pipeline = pipeline.replace("namespace: dev\n", "").replace("60", "60, num_workers: null")
    function = "name: ocr\nartifact_source: a/b\nimage_tag: v1\nis_published: true"
    found = documents({"p.yaml": pipeline, "f.yaml": function}, more)
    scans, ocr = found["pipeline/scans"], found["function/ocr"]
    assert (scans["namespace"], scans["tags"]) == ("own", ["team"])
    resources = scans["manifest"]["function_deployments"][0]["resources"]
    assert resources == {"timeout": 60, "max_cpu": "1", "max_memory": "1Gi"}
    assert scans["manifest"]["links"][0]["config"] == {"retries": 2}
    assert (ocr["container_registry"], ocr["architecture"], ocr["publish"]) == ("hub", "arm", True)


def test_a_trigger_takes_only_what_suits_its_type(documents):
    more = "defaults:\n  trigger: {event: ElementCreated, cron_schedule: 1h, tags: [a]}\n"
    found = documents({"t.yaml": "{name: a, source_bucket: b}\n---\n{name: b, type: cron}"}, more)
    assert found["trigger/a"].keys() == {"name", "type", "source_bucket", "events", "tags"}
    assert found["trigger/a"]["events"] == ["ObjectCreated:*"]
    assert found["trigger/b"].keys() == {"name", "type", "cron_schedule", "tags"}


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("deployment: {resources: {max_memry: 1Gi}}", "unknown-key"),
        ("deployment: {resources: {max_memory: 512}}", None),
        ("deployment: {resources: {autoscaling: {concurrency: {target: 0}}}}", "out-of-range"),
        ("link: {source: [a]}", "unknown-key"),
        ("link: {config: {retries: '{{ unset }}'}}", "undefined-variable"),
        ("trigger: {config: {events: [Exploded]}}", "bad-value"),
        ("function: '{{ 3 }}'", "wrong-type"),
    ],
)
def test_a_finding_about_a_default_points_at_its_line(load, pipeline, line, code):
    more = f"    defaults: {{pipeline: {{tags: [a]}}}}\ndefaults:\n  {line}\n"
    [(found, place)] = said(load({"p.yaml": pipeline}, more).diagnostics)
    assert (found, place) == (code or found, "dectl.yaml:7")


@pytest.mark.parametrize(
    ("template", "result"),
    [
        ("{'a': {'b': 1, 'c': [1]}} | combine({'a': {'c': [2]}})", {"a": {"b": 1, "c": [2]}}),
        ("{} | combine([1])", "bad-template"),
        ("{} | combine(unset)", "undefined-variable"),
        ("{'a': 'x' * 2500000} | combine({'b': 'x' * 2500000})", "too-large"),
    ],
)
def test_combine(project, template, result):
    opened = project({}, f'    vars:\n      it: "{{{{ {template} }}}}"\n')
    try:
        found = opened.environment(None, {}).variables["it"]
    except DectlError as problem:
        found = problem.diagnostics[0].code
    assert found == result


def test_editors_know_the_new_keys():
    accepts = Draft202012Validator(editor_schema("dectl")).is_valid

    def settings(**environment):
        return {"project": "p", "environments": {"a": environment}}

    assert accepts(settings(extends="b", defaults={"link": {"config": {"retries": "{{ n }}"}}}))
    assert not accepts(settings(extends="b", defaults={"link": {"config": {"retrys": 1}}}))
    assert not accepts(settings(tenant="t"))


@pytest.mark.parametrize(
    ("own", "published"),
    [
        ("{}", False),
        ("{function: {publish: true}}", True),
        ("{function: {publish: null}}", None),
        ("null", None),
    ],
)
def test_an_heir_overrules_a_default_in_any_spelling(project, own, published):
    parent = "{url: 'sim:a', defaults: {function: {is_published: false}}}"
    heir = f"{{extends: a, url: 'sim:b', defaults: {own}}}"
    settings = f"project: p\nenvironments:\n  a: {parent}\n  b: {heir}\n"
    function = "name: f\ncontainer_registry: r\nartifact_source: s\nimage_tag: v1\n"
    opened = project({"dectl.yaml": settings, "f.yaml": function})
    [declared] = opened.load(opened.environment("b", {})).or_raise().desired.objects.values()
    assert declared.document.get("publish") is published
