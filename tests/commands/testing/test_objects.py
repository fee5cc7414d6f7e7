"""Cases that fill and check buckets: raw/ -> pipeline "copy" -> clean/ -> pipeline "index"."""

import hashlib
import re
import subprocess
import sys
from xml.etree import ElementTree

import jsonschema
import pytest
import yaml
from support.world import World

CASES = "tests/flow.test.yaml"
PIPELINE = """\
name: NAME
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:east
namespace: media
manifest:
  triggers: [{name: upload, vrn: "vast:dataengine:triggers:BUCKET"}]
  function_deployments:
    - {name: work, function_vrn: "vast:dataengine:functions:NAME", config: {secrets: [store]}}
  links: [{source: [upload], destination: [work], config: {retries: 0}}]
"""
# Plain HTTP, which starts far sooner than boto3.
HANDLER = """\
import hashlib, json, os
from urllib.request import Request, urlopen

def s3(url, path, data=None):
    headers = {"Authorization": "AWS any:any", "Content-Type": "binary/octet-stream"}
    return urlopen(Request(f"{url}/{path}", data, headers, method="PUT" if data else "GET")).read()

def init(ctx):
    pass

def handler(ctx, event):
    key = event.object_key
"""
COPY = """\
    url = os.environ["STORE"]
    s3(url, f"clean/{key}", s3(url, f"raw/{key}"))
"""
INDEX = """\
    secret = ctx.secrets["store"]
    url = secret["URL"]
    digest = hashlib.md5(s3(url, f"clean/{key}")).hexdigest()
    record = {"md5": digest, "labels": json.loads(s3(url, "models/labels")), "key": secret["KEY"]}
    s3(url, "index/record.json", json.dumps(record).encode())
"""


@pytest.fixture
def project():
    with World(None) as world:
        entries = {"URL": {"env": "REAL_URL"}, "KEY": {"env": "REAL_KEY"}}
        prod = {"url": "remote://cluster", "secrets": {"store": {"entries": entries}}}
        world.write("dectl.yaml", {"project": "demo", "environments": {"prod": prod}})
        for name, bucket, code in (("copy", "raw", COPY), ("index", "clean", INDEX)):
            world.write(f"{name}.yaml", PIPELINE.replace("NAME", name).replace("BUCKET", bucket))
            world.write(f"functions/{name}/main.py", HANDLER + code)
        world.environ["REAL_KEY"] = "real-value"
        yield world


def one_case(project, top="pipeline: copy", **keys):
    keys = {"put": "{bucket: raw, key: a}", "expect": "{dead_letters: 0}"} | keys
    lines = [top, "cases:", "  - name: one", *(f"    {key}: {keys[key]}" for key in keys)]
    project.write(CASES, "\n".join(lines))


def test_a_large_binary_file_flows_through_two_pipelines_and_no_further_case(project):
    content = bytes(range(256)) * 20_000
    (project.root / "big.bin").write_bytes(content)
    text = """\
        pipelines: [copy, index]
        env: {STORE: "{s3}"}
        secrets: {store: {URL: "{s3}"}}
        cases:
          - name: chained
            objects:
              models/labels: {text: "[0.5, null]", tags: {a: b, c: 1}}
              raw/old: {}
            put: {bucket: raw, key: big, file: ../big.bin}
            expect:
              calls: {copy/work: 1, index/work: 1}
              objects:
                clean/big: {same_as: ../big.bin, size: 5120000, tags: {}}
                clean/old: absent
                "{{ 'RAW' | lower }}/old": {size: 0}
                models/labels: {tags: {c: 1}, text: "[0.5, null]"}
                index/record.json:
                  json: {md5: "MD5", labels: [0.50, null], key: dummy-KEY}
                  contains: labels
          - name: afterwards
            put: {bucket: raw, key: small, text: é}
            stubs: {index/work: {raises: down}}
            expect:
              dead_letters: 1
              objects: {clean/small: {size: 2}, clean/big: absent, models/labels: absent}
    """
    project.write(CASES, text.replace("MD5", hashlib.md5(content).hexdigest()))
    run = project.dectl("test")
    assert (run.code, "warning" in run.stderr) == (0, False), run.output
    jsonschema.validate(yaml.safe_load(project.read(CASES)), project.dectl("schema test").json)


def test_a_failure_shows_what_is_there_at_the_line_of_its_check(project):
    (project.root / "got.bin").write_bytes(b"ab\xff\x00")
    (project.root / "wanted.bin").write_bytes(b"ab\xfe")
    many = ", ".join(f"many/{number:02}: {{}}" for number in range(25))
    text = r"""
        pipeline: copy
        cases:
          - name: wrong
            objects: {
              out/note.txt: {text: "one\ntwo \e[31m marker-secret\n", tags: {a: b}},
              out/cat.json: {text: '{"w": 1, "box": {"on": true}, "key": "marker-secret"}'},
              out/got.bin: {file: ../got.bin}, MANY}
            put: {bucket: raw, key: huge, size: 1000000000000}
            stubs: {work: {}}
            expect:
              objects:
                out/notes.txt: {}
                many/x: {}
                out/note.txt:
                  text: "one\ntwo"
                  size: 1
                  contains: [one, three]
                  json: {}
                  tags: {}
                out/cat.json: {json: {w: 1, box: {on: 1}, h: 2, key: x}}
                out/got.bin: {same_as: ../wanted.bin}
                many/00: absent
                raw/huge: {contains: a}
    """
    project.write(CASES, text.replace("MANY", many))
    inline = "secret_definitions: [{name: inline, data: {KEY: marker-secret}}]"
    project.edit("copy.yaml", "secrets: [store]", inline)
    failures = project.dectl("test -o json").json["cases"][0]["failures"]
    lines = project.read(CASES).splitlines()
    said = {
        lines[each["line"] - 1].split(":")[0].strip(): [
            each["message"].partition(": ")[2],
            *each["details"],
        ]
        for each in failures
    }
    note = r"it holds 'one\ntwo \x1b[31m ***\n'"
    assert said.pop("many/x")[-2:] == ["  many/09", "... and 15 more"]
    assert said == {
        "out/notes.txt": [
            'there is no such object. Did you mean "out/note.txt"?',
            *("out holds:", "  out/cat.json", "  out/got.bin", "  out/note.txt"),
        ],
        "text": [
            "the text differs at line 2, column 4",
            "expected ...'two'",
            r"got      ...'two \x1b[31m ***\n'",
        ],
        "size": ["expected a size of 1, got 28"],
        "contains": ['it does not contain "three"', note],
        "json": ["it is not JSON", note],
        "tags": ['expected the tags {}, got {"a": "b"}'],
        "out/cat.json": [
            "the JSON differs",
            "$.box.on: expected 1, got true",
            '$.h is missing; the keys are ["w", "box", "key"]',
            '$.key: expected "x", got "***"',
        ],
        "out/got.bin": ["wanted.bin differs from byte 3 on; expected 3 bytes, got 4"],
        "many/00": ["expected it to be absent, but it is there, with 0 bytes"],
        "raw/huge": ["it has only a size to check: put it with file or text"],
    }
    run = project.dectl("test --junit report.xml")
    report = ElementTree.parse(project.root / "report.xml").find(".//failure").text
    assert run.code == 3
    for output in (run.stdout, report):
        assert ("$.box.on" in output, "marker" in output, "\x1b" in output) == (True, False, False)


@pytest.mark.parametrize(
    ("keys", "line", "said"),
    [
        ({"put": "{bucket: raw, key: a, file: x, text: y}"}, 4, "file and text cannot go"),
        ({"put": "{bucket: raw, key: a, size: 1, file: x}"}, 4, "size and file cannot go"),
        ({"put": "{bucket: raw, key: a, file: cat.jpeg}"}, 4, 'Did you mean "cat.jpg"?'),
        ({"put": "{bucket: raw, key: a, file: link}"}, 4, "outside the project"),
        ({"put": "{bucket: raw, key: a, file: ../functions}"}, 4, "not a regular file"),
        ({"objects": "{a/b: {file: ../../outside}}"}, 6, "outside the project"),
        ({"objects": "{a/b: {file: cat.jpg, text: y}}"}, 6, "file and text cannot go"),
        ({"objects": "{cat.jpg: {}}"}, 6, "Write BUCKET/KEY"),
        ({"expect": "{objects: {'s3://a/b': absent}}"}, 5, "Write BUCKET/KEY"),
        ({"expect": "{objects: {a/b: {absent: true, size: 1}}}"}, 5, "absent stands alone"),
        ({"expect": "{objects: {a/b: present}}"}, 5, "Write absent, or {}"),
        ({"expect": "{objects: {a/b: {json: }}}"}, 5, "json has no value"),
        ({"expect": "{objects: {a/b: {same_as: dog.png}}}"}, 5, "has no tests/dog.png"),
        ({"top": "pipeline: copy\npipelines: [index]"}, 2, "pipeline and pipelines cannot go"),
        ({"expect": "\n      objects:\n        '{{ 1 }}/a':\n          siz: 1"}, 8, '"size"?'),
        ({"objects": "{'{{ nope }}/a': {}}"}, 6, "nope"),
        ({"objects": "{'{{ 1 }}/a': {}, 1/a: {}}"}, 6, '"1/a" is named twice'),
        ({"env": "{STORE: {s3}}"}, 6, 'quote it: "{s3}"'),
        ({"top": "env: {}"}, 1, "pipeline is missing"),
        ({"top": "pipelines:\n- copy\n- indx"}, 3, 'Did you mean "index"?'),
        ({"top": "pipelines: [copy, index]", "stubs": "{work: {}}"}, 6, "copy/work or index/work"),
        ({"expect": "{calls: {index/work: 0}}"}, 5, 'no deployment "index/work"'),
    ],
)
def test_validate_finds_a_faulty_case_at_its_line(project, keys, line, said):
    project.write("tests/cat.jpg", "")
    (project.scratch / "outside").touch()
    (project.root / "tests/link").symlink_to(project.scratch / "outside")
    one_case(project, **keys)
    run = project.dectl("validate --strict")
    assert run.code == 1
    assert said in run.output
    assert f"{CASES}:{line}" in run.output


def test_without_the_extra_there_is_one_error(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "flask_cors", None)
    one_case(project, env="{STORE: '{s3}'}")
    run = project.dectl("test")
    assert (run.code, run.stdout, run.stderr.count("dectl[runtime]")) == (1, "", 1)


def test_a_secret_from_a_file_has_any_key_and_a_pattern_is_pointed_out(project):
    with project.document("dectl.yaml") as settings:
        settings["environments"]["prod"]["secrets"]["store"] = {"file": "not-here.yaml"}
    code = "    return [ctx.secrets['store'][name] for name in 'AB']"
    project.write("functions/copy/main.py", HANDLER + code)
    expect = "{returned: {work: [[given, dummy-B]]}, objects: {raw/*: absent, rwa/a: absent}}"
    one_case(project, secrets="{store: {A: given}}", expect=expect)
    run = project.dectl("test")
    assert run.code == 0, run.output
    assert '"raw/*" is one key, not a pattern' in run.stderr
    assert run.stderr.count("[unknown-bucket]") == run.stderr.count('the bucket "rwa"') == 1


def test_objects_need_no_s3_server_where_no_code_runs(project):
    expect = "{objects: {raw/a: {size: 0}, b/c: {text: d}}}"
    one_case(project, objects="{b/c: {text: d}}", stubs="{work: {}}", expect=expect)
    script = "import sys; from dectl.cli import main; print(main(['test']), 'moto' in sys.modules)"
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=project.root, env={}, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "0 False", done.stderr


def test_a_missing_bucket_is_explained_and_a_secret_may_hold_the_url(project):
    code = "    raise ValueError(f'NoSuchBucket at {ctx.secrets}')\n"
    project.write("functions/copy/main.py", HANDLER + code)
    one_case(project, secrets="{store: {URL: '{s3}/?token=marker'}}")
    run = project.dectl("test")
    assert "a bucket that this case does not have" in run.stderr
    assert re.search(r"'URL': 'http://127.0.0.1:\d+/\?token=marker'", run.stdout)
