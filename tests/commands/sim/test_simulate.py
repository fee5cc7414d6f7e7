"""An environment's `simulate`, what `dectl sim` shows of code, and secrets under a prefix."""

import json

import pytest

from dectl.report.logs import folded

SETTINGS = """
    project: shop
    default_environment: local
    vars: {colour: red}
    secrets:
      s3: {entries: {KEY: {env: S3_KEY}, PIN: {env: S3_KEY}, OTHER: {env: S3_KEY}}}
    environments:
      local:
        url: sim:../cluster.db
        simulate:
          env: {COLOUR: "{{ colour }}", SIZE: 3}
          secrets: {s3: {KEY: made-up-key, PIN: 12345678}}
      flat: {extends: local, name_prefix: pr-, simulate: {element_events: flat, env: {SIZE: 4}}}
"""
FILES = {
    "dectl.yaml": SETTINGS,
    "f.yaml": "name: work\ncontainer_registry: sim\nartifact_source: acme/work\nimage_tag: v1\n",
    "t.yaml": "name: uploads\nsource_bucket: photos\nevents: [ObjectCreated]\n",
    "p.yaml": """
        name: flow
        kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:sim
        namespace: dev
        manifest:
          config: {secrets: [s3]}
          triggers: [{name: in, vrn: "vast:dataengine:triggers:uploads"}]
          function_deployments: [{name: a, function_vrn: "vast:dataengine:functions:work"}]
          links: [{source: [in], destination: [a], config: {retries: 0}}]
    """,
    "functions/work/main.py": """\
        import json, os

        def init(ctx): pass

        def handler(ctx, event):
            print(os.environ["COLOUR"], os.environ["SIZE"], event.subtype, *event.data)
            keys = ctx.secrets["s3"]
            given = {"key": keys["KEY"], "pin": int(keys["PIN"]), "size": len(keys["KEY"])}
            with ctx.tracer.start_as_current_span("read", attributes=given):
                ctx.logger.info("reading", extra=given | {"other": keys["OTHER"].split("-")[0]})
            try:
                json.loads("")
            except ValueError as error:
                raise RuntimeError("no labels") from error
    """,
}
SHOWN = 'key="made-up-key" pin=12345678 size=11'


@pytest.fixture
def shop(world):
    for folder in ("functions", "triggers", "pipelines", "tests"):
        world.remove(folder)
    for file, text in FILES.items():
        world.write(file, text)
    world.environ["S3_KEY"] = "applied-value"
    return world


def warnings(world, command):
    found = world.dectl(f"{command} -o json").json["diagnostics"]
    return [(d["code"], d["file"], d["line"]) for d in found if d["severity"] != "note"]


def test_values_reach_the_code_and_nothing_else(shop):
    applied = shop.apply()
    assert "made-up" not in repr([vars(request) for request in applied.requests])
    story = shop.dectl("sim put photos/cat.jpg").output
    assert "INFO red 3 ElementCreated Records" in story
    assert f'INFO reading {SHOWN} other="applied"' in story
    assert f"SPAN read {SHOWN}" in story
    assert "... 3 frames in json" in story
    assert story.count("main.py") == 2
    logs = shop.dectl("logs flow").output
    assert f"reading {SHOWN}" in logs
    assert "decoder.py" in logs
    trace = next(t for t in shop.dectl("traces flow -o json").json["traces"] if t["name"])
    assert SHOWN in shop.dectl(f"traces flow {trace['id']}").output
    shop.edit("dectl.yaml", "made-up-key", "another-key")
    shop.assert_converged()


LOOKS_UP = """\
    import sys

    def init(ctx): pass

    def handler(ctx, event):
        try:  # the audit event of a lookup, with no lookup behind it
            sys.audit("socket.getaddrinfo", "models.invalid", 443, 0, 0, 0)
        except Exception:
            return "fallback"
        return "answer"
"""
REFUSED = "add 'models.invalid' to allow_hosts"


def test_a_host_is_refused_until_simulate_or_the_case_file_allows_it(shop):
    cases = (
        "pipeline: flow\n"
        "cases: [{name: a, put: {bucket: photos, key: k, text: x}, expect: {dead_letters: 0}}]"
    )
    shop.write("functions/work/main.py", LOOKS_UP)
    shop.write("tests/a.test.yaml", cases)
    shop.write("tests/b.test.yaml", f"allow_hosts: [models.invalid]\n{cases}")
    shop.apply()
    assert REFUSED in shop.dectl("sim put photos/cat.jpg").output
    tested = shop.dectl("test").output
    assert REFUSED in tested
    assert "1 passed, 1 failed" in tested
    shop.edit("dectl.yaml", "  env: {COLOUR", '  allow_hosts: ["*.invalid"]\n      env: {COLOUR')
    assert "answer" in shop.dectl("sim put photos/cat.jpg").output
    assert "2 passed" in shop.dectl("test").output


@pytest.mark.parametrize("entry", ["https://a.invalid", "a.invalid:443", "a b", "192.0.2.0/24"])
def test_an_allowed_host_is_only_a_host(shop, entry):
    shop.edit("dectl.yaml", "element_events: flat", f'allow_hosts: ["{entry}"]')
    assert "no scheme, port or path" in shop.dectl("validate -e flat").output


def test_flat_events_and_a_renamed_secret(shop):
    assert warnings(shop, "plan -e flat") == [("prefixed-secret", "functions/work/main.py", 7)]
    shop.apply("-e flat")
    story = shop.dectl("sim put photos/cat.jpg -e flat").output
    assert "INFO red 4 ObjectCreated bucket key" in story
    assert "failed: 's3'" in story
    assert 'name_prefix renames the secret "s3" to "pr-s3"' in story


@pytest.mark.parametrize(
    ("code", "lines"),
    [
        ("NAME = 's3'\r\nkeys = ctx.secrets.get(NAME, {})\r\n", [2]),
        ("# ctx.secrets['s3']\nctx.secrets[os.environ['s3']], boto3.client('s3')", []),
        ("ctx.secrets['theirs']", []),
    ],
)
def test_a_lookup_is_found_in_the_text(shop, code, lines):
    shop.write("functions/work/main.py", code)
    assert [line for *_, line in warnings(shop, "validate")] == lines


def test_mistakes_in_simulate_show_no_value(shop):
    shop.edit("dectl.yaml", "{s3: {KEY: made", "{s33: {KEY: made")
    assert warnings(shop, "validate -e local") == [("unused-secret", "dectl.yaml", 12)]
    shop.edit("dectl.yaml", "{KEY: made-up-key, PIN: 12345678}", "made-up-key")
    run = shop.dectl("validate")
    assert run.code == 1
    assert "dectl.yaml:12" in run.output
    assert "made-up" not in run.output


def test_frames_fold_inside_an_exception_group():
    def frame(file):
        return [f'    |   File "{file}", line 1, in f', "    |     f()", "    |     ^^^"]

    library, own = frame("/v/lib/python3.12/site-packages/botocore/client.py"), frame("/p/main.py")
    lines = [*own, *library, *frame(json.__file__), *own, *library, "    | KeyError: 1"]
    assert list(folded(lines)) == [
        *own,
        "    |   ... 2 frames in botocore, json",
        *own,
        "    |   ... 1 frame in botocore",
        "    | KeyError: 1",
    ]


def test_cases_follow_the_event_form_but_have_values_of_their_own(shop):
    shop.edit("dectl.yaml", "name_prefix: pr-, ", "tenant: other, ")
    case = {"name": "c", "put": {"bucket": "photos", "key": "k"}, "expect": {"dead_letters": 0}}
    given = {"env": {"COLOUR": "blue", "SIZE": "1"}, "secrets": {"s3": {"KEY": "k", "PIN": "1"}}}
    shop.write("tests/flow.test.yaml", {"pipeline": "flow", **given, "cases": [case]})
    story = shop.dectl("test -e flat").output
    assert "INFO blue 1 ObjectCreated bucket key" in story
    assert 'other="dummy"' in story
    assert "... 3 frames in json" in story
    assert "decoder.py" in shop.dectl("test -e flat -v").output


WRITES_ELSEWHERE = """\
import boto3

def init(ctx): pass

def handler(ctx, event):
    boto3.client("s3").put_object(Bucket="red-reports", Key="a", Body=b"x")
"""


def test_a_missing_bucket_names_the_setting_that_adds_it(shop):
    shop.backends = {}
    shop.write("functions/work/main.py", WRITES_ELSEWHERE)
    case = {"name": "n", "put": {"bucket": "photos", "key": "a"}, "expect": {"dead_letters": 0}}
    shop.write("tests/flow.test.yaml", {"pipeline": "flow", "cases": [case]})
    shop.apply()
    assert "simulate: {buckets: [NAME]}" in shop.dectl("sim put photos/a").stdout

    shop.edit("dectl.yaml", "env: {COLOUR", 'buckets: ["{{ colour }}-reports"]\n      env: {COLOUR')
    assert "wrote red-reports/a" in shop.dectl("sim put photos/a").stdout
    assert shop.dectl("test").code == 0

    shop.edit("dectl.yaml", "{{ colour }}-reports", "s3://reports")
    assert "with no s3://" in shop.dectl("validate").stderr
