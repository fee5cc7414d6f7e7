"""`dectl test`, on a small project of its own: upload -> first -> second."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml
from support.world import World

CASES = "tests/flow.test.yaml"
PUT = {"bucket": "photos", "key": "in/cat.jpg"}
PASSES_ON = {"returns": {"size": 2, "ok": True}, "labels": {"kind": "photo"}}
STUBS = {"first": PASSES_ON, "second": {}}
PIPELINE = """\
name: flow
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:east
namespace: media
manifest:
  triggers:
    - {name: upload, vrn: "vast:dataengine:triggers:upload"}
    - {name: hourly, vrn: "vast:dataengine:triggers:hourly"}
  function_deployments:
    - name: first
      function_vrn: vast:dataengine:functions:work
      revision: 7
      config: {secrets: [api]}
    - name: second
      function_vrn: vast:dataengine:functions:undeclared
      config:
        event_batching: {batch_max_size: 3, batch_timeout_ms: 1000}
  links:
    - {source: [upload, hourly], destination: [first], config: {retries: 2}}
    - source: [first]
      destination: [second]
      conditional_trigger_labels: [{triggerLabelName: kind, triggerLabelValue: photo}]
      config: {retries: 1}
"""
HANDLER = """\
import os
from pathlib import Path

seen = []

def init(ctx):
    pass

def handler(ctx, event):
    if event.object_key == "in/bad.jpg":
        raise ValueError("not a <photo>")
    seen.append(event)
    Path(os.environ["OUT"], str(len(seen))).touch(exist_ok=False)
    token = ctx.secrets["pr-1-api"]["TOKEN"]
    ctx.logger.info(f"read {Path(os.environ['NOTE']).name} with {token}")
    ctx.counter("made").add(2)
    return {"seen": len(seen), "share": 0.5, "note": Path(os.environ["NOTE"]).is_file()}
"""


@pytest.fixture
def project():
    with World(None) as world:
        remote = {"url": "remote://cluster", "name_prefix": "pr-1-"}
        secrets = {"api": {"entries": {"TOKEN": {"env": "REAL_TOKEN"}}}}
        environments = {"prod": remote | {"secrets": secrets}}
        world.write("dectl.yaml", {"project": "demo", "environments": environments})
        world.write("flow.yaml", PIPELINE)
        image = {"container_registry": "hub", "artifact_source": "acme/work", "image_tag": "1"}
        world.write("functions/work.yaml", {"name": "work", **image})
        upload = {"source_bucket": "photos", "events": ["ObjectCreated:*"], "name_prefix": "in/"}
        world.write("upload.yaml", {"name": "upload", **upload})
        world.write("hourly.yaml", {"name": "hourly", "cron_schedule": "0 * * * *"})
        world.backends["remote"] = lambda _: pytest.fail("the cluster was contacted")
        world.environ |= {"REAL_TOKEN": "real-value", "DECTL_URL": "remote://cluster"}
        yield world


def case(name="a case", stubs=STUBS, expect=None, **action):
    expect = expect or {"dead_letters": 0}
    return {"name": name, **(action or {"put": PUT}), "stubs": stubs, "expect": expect}


def run_cases(project, *cases, options="", **shared):
    project.write(CASES, json.loads(json.dumps({"pipeline": "flow", **shared, "cases": cases})))
    return project.dectl(f"test {options}")


def test_every_kind_of_step_reaches_the_pipeline(project):
    project.write("tests/event.yaml", {"id": "ab12", "data": {"msg": "hello"}})
    run = run_cases(
        project,
        case("put", expect={"calls": {"second": 1}, "returned": {"first": [{"ok": True}]}}),
        case("delete", delete=PUT, expect={"calls": {"first": 0}}),
        case("tag", tag=PUT | {"tags": {"a": "b"}}, expect={"calls": {"first": 0}}),
        case("tick", tick="hourly", expect={"calls": {"first": 1}}),
        case("event", event="event.yaml", trigger="upload", expect={"calls": {"first": 1}}),
        case("time", steps=[{"advance": 7300}], expect={"calls": {"first": 2}}),
        case("batch", steps=[{"put": PUT}] * 4, expect={"batches": {"second": [3, 1]}}),
        case("retry", {"first": {"raises": "down"}}, {"calls": {"first": 3}, "dead_letters": 1}),
    )
    assert run.code == 0, run.output
    assert "8 cases: 8 passed, 0 failed." in run.stdout
    assert not (project.root / ".dectl").exists()
    schema = project.dectl("schema test").json
    jsonschema.validate(yaml.safe_load(project.read(CASES)), schema)


def test_each_wrong_expectation_fails_at_its_line(project):
    expect = {
        "calls": {"first": 2},
        "dead_letters": 1,
        "returned": {"first": [{"ok": 1}], "second": [{}]},
        "logs": {"first": ["hello"]},
        "metrics": {"made": 1},
        "batches": {"second": [2]},
    }
    run = run_cases(project, case(expect=expect), options="-o json")
    lines = project.read(CASES).splitlines()
    failures = run.json["cases"][0]["failures"]
    assert (run.code, run.json["failed"]) == (3, 1)
    assert failures[0]["message"] == "calls.first: expected 2, got 1"
    keys = [lines[failure["line"] - 1].partition(":")[0].strip() for failure in failures]
    assert keys == ["first", "dead_letters", "first", "second", "first", "made", "second"]


def test_a_failure_says_what_did_not_match(project):
    reached = {"calls": {"second": 1}}
    run = run_cases(
        project,
        case("filter", put=PUT | {"key": "out/cat.jpg"}, expect=reached),
        case("label", STUBS | {"first": PASSES_ON | {"labels": {"kind": "film"}}}, reached),
    )
    lines = run.stdout.splitlines()
    assert any("trigger upload did not fire" in line and "in/" in line for line in lines)
    assert any("first -> second did not match" in line and "film" in line for line in lines)


def test_real_code_gets_test_values_and_a_fresh_start(project):
    project.write("code/main.py", HANDLER)
    with project.document("functions/work.yaml") as function:
        function["source"] = "../code"
    expect = {
        "returned": {"first": [{"seen": 1, "share": 0.5, "note": True}]},
        "logs": {"first": ["read flow.test.yaml with pretend"]},
        "metrics": {"made": 2},
    }
    stubs = {"second": {}}
    run = run_cases(
        project,
        case("one", stubs, expect),
        case("two", stubs, expect),
        case("raises", stubs, put=PUT | {"key": "in/bad.jpg"}),
        secrets={"api": {"TOKEN": "pretend"}},
        env={"OUT": "{tmp}", "NOTE": "{here}/flow.test.yaml"},
    )
    assert "2 passed, 1 failed" in run.stdout, run.output
    assert run.stdout.count("failed: not a <photo>") == 3
    assert run.stdout.count('raise ValueError("not a <photo>")') == 1


def test_missing_code_fails_even_a_case_that_expects_dead_letters(project):
    run = run_cases(project, case(stubs={"second": {}}, expect={"dead_letters": 1}))
    assert run.code == 3
    assert "first could not start" in run.stdout


def test_an_interpreter_that_cannot_run_is_not_a_failing_case(project):
    run = run_cases(project, case(stubs={}), options="--python no-such-python")
    assert run.code == 1
    assert "no-such-python" in run.stderr


def test_unquoted_data_is_typed_and_quoted_data_is_text(project):
    text = """\
        pipeline: flow
        cases:
          - name: numbers
            put: {bucket: photos, key: in/1.10}
            stubs: {first: {returns: [0.50, True, "0.50", 007]}, second: {}}
            expect: {returned: {first: [[0.5, true, "0.50", "007"]]}}
    """
    project.write(CASES, text)
    assert project.dectl("test").code == 0


@pytest.mark.parametrize(
    ("faulty", "said"),
    [
        (case(expect={"calls": {"frist": 0}}), 'Did you mean "first"?'),
        (case(stubs={"secnd": {}}), 'Did you mean "second"?'),
        (case(expect={"call": {"first": 0}}), 'Did you mean "calls"?'),
        (case(tick="hourli"), 'Did you mean "hourly"?'),
        (case() | {"secrets": {"apii": {"A": "b"}}}, 'Did you mean "api"?'),
        (case() | {"expect": {}}, "expect cannot be empty"),
        (case() | {"expect": None}, "expect has no value"),
        (case(expect={"calls": {"first": 1, "second": None}}), "second has no value"),
        (case(expect={"calls": {"first": 1}, "dead_letters": None}), "dead_letters has no value"),
        (case(expect={"metrics": {"{{ name }}": 0}}), "a key cannot be a template"),
        (case(stubs={"first": None}), "first has no value"),
        (case(expect={"metrics": {"dataengine.function.error": 0}}), 'function.errors"?'),
        (case(expect={"metrics": {"made": [1]}}), "made must be a number"),
        (case(put=PUT, tick="hourly"), "put and tick cannot go together"),
        (case(steps=[{}]), "nothing happens here"),
        (case(event="../../event.yaml"), "the project has no ../event.yaml"),
        (case(stubs={"first": {"raises": "x", "returns": 1}}), "a stub that raises"),
    ],
)
def test_a_faulty_case_is_an_error_with_its_place(project, faulty, said):
    run = run_cases(project, faulty)
    assert run.code == 1
    assert said in run.stderr
    assert f"{CASES}:" in run.stderr


def test_cases_are_chosen_by_path_and_name_and_none_is_an_error(project):
    assert "no test cases" in project.dectl("test").stderr
    project.write("tests/more/other.test.yaml", {"pipeline": "flwo", "cases": [case()]})
    run = run_cases(project, case("One"), case("two"), options=f"{CASES} -k one -o json")
    assert [each["name"] for each in run.json["cases"]] == ["One"]
    assert 'Did you mean "flow"?' in project.dectl("test tests/more").stderr
    assert project.dectl("test -k nothing").code == 1
    assert project.dectl("test tests/absent").code == 1


def test_junit_keeps_users_text_as_text(project):
    name = 'a <b> & "c" ]]> é \x1b[31m\uffff'
    cases = case(name, {"first": {"raises": "</failure>\x00"}}), case("fine")
    run = run_cases(project, *cases, options="--junit out/report.xml")
    root = ElementTree.parse(project.root / "out/report.xml").getroot()
    failed, fine = root.iter("testcase")
    assert (run.code, root.get("tests"), root.get("failures")) == (3, "2", "1")
    assert failed.get("name") == r'a <b> & "c" ]]> é \x1b[31m\uffff'
    assert "</failure>" in failed.find("failure").text
    assert fine.find("failure") is None
    assert "\x1b" not in run.output


def test_source_stays_in_the_files(world):
    world.establish()
    with world.document("functions/indexer.yaml") as function:
        function["source"] = "../private-place"
    world.assert_converged()
    assert "private-place" not in world.dectl("render").output
    world.edit("functions/indexer.yaml", "1.0.0", "2.0.0")
    assert "private-place" not in str([request.body for request in world.apply().writes])


@pytest.mark.parametrize("source", ["../../code", "/code"])
def test_source_cannot_leave_the_project(project, source):
    with project.document("functions/work.yaml") as function:
        function["source"] = source
    run = project.dectl("validate")
    assert run.code == 1
    assert "functions/work.yaml:5" in run.stderr


def test_a_link_cannot_take_code_out_of_the_project(project):
    (project.scratch / "elsewhere").mkdir()
    (project.root / "functions/work").symlink_to(project.scratch / "elsewhere")
    run = run_cases(project, case(stubs={}))
    assert run.code == 1
    assert "outside the project" in run.stderr


def test_yaml_beside_code_is_left_alone_unless_it_is_a_broken_definition(project):
    project.write("functions/work/main.py", "")
    project.write("functions/work/prompts/ask.yaml", "{% if x %}\na: [\n")
    assert project.dectl("validate").code == 0
    project.write("functions/work/pipeline.yaml", "function_deployments: [\n")
    assert project.dectl("validate").code == 1


def test_reconciling_neither_runs_code_nor_imports_the_runtime(world):
    world.write("functions/indexer/main.py", f"open({str(world.root / 'ran')!r}, 'w')")
    script = """if True:
        import sys
        from dectl.cli import main
        assert [main(line.split()) for line in ("validate", "plan", "apply --yes")] == [0, 0, 0]
        print(*sys.modules)
    """
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=world.root, env={}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    unwanted = ("dectl.simulator.events", "dectl.simulator.host", "opentelemetry", "cloudevents")
    assert [name for name in done.stdout.split() if name.startswith(unwanted)] == []
    assert not (world.root / "ran").exists()


def test_code_sees_a_secret_under_the_name_that_the_cluster_gives_it(project):
    code = "def init(ctx): pass\ndef handler(ctx, event): return ctx.secrets\n"
    project.write("functions/work/main.py", code)
    expect = {"returned": {"first": [{"pr-1-api": {"TOKEN": "t"}}]}}
    run = run_cases(project, case(stubs={}, expect=expect), secrets={"api": {"TOKEN": "t"}})
    assert run.code == 0, run.output


def test_only_what_the_code_logged_meets_an_expectation_of_logs(project):
    code = "def init(ctx): pass\ndef handler(ctx, event): print('hello'); return 'result'\n"
    project.write("functions/work/main.py", code)
    texts = ("hello", "END", "result")
    cases = (case(text, {}, {"logs": {"first": [text]}}) for text in texts)
    run = run_cases(project, *cases, options="-o json")
    assert [each["passed"] for each in run.json["cases"]] == [True, False, False]


def test_an_event_is_the_same_in_every_run(project):
    code = "def init(ctx): pass\ndef handler(ctx, event): return event.get_attributes()\n"
    project.write("functions/work/main.py", code)
    first, second = (run_cases(project, case(stubs={}), options="-o json") for _ in range(2))
    assert "vastdata.com:upload." in first.stdout
    assert first.stdout == second.stdout


def test_cases_take_variables_and_times_with_units(project):
    steps = [{"put": PUT | {"bucket": "{{ bucket }}"}}, {"advance": "2h"}]
    timed = case(steps=steps, expect={"calls": {"first": 3}})
    run = run_cases(project, timed, options="--var bucket=photos")
    assert (run.code, "warning" in run.stderr) == (0, False), run.output


def test_a_case_that_could_pass_unseen_gets_a_warning(project):
    project.write("tests/test_flow.yaml", {"pipeline": "flow", "cases": [case()]})
    run = run_cases(project, case(put=PUT | {"bucket": "fotos"}), options=f"{CASES} -o json")
    assert [(found["code"], found["file"]) for found in run.json["diagnostics"]] == [
        ("cases-not-run", "tests/test_flow.yaml"),
        ("unwatched-bucket", CASES),
    ]


def test_a_full_run_does_not_pass_while_a_file_of_cases_is_left_out(project):
    project.write("tests/test_flow.yaml", {"pipeline": "flow", "cases": [case()]})
    run = run_cases(project, case())
    assert (run.code, "tests/test_flow.yaml" in run.stderr) == (1, True), run.output


def test_a_run_that_cannot_start_leaves_no_earlier_results(project):
    run_cases(project, case(), options="--junit report.xml")
    project.write(CASES, "cases: [")
    run = project.dectl("test --junit report.xml")
    assert (run.code, "exclude" in run.stderr) == (1, False)
    assert ElementTree.parse(project.root / "report.xml").getroot().get("tests") == "0"


def test_a_metric_that_is_0_because_nothing_recorded_it_gets_a_warning(project):
    code = "def init(ctx): pass\ndef handler(ctx, event): ctx.counter('made').add(1)\n"
    project.write("functions/work/main.py", code)
    expect = {"metrics": {"maed": 0, "made": 1, "dataengine.function.errors": 0}}
    run = run_cases(project, case(stubs={}, expect=expect), options="-o json")
    [found] = run.json["diagnostics"]
    assert (run.code, found["code"], found["hint"]) == (0, "unknown-metric", "Recorded: made.")
    assert "maed" in project.read(CASES).splitlines()[found["line"] - 1]


def test_a_secret_in_the_manifest_is_compared_but_never_shown(project):
    secret = 'marker-"é"\nsecond line'
    code = """\
        def init(ctx): pass
        def handler(ctx, event):
            token = ctx.secrets["inline"]["TOKEN"]
            ctx.logger.error("x" * 980 + token)
            if event.object_key == "in/bad.jpg":
                raise ValueError(token)
            return {"token": token}
    """
    inline = json.dumps([{"name": "inline", "data": {"TOKEN": secret}}])
    project.edit("flow.yaml", "secrets: [api]", f"secret_definitions: {inline}")
    project.write("functions/work/main.py", code)
    run = run_cases(
        project,
        case("right", {}, {"returned": {"first": [{"token": secret}]}}),
        case("wrong", {}, {"returned": {"first": [{"other": secret}]}}),
        case("raises", {}, put=PUT | {"key": "in/bad.jpg"}),
        options="-v --junit report.xml",
    )
    assert "1 passed, 2 failed" in run.stdout
    assert 'got [{"token": "***"}]' in run.stdout
    assert "mark" not in run.output + project.read("report.xml")


def test_an_event_may_come_from_a_function(project):
    code = "def init(ctx): pass\ndef handler(ctx, event): return event.function_trigger\n"
    project.write("functions/work/main.py", code)
    event = {"id": "1", "source": "vastdata.com:upstream-name", "type": "vastdata.com:Function"}
    project.write("tests/event.yaml", event | {"subject": "broker.topic"})
    expect = {"returned": {"first": ["upstream-name"]}}
    sent = case(stubs={}, expect=expect, event="event.yaml", trigger="upload")
    run = run_cases(project, sent, options="-o json")
    assert (run.code, run.json["diagnostics"]) == (0, []), run.output


def test_junit_has_the_attributes_that_its_schema_names(project):
    run_cases(project, case(expect={"dead_letters": 1}), options="--junit report.xml")
    root = ElementTree.parse(project.root / "report.xml").getroot()
    totals = {"name", "tests", "failures", "errors", "time"}
    assert {element.tag: set(element.attrib) for element in root.iter()} == {
        "testsuites": totals,
        "testsuite": totals | {"id", "file", "package", "skipped", "hostname", "timestamp"},
        "testcase": {"name", "classname", "time"},
        "failure": {"message", "type"},
    }
