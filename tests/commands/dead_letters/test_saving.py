"""`dead-letters --save` on the embedded simulator, with real handlers."""

import json
import shlex

import pytest
import yaml
from support.outage import declare
from support.world import World

FILE = "tests/failures.test.yaml"
FAILS = "raise ValueError('no language')"
READS = "boto3.client('s3').get_object(Bucket=event.bucket, Key=event.object_key)['Body'].read()"


@pytest.fixture
def world():
    with World(example=None) as world:
        world.backends = {}
        yield world


def code(world, function, *lines):
    body = "".join(f"    {line}\n" for line in lines)
    text = f"import os\ndef init(ctx): pass\ndef handler(ctx, event):\n{body}"
    world.write(f"functions/{function}/main.py", text)


def fail_uploads(world, *lines, keys=("in/a.pdf",)):
    declare(world, {"scans": [("up", "ocr")]})
    code(world, "ocr", *lines)
    world.apply()
    for key in keys:
        world.dectl(["sim", "put", f"scans/{key}", "--text", "hello"])


def save(world, options=""):
    """Return the command that it says to run next."""
    run = world.dectl(f"dead-letters --save {FILE} -o json {options}")
    assert run.code == 0, run.output
    return shlex.split(run.json["next"][0])[1:]


def written(world):
    return "".join(path.read_text() for path in world.root.glob("tests/failures*/*")) + world.read(
        FILE
    )


def test_a_later_functions_letter_is_listed_by_the_object_that_started_the_chain(world):
    declare(
        world,
        {"scans": [("up", "ocr"), ("ocr", "index")], "sweep": [("up", "tidy"), ("tidy", "index")]},
    )
    world.write("triggers/night.yaml", {"name": "night", "type": "Schedule", "cron_schedule": "1h"})
    world.edit("pipelines/sweep.yaml", "triggers:up", "triggers:night")
    for function, line in {"ocr": "return 1", "tidy": "return 1", "index": FAILS}.items():
        code(world, function, line)
    for command in ("apply --yes", "sim put scans/a.pdf", "sim tick night"):
        assert world.dectl(command).code == 0
    assert "scans/a.pdf" in world.dectl("dead-letters").stdout
    assert "  index  scans/a.pdf  " in world.dectl("dead-letters --events").stdout
    *letters, _ = world.dectl("dead-letters --events -o json").stdout.splitlines()
    assert [json.loads(letter)["object"] for letter in letters] == ["scans/a.pdf", None]


def test_the_printed_save_command_works_every_time(world):
    fail_uploads(world, FAILS)
    for name in ("scans-failures", "scans-failures-2", "scans-failures-3"):
        printed = world.dectl("dead-letters -o json").json["next"][0]
        assert world.dectl(shlex.split(printed)[1:]).code == 0
        assert (world.root / f"tests/{name}.test.yaml").exists()


def test_a_result_and_a_schedule_of_a_preview_fail_until_the_code_is_right(world):
    settings = {"url": "sim:../cluster.db", "name_prefix": "pr-{{ pr }}-"}
    links = [("up", "ocr"), ("ocr", "index"), ("index", "mail")]
    declare(world, {"scans": links, "sweep": [("up", "index")]}, settings=settings)
    world.write("triggers/night.yaml", {"name": "night", "type": "Schedule", "cron_schedule": "1h"})
    world.edit("pipelines/sweep.yaml", "triggers:up", "triggers:night")
    code(world, "ocr", "return {'pages': 0, 'ratio': 0.5, 'version': '1.10', 'lang': None}")
    code(world, "index", FAILS)
    for command in ("apply --yes", "sim put scans/a.pdf", "sim tick night"):
        assert world.dectl(f"{command} --var pr=7").code == 0
    test = save(world, "--var pr=7")
    assert "pr-7" not in written(world)
    assert world.dectl(test).stdout.endswith("2 cases: 0 passed, 2 failed.\n")
    sent = "{'pages': 0, 'ratio': 0.5, 'version': '1.10', 'lang': None}"
    code(
        world, "index", f"assert event.type == 'Schedule' or event.get_data() == {sent}", "return 1"
    )
    run = world.dectl(test)
    assert (run.code, "warning" in run.output.lower()) == (0, False), run.output


def test_missing_bytes_neither_pass_nor_blame_the_code(world):
    fail_uploads(world, FAILS)
    test = save(world)
    code(
        world, "ocr", "import boto3", "try:", f"    assert {READS} == b'hello'", "except Exception:"
    )
    world.write("functions/ocr/main.py", world.read("functions/ocr/main.py") + "        pass\n")
    run = world.dectl(test)
    assert run.code == 3
    assert "until you put the object's bytes in tests/failures/1.bytes" in run.stdout
    world.write("tests/failures/1.bytes", "hello")
    code(world, "ocr", "import boto3", f"assert {READS} == b'hello'")
    assert world.dectl(test).code == 0
    code(world, "ocr", "import boto3", READS.replace("event.object_key", "'model.bin'"))
    assert "asked for scans/model.bin, which this case does not have" in world.dectl(test).stderr


def test_text_stays_text(world):
    key = "{{ a }}/{% endraw %} ${B} {s3}: #\"'\u2028é😀.pdf"
    fail_uploads(world, "raise ValueError('{{ x }}\\n\\x1b[2J: ' + event.object_key)", keys=[key])
    test = save(world)
    assert "\x1b" not in written(world)
    world.write("tests/failures/1.bytes", "hello")
    code(world, "ocr", "import boto3", f"assert event.object_key == {key!r}", READS)
    run = world.dectl(test)
    assert run.code == 0, run.output
    assert "fails with {{ x }}" in run.stdout


def test_private_values_are_replaced_but_sent_again_as_they_were(world):
    secret = "correct-horse-battery"
    settings = {"url": "sim:../cluster.db", "secrets": {"db": {"entries": {"pw": {"env": "PW"}}}}}
    declare(world, {"scans": [("up", "ocr"), ("ocr", "index")]}, settings=settings)
    with world.document("pipelines/scans.yaml") as pipeline:
        pipeline["manifest"]["config"] = {"secrets": ["db"]}
    result = {
        "upload": {"principalId": "m.okafor", "sourceIPAddress": "fd00::7"},
        "note": f"m.okafor <m@corp.test> at 10.1.2.3 used {secret}",
        "api_key": "abc123",
        "url": "https://s3.test/a?X-Amz-Signature=f00d&size=1",
        "source_key": "logo@2x.png",
    }
    code(world, "ocr", f"return {result}")
    code(world, "index", "raise ValueError(event.get_data()['note'])")
    world.apply(env={"PW": secret})
    world.dectl("sim put scans/logo@2x.png")
    assert secret not in world.dectl("dead-letters --events").output
    save(world)
    for private in (secret, "okafor", "fd00", "corp.test", "10.1.2.3", "abc123", "f00d"):
        assert private not in written(world)
    assert json.loads(world.read("tests/failures/1.json"))["data"]["source_key"] == "logo@2x.png"
    code(world, "index", f"assert event.get_data() == {result}")
    run = world.dectl("redrive scans --yes --allow unchanged")
    assert run.code == 0, run.output


def test_the_case_has_the_settings_of_the_pipelines_other_cases(world):
    fail_uploads(world, FAILS)
    world.write("tests/deep/lang.txt", "en")
    world.write(
        "tests/deep/a.test.yaml",
        """
pipeline: scans
env: {LANG_FILE: "{tmp}/lang", SAME: "{here}/lang.txt"}
files: {lang: {file: lang.txt}, other: {json: {file: 0.5}}}
cases:
  - name: a
    env: {OTHER: "{tmp}/other"}
    put: {bucket: scans, key: a}
    expect: {objects: {out/a: {}}}
""",
    )
    read = "[open(os.environ[name]).read() for name in ('LANG_FILE', 'SAME', 'OTHER')]"
    writes = "import boto3; boto3.client('s3').put_object(Bucket='out', Key='a')"
    code(world, "ocr", f"""assert {read} == ['en', 'en', '{{"file": 0.5}}']""", writes)
    run = world.dectl(save(world))
    assert run.code == 0, run.output


def test_nothing_is_overwritten_or_written_where_it_would_not_run(world):
    fail_uploads(world, "os._exit(1)")
    with world.document("dectl.yaml") as project:
        project["environments"]["local"] = {"url": "sim:a.db", "simulate": {"env": {"A": "{s3}"}}}
    world.write(".gitignore", "ignored*\n")
    for name in ("a.test.yaml", "tests/a.yaml", "../tests/a.test.yaml", "tests/ignored.test.yaml"):
        run = world.dectl(f"dead-letters --save {name}")
        assert (run.code, f"would not find {name}" in run.stderr) == (1, True)
    assert list(world.root.glob("tests/*")) == []
    save(world)
    before = written(world)
    file = yaml.safe_load(world.read(FILE))
    assert file["env"] == {"A": "{s3}"}
    assert file["cases"][0]["name"] == "ocr no longer fails with (no answer)"
    run = world.dectl(f"dead-letters --save {FILE}")
    assert (run.code, written(world)) == (1, before)
    assert "Use --save tests/failures-2.test.yaml." in run.stderr
    world.dectl("redrive scans --discard --yes")
    run = world.dectl("dead-letters --save tests/none.test.yaml")
    assert (run.code, "there is no letter to save" in run.stderr) == (1, True)


@pytest.mark.parametrize("form", ["records", "flat"])
def test_a_redrive_that_fails_again_keeps_the_event(world, form):
    settings = {"url": "sim:../cluster.db", "simulate": {"element_events": form}}
    declare(world, {"scans": [("up", "ocr")]}, retries=2, settings=settings)
    code(world, "ocr", FAILS)
    for command in ("apply --yes", "sim put scans/a.pdf", "sim advance 1m"):
        world.dectl(command)
    assert world.dectl("redrive scans --yes --allow unchanged").code == 3
    code(world, "ocr", "pass")
    assert world.dectl("dead-letters --check").code == 2
    run = world.dectl("redrive scans --yes --allow unchanged")
    assert run.code == 0, run.output
    assert world.dectl("dead-letters --check").code == 0
