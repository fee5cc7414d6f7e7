"""Cases that give code its surroundings: HTTP services, files, metadata and direct events."""

import json
from textwrap import dedent, indent
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml
from support.world import World

from dectl.project.checks.schemas import schema

CASES = "tests/clips.test.yaml"
PIPELINE = """\
name: clips
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:east
namespace: media
manifest:
  triggers: [{name: upload, vrn: "vast:dataengine:triggers:clips"}]
  function_deployments:
    - {name: first, function_vrn: "vast:dataengine:functions:first", config: {secrets: [keys]}}
    - {name: second, function_vrn: "vast:dataengine:functions:second"}
  links:
    - {source: [upload], destination: [first], config: {retries: 1}}
    - {source: [first], destination: [second], config: {retries: 0}}
"""
HANDLER = """\
import json, os
from urllib.request import Request, urlopen

def call(path, data=None, **headers):
    body = data if data is None else json.dumps(data).encode()
    return urlopen(Request(os.environ["LLM"] + path, body, headers))

def init(ctx):
    pass

def handler(ctx, event):
"""
ECHO = """\
source = event.get_attributes()["source"]
return {"kind": event.type, "id": event.id, "from": source, "data": event.get_data()}
"""
PUT = "put: {bucket: clips, key: a.mp4}"
LLM = 'env: {LLM: "{http.llm}"}\nhttp: {llm: {"POST /v1/chat": {json: {answer: ok}}}}'


@pytest.fixture
def project():
    with World(None) as world:
        prod = {"url": "remote://cluster"}
        world.write("dectl.yaml", {"project": "demo", "environments": {"prod": prod}})
        world.write("clips.yaml", PIPELINE)
        yield world


def write(project, *cases, top="", first="pass", second="pass"):
    """Each case is the inside of a flow mapping, on a line of its own."""
    for name, code in (("first", first), ("second", second)):
        project.write(f"functions/{name}/main.py", HANDLER + indent(dedent(code), "    "))
    lines = (f"  - {{name: case {number}, {case}}}" for number, case in enumerate(cases))
    project.write(CASES, "\n".join(["pipeline: clips", "cases:", *lines, dedent(top)]))


def results(project, exit_code):
    run = project.dectl("test -o json")
    assert run.code == exit_code, run.stdout + run.stderr
    return json.loads(run.stdout)["cases"]


def failures(case):
    return [[failure["message"], *failure["details"]] for failure in case["failures"]]


def test_a_service_answers_in_turn_and_its_requests_are_checked(project):
    code = """
        asked = {"model": "small", "heat": 0.5, "prompt": json.dumps({"clip": "a", "n": 1})}
        answer = json.load(call("/v1/chat?v=2", asked, Authorization=ctx.secrets["keys"]["K"]))
        page = call("/page?n=2&size=9")
        return json.dumps({**answer, "page": page.read().decode(), "next": page.headers["Link"]})
    """
    chat = (
        "{path: /v1/chat, query: {v: 2}, headers: {authorization: k}, "
        "json: {heat: 0.50, prompt: {clip: a}}}"
    )
    write(
        project,
        PUT + ', http: {llm: {"POST /v1/chat": [{status: 503}, {json: {answer: 2}}]}}, '
        "stubs: {second: {}}, expect: {calls: {first: 2}, errors: 1, "
        "returned: {first: [{answer: 2, page: two, next: none}]}, "
        f"requests: {{llm: [{{}}, {chat}, {{method: GET, text: ''}}]}}}}",
        first=code,
        top="""
            env: {LLM: "http://{http.llm.host}:{http.llm.port}"}
            secrets: {keys: {K: k}}
            http:
              llm:
                POST /v1/chat: {json: {answer: 1}}
                GET /page: {text: one}
                GET /page?n=2: {file: two.txt, headers: {Link: none, Transfer-Encoding: chunked}}
        """,
    )
    project.write("tests/two.txt", "two")
    assert results(project, 0)[0]["logged_errors"] == []
    jsonschema.validate(
        yaml.safe_load(LLM) | {"cases": [{"name": "a", "expect": {"errors": 0}}]}, schema("test")
    )


def test_an_unexpected_request_fails_a_case_even_if_the_code_hides_it(project):
    code = """
        for _ in range(2):
            try:
                call("/v1/embed?dim=3", {"input": "a cat"})
            except OSError:
                pass
    """
    write(project, PUT + ", expect: {calls: {first: 1}}", top=LLM, first=code)
    assert failures(results(project, 3)[0]) == [
        [
            "http.llm: unexpected request POST /v1/embed?dim=3, 2 times",
            'it sent {"input": "a cat"}',
            "llm answers POST /v1/chat",
        ]
    ]


def test_wrong_requests_and_results_show_what_there_was(project):
    wrong = (
        "{method: PUT, path: /v2, query: {a: b}, headers: {X-Key: k}, "
        "json: {model: big}, contains: dog}"
    )
    write(
        project,
        PUT + f", expect: {{requests: {{llm: [{wrong}]}}, returned: {{first: [{{n: 2}}]}}}}",
        PUT + ", expect: {requests: {llm: []}}",
        top=LLM,
        first='call("/v1/chat", {"model": "small"}); return json.dumps({"n": 1})',
    )
    checked, counted = map(failures, results(project, 3))
    assert checked == [
        ['requests.llm[0]: expected the method "PUT", got "POST"'],
        ['requests.llm[0]: expected the path "/v2", got "/v1/chat"'],
        ['requests.llm[0]: expected the query {"a": "b"}, got {}'],
        ['requests.llm[0]: expected the headers {"X-Key": "k"}, got {"X-Key": null}'],
        ["requests.llm[0]: the JSON differs", '$.model: expected "big", got "small"'],
        ['requests.llm[0]: it does not contain "dog"', """it holds '{"model": "small"}'"""],
        [r'returned.first: expected [{"n": 2}], got ["{\"n\": 1}"]', "$[0].n: expected 2, got 1"],
    ]
    assert counted == [
        ["requests.llm: expected 0 requests, got 1", 'POST /v1/chat; it sent {"model": "small"}']
    ]


def test_files_lead_code_to_objects_with_metadata(project):
    code = """
        config = json.load(open(os.environ["CONFIG"]))
        request = Request(config["endpoint"] + "/clips/a.mp4", headers={"Authorization": "AWS a:b"})
        headers = urlopen(request).headers
        seen = [headers["Content-Type"], headers["x-amz-meta-is_public"], config["limit"]]
        return {"seen": seen, "copy": open(config["copy"]).read() == "{tmp}"}
    """
    write(
        project,
        "put: {bucket: clips, key: a.mp4, content_type: video/x-clip, "
        "metadata: {Is_Public: true}}, "
        "objects: {old/b: {metadata: {a: 1}, content_type: a/b}}, stubs: {second: {}}, "
        'expect: {returned: {first: [{seen: [video/x-clip, "true", 0.5], copy: true}]}, '
        "objects: {clips/a.mp4: {metadata: {IS_PUBLIC: true}}, "
        "old/b: {metadata: {}, content_type: a/c}}}",
        first=code,
        top="""
            env: {CONFIG: "{tmp}/conf/app.json"}
            files:
              conf/app.json: {json: {endpoint: "{s3}", limit: 0.50, copy: "{tmp}/b", none: null}}
              b: {file: b.txt}
        """,
    )
    project.write("tests/b.txt", "{tmp}")
    assert failures(results(project, 3)[0]) == [
        ['objects.old/b: expected the metadata {}, got {"a": "1"}'],
        ['objects.old/b: expected the content type "a/c", got "a/b"'],
    ]


def test_other_braces_stay_and_made_up_secrets_are_shown(project):
    text = "{http.method} {name} {}"
    write(
        project,
        PUT + ", stubs: {second: {}}, expect: {calls: {first: 1}}",
        top=f'env: {{FORMAT: "{text}"}}\nsecrets: {{keys: {{K: invoices}}}}',
        first='return [os.environ["FORMAT"], ctx.secrets["keys"]["K"] + "_done"]',
    )
    assert f'returned ["{text}", "invoices_done"]' in "".join(results(project, 0)[0]["journal"])


def test_a_passing_case_tells_of_logged_errors_unless_it_counts_them(project):
    write(
        project,
        PUT + ", expect: {calls: {first: 1}}",
        PUT + ", expect: {errors: 1}",
        PUT + ", expect: {errors: 0}",
        PUT + ", stubs: {first: {raises: down}}, expect: {errors: 0}",
        first='ctx.logger.warning("slow"); ctx.logger.error("no table")',
    )
    silent, counted, wrong, raised = results(project, 3)
    assert (silent["passed"], silent["logged_errors"]) == (True, ["first: no table"])
    assert (counted["passed"], counted["logged_errors"]) == (True, [])
    assert failures(wrong) == [["errors: expected 0, got 1", "first: no table"]]
    assert failures(raised) == [["errors: expected 0, got 2", *["first: failed: down"] * 2]]
    run = project.dectl("test -k 0 --junit report.xml")
    note = "It passed, but logged 1 error. If that is right, add `errors: 1` under expect."
    assert (run.code, note in run.stdout) == (0, True)
    report = ElementTree.parse(project.root / "report.xml")
    assert report.findtext(".//system-err") == f"{note}\n  first: no table"


def test_an_event_goes_straight_to_a_deployment(project):
    result = 'kind: Function, from: "vastdata.com:first"'
    write(
        project,
        f"event: data.json, to: second, expect: {{calls: {{first: 0}}, "
        f"returned: {{second: [{{{result}, data: {{source: s3, n: 0.5}}}}]}}}}",
        "event: whole.yaml, to: clips/first, stubs: {second: {}}, "
        "expect: {calls: {second: 1}, "
        "returned: {first: [{kind: Element, id: '77', data: {a: 1}}]}}",
        "steps: [{event: data.json, to: first}], stubs: {first: {raises: down}}, "
        "expect: {calls: {first: 2}, dead_letters: 1}",
        first=ECHO,
        second=ECHO,
    )
    project.write("tests/data.json", '{"source": "s3", "n": 0.5}')
    project.write("tests/whole.yaml", "id: 77\ndata: {a: 1}")
    run = project.dectl("test")
    assert (run.code, "warning" in run.stderr) == (0, False), run.stdout + run.stderr


def test_a_dead_letter_is_played_as_the_event_it_holds(project):
    def letter(name, kind, source, value, as_pairs=False):
        headers = {
            "content-type": "application/json",
            "ce_id": "42",
            "ce_type": f"vastdata.com:{kind}",
            "ce_source": f"vastdata.com:{source}",
            "ce_subject": "broker.topic",
            "ce_knativeerrorcode": "500",
            "ce_knativeerrordest": f"http://{name}-abcdefghijklm.media.svc.cluster.local",
        }
        record = {"headers": list(headers.items()) if as_pairs else headers, "value": value}
        project.write(f"tests/{name}.json", json.dumps(record))

    letter("first", "Element.ElementCreated", "clips.1", '{"n": 1}')
    letter("second", "Function", "first", {"n": 2}, as_pairs=True)
    write(
        project,
        "event: first.json, stubs: {second: {}}, "
        "expect: {returned: {first: [{kind: Element, id: '42', data: {n: 1}}]}}",
        "event: second.json, expect: {calls: {first: 0}, returned: {second: [{data: {n: 2}}]}}",
        first="assert 'knativeerrorcode' not in event.get_attributes()\n" + ECHO,
        second=ECHO,
    )
    results(project, 0)
    letter("first", "Element.ElementCreated", "clips.1", '{"n": ')
    run = project.dectl("test")
    assert run.code == 1
    assert "the dead letter's value is not JSON" in run.stderr
    project.write("tests/first.json", '{"headers": ["ce_id", "42"]}')
    assert "the dead letter has no value" in project.dectl("test").stderr
    project.write("tests/first.json", '{"headers": ["ce_id", "42"], "payload": "{\\"n\\": 1}"}')
    assert project.dectl("test -k 0").code == 0


def test_a_case_file_names_the_hosts_that_code_may_reach(project):
    """The handler only raises the audit event of a look-up, and opens no socket."""
    code = """
        import sys
        for host in ("a.invalid", "b.invalid"):
            sys.audit("socket.gethostbyname", host)
    """
    write(
        project,
        PUT + ", allow_hosts: b.invalid, expect: {errors: 0}",
        PUT + ", expect: {errors: 0}",
        top="allow_hosts: [a.invalid]",
        first=code,
    )
    allowed, refused = results(project, 3)
    assert allowed["passed"]
    assert "add 'b.invalid' to allow_hosts" in str(failures(refused))


def test_a_refused_host_fails_a_case_whose_expectations_hold(project):
    """The handler only raises the audit event of a look-up, and opens no socket."""
    code = """
        import contextlib, sys
        for host in ("a.invalid", "b.invalid"):
            with contextlib.suppress(Exception):
                sys.audit("socket.gethostbyname", host)
    """
    write(project, PUT + ", expect: {calls: {first: 2}, dead_letters: 1}", first=code)
    [case] = results(project, 3)
    [one], [other] = failures(case)
    assert one.startswith("first: ")
    assert "add 'a.invalid' to allow_hosts" in one
    assert "add 'b.invalid' to allow_hosts" in other


def test_a_passing_case_tells_of_a_dead_letter_that_it_does_not_expect(project):
    expectations = ("calls: {first: 1}", "dead_letters: 1")
    cases = (f"{PUT}, expect: {{{each}}}" for each in expectations)
    write(project, *cases, first="return 1", second="raise OSError('down')")
    told = [case["logged_errors"] for case in results(project, 0)]
    assert told == [["second: failed: down"], []]


def test_a_streamed_request_is_read_whole(project):
    code = 'urlopen(Request(os.environ["LLM"] + "/v1/chat", iter([b"one ", b"two"])))'
    write(project, PUT + ", expect: {requests: {llm: [{text: one two}]}}", top=LLM, first=code)
    results(project, 0)


@pytest.mark.parametrize(
    ("keys", "message", "fix"),
    [
        ("http: {a: {/x: {}}}", '"/x" cannot be a key', "POST /v1/chat"),
        ("http: {a: {GET /: [{json: 1, text: b}]}}", "json and text cannot go", "Keep one"),
        ("http: {a: {GET /: {staus: 1}}}", 'unknown key "staus"', '"status"'),
        ("http: {a: {GET /: {file: gone}}}", "has no tests/gone", "relative to this file"),
        ('http: {llm: {}}, env: {A: "{http.lmm}"}', 'no service "lmm"', '"llm"'),
        ('http: {a: {}}, env: {A: "{http.a.url}"}', "is not a placeholder", "{http.a.host}"),
        ("env: {A: {http.llm}}", "has no value", 'quote it: "{http.llm}"'),
        ("files: {a: {json: {url: {s3}}}}", "has no value", 'quote it: "{s3}"'),
        ('files: {a: {text: "{http.a}"}}', 'no service "a"', "Add `http:"),
        ("files: {../a: {}}", "cannot be a key", "below {tmp}"),
        ("files: {/a: {}}", "cannot be a key", "below {tmp}"),
        ("files: {a: {}, a/b: {}}", "both a file and the folder", "Rename one"),
        ("objects: {a/b: {metadata: {n: é}}}", "cannot be", "ASCII"),
        ("to: first", "to goes with event", "Remove it"),
        ('allow_hosts: ["https://a.example"]', "cannot be", "no scheme"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_fix(project, keys, message, fix):
    write(project, f"{PUT}, {keys}, expect: {{errors: 0}}")
    run = project.dectl("test")
    assert run.code == 1
    assert f"{CASES}:3" in run.stderr
    assert message in run.stderr
    assert fix in run.stderr


def test_misspelt_names_are_refused(project):
    project.write("tests/e.json", "{}")
    write(project, "event: e.json, to: secnd, expect: {errors: 0}")
    assert 'Did you mean "second"?' in project.dectl("test").stderr
    write(project, PUT + ", expect: {requests: {lm: []}}", top=LLM)
    assert 'http has no service "lm"' in project.dectl("test").stderr
    write(project, PUT + ", expect: {requests: {llm: []}}", top="http: {llm: {}}")
    assert "nothing tells the code where" in project.dectl("test").stderr
