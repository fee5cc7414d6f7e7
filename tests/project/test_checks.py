import pytest

LABEL = "conditional_trigger_labels: [{triggerLabelName: a, triggerLabelValue: b}]"
LINKS = "  links:\n    - source: [uploads]\n      destination: [ocr]\n"
TRIGGERS = "  triggers:\n    - name: uploads\n      vrn: vast:dataengine:triggers:uploads\n"
CONFIG = "{log_level: INFO}"


@pytest.mark.parametrize(
    ("old", "new", "line", "code", "hint"),
    [
        ("[ocr]", "[ocrr]", 15, "unknown-link-end", 'Did you mean "ocr"?'),
        ("[ocr]", "[uploads]", 15, "trigger-as-destination", "one of ocr."),
        ("[ocr]", f"[ocr]\n      {LABEL}", 16, "labels-on-trigger-link", "name_suffix"),
        ("[ocr]", "[]", 15, "empty-value", "deployments"),
        ("[ocr]", "[ocr]\n      source: [uploads]", 16, "duplicate-key", "Keep one."),
        (LINKS, "", 4, "no-link", "manifest.links"),
        (TRIGGERS, "", 4, "no-trigger", "manifest.triggers"),
        (TRIGGERS, TRIGGERS + TRIGGERS[12:], 8, "duplicate-name", "Rename"),
        ("links:", "linkz:", 13, "unknown-key", 'Did you mean "links"?'),
        ("manifest:", "manifets:", 4, "unknown-key", 'Did you mean "manifest"?'),
        ("name: scans\n", "", 1, "missing-key", "pipeline's name"),
        ("timeout: 60", "min_cpu: 2", 11, "min-above-max", "Set max_cpu too"),
        ("timeout: 60", "timeout: soon", 11, "wrong-type", "Seconds"),
        ("timeout: 60", "timeout: 060", 11, "wrong-type", "Seconds"),
        ("timeout: 60", "num_workers: 101", 11, "out-of-range", "Threads"),
        ("timeout: 60", "max_memory: 2GB", 11, "bad-value", "2Gi"),
        ("timeout: 60", "autoscaling: {metric: resource}", 11, "missing-key", "target"),
        (
            "timeout: 60",
            "autoscaling: {metric: rps, concurrency: {target: 1}}",
            11,
            "wrong-metric",
            "metric",
        ),
        ("INFO", "WARN", 12, "bad-value", 'Did you mean "WARNING"?'),
        ("dev", "<your-namespace>", 3, "placeholder", '"{{ your_namespace }}"'),
        ("scans", "$USER-scans", 1, "placeholder", '"{{ user }}-scans"'),
        ("dev", "{{ space }}", 3, "unquoted-template", "quotes"),
        ("dev", '"{{ namespace }}"', 3, "undefined-variable", "--var namespace=VALUE"),
        ("dev", '"{{ enviroment }}"', 3, "undefined-variable", 'Did you mean "environment"?'),
        ("dev", '"{{ [unset] }}"', 3, "undefined-variable", "--var unset=VALUE"),
        ("dev", '"{{ 1 / 0 }}"', 3, "bad-template", "raw"),
        ("dev", '"{{ environment.__class__ }}"', 3, "bad-template", "raw"),
        ("dev", "!Ref dev", 3, "yaml-tag", "quotes"),
        ("  links", "\tlinks", 13, "yaml-syntax", "not tabs"),
        ("scans", "dectl-lease-a", 1, "reserved", "Rename"),
        ("dev", "dev\ntags: [a, 'dectl.v1.hold:true']", 4, "reserved", "Rename"),
        (CONFIG, "{environment_variables: [{name: DECTL_INPUTS}]}", 12, "reserved", "Rename"),
    ],
)
def test_a_mistake_is_one_finding_on_its_line(load, pipeline, old, new, line, code, hint):
    text = pipeline.replace(old, new)
    (found,) = load({"a b/p.yaml": text}).diagnostics
    assert (found.severity, found.code, str(found.location)) == (
        "error",
        code,
        f"a b/p.yaml:{line}",
    )
    assert found.location.source == text.splitlines()[line - 1].strip()
    assert hint in found.hint


@pytest.mark.parametrize(
    ("text", "line", "code"),
    [
        ("name: a\nsource_bucket: b\n", 1, "missing-key"),
        ("name: A\ncron_schedule: 5m\n", 1, "bad-value"),
        ("name: a\ncron_schedule: 1 2 3\n", 2, "bad-value"),
        ("name: a\ncron_schedule: 5m\nname_suffix: .jpg\n", 3, "wrong-trigger-type"),
        ("name: a\ncron_schedule: 5m\ntopic: t\n", 1, "missing-key"),
        ("name: a\ncron_schedule: 5m\ncustom_extensions:\n  Team: x\n", 4, "bad-key"),
        ("name: a\ntype: Schedule\ncron_shedule: 5m\n", 3, "unknown-key"),
        ("- name: a\n  cron_schedule: 5m\n", 1, "wrong-type"),
    ],
)
def test_trigger_mistakes(load, text, line, code):
    (found,) = load({"t.yaml": text}).diagnostics
    assert (found.location.line, found.code) == (line, code)


def test_one_run_reports_everything(load, pipeline, function):
    broken = pipeline.replace("timeout", "timeot").replace("[ocr]", "[x]")
    found = load({"a.yaml": function, "b.yaml": f"{function}---\n{broken}"}).diagnostics
    assert [(str(each.location), each.code) for each in found] == [
        ("b.yaml:1", "duplicate-name"),
        ("b.yaml:16", "unknown-key"),
        ("b.yaml:20", "unknown-link-end"),
    ]
    assert "a.yaml:1" in found[0].message


def test_a_placeholder_in_free_text_is_a_warning(load, function):
    (found,) = load({"f.yaml": function + "description: for ${TEAM}\n"}).diagnostics
    assert (found.severity, found.code, found.location.line) == ("warning", "placeholder", 5)


@pytest.mark.parametrize(
    "config",
    [
        "environment_variables:\n        - name: DB_PASSWORD\n          vlaue: a$hunter2",
        "environment_variables:\n        - name: DB_PASSWORD\n          value: a$hunter2",
        "environment_variables:\n        - name: DB_PASSWORD\n          value: '{{ a hunter2 }}'",
        "environment_variables:\n        - name: DB_PASSWORD\n          value: !hunter2",
        "environment_variables:\n        - name: DB_PASSWORD\n          value: @hunter2",
        "environment_variables: [{name: API_KEY, value: a,hunter2}]",
        "environment_variables: [{name: DB, value: ['pg://me:hunter2@db']}]",
        "secret_definitions:\n        - name: a\n          data:\n            b: [hunter2]",
        "secrets:\n          a: hunter2",
    ],
)
def test_credentials_are_never_quoted(load, pipeline, config):
    found = load({"p.yaml": pipeline.replace(CONFIG, f"\n        {config}")}).diagnostics
    assert found
    assert "hunter2" not in repr(found)
