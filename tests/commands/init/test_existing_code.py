"""`init` in a repository whose handlers were there before dectl."""

import json
import subprocess
import sys

import pytest
import yaml
from support.world import World

HANDLER = "def init(ctx):\n    pass\n\nasync def handler(ctx, event):\n    return {'seen': True}\n"
CASES = "tests/flow.test.yaml"


@pytest.fixture
def world():
    with World(example=None) as world:
        world.backends = {}
        yield world


def write_pipeline(world, *functions, **config):
    """A chain of functions, behind the trigger `start`."""
    hops = zip(("start", *functions), functions, strict=False)
    manifest = {
        "config": config,
        "triggers": [{"name": "start", "vrn": "vast:dataengine:triggers:start"}],
        "function_deployments": [
            {"name": name, "function_vrn": f"vast:dataengine:functions:{name}"}
            for name in functions
        ],
        "links": [{"source": [a], "destination": [b], "config": {"retries": 0}} for a, b in hops],
    }
    cluster = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:east"}
    world.write("flow.yaml", {"name": "flow", **cluster, "namespace": "a", "manifest": manifest})


def init(world):
    run = world.dectl("init -o json")
    assert run.code == 0, run.output
    return run.json


def warnings(done):
    return "\n".join(f"{d['file']}: {d['message']} {d['hint']}" for d in done["diagnostics"])


def assert_cases_pass(world):
    run = world.dectl("test")
    assert run.code == 0, run.output


def test_a_repository_of_real_shape_gets_from_init_to_passing_tests_and_coverage(world):
    world.example("call-notes")
    assert init(world)["diagnostics"] == []
    assert world.dectl("validate --strict").code == 0
    unanswered = world.dectl("test")
    assert unanswered.code == 3
    assert "POST /v1/summaries" in unanswered.output

    with world.document("tests/call-notes.test.yaml") as file:
        file["http"]["model"] = {"POST /v1/summaries": {"json": {"summary": "A greeting"}}}
        [case] = file["cases"]
        case["objects"]["samples/sample"]["metadata"] = {"is_public": "true"}
        case["expect"] |= {
            "requests": {"model": [{"json": {"turns": ["sample"]}}]},
            "returned": {"filer": [{"public": True}]},
            "objects": {
                "samples/sample.note.json": {
                    "json": {"summary": "A greeting"},
                    "metadata": {"is_public": "true", "turn_count": "1"},
                }
            },
        }
    assert_cases_pass(world)

    command = [sys.executable, "-m", "pytest", "--cov=services", "--cov-report=json"]
    unit = subprocess.run(command, cwd=world.root, capture_output=True, text=True)
    assert unit.returncode == 0, unit.stdout
    covered = json.loads(world.read("coverage.json"))["files"]
    for name in ("splitter", "summariser", "filer"):
        handler = covered[f"services/{name}/main.py"]["functions"]["handler"]
        assert handler["summary"]["percent_covered"] == 100


def test_handlers_are_matched_by_name_and_never_run_and_a_second_run_adds_nothing(world):
    write_pipeline(world, "ocr", "ocr-check", "team-page-count", "index", "theirs")
    for path in ("a/OCR/main.py", "a/ocr_check/src/main.py", "b/page_count.py", "spare/main.py"):
        world.write(path, f"open({str(world.root / 'ran')!r}, 'w')\n{HANDLER}")
    world.write("functions/index/main.py", HANDLER)
    world.write("tests/ocr/main.py", HANDLER)
    world.write("lambda/theirs/main.py", "def handler(event, context): ...\n")
    done = init(world)
    assert done["found"] == {
        "ocr": "a/OCR",
        "ocr-check": "a/ocr_check/src",
        "team-page-count": "b/page_count.py",
    }
    assert "no handler was found for function/theirs" in warnings(done)
    assert "spare/main.py: no function" in warnings(done)
    assert list(yaml.safe_load(world.read(CASES))["cases"][0]["stubs"]) == ["theirs"]
    assert not (world.root / "ran").exists()
    assert init(world)["written"] == []


def test_it_never_chooses_between_two(world):
    write_pipeline(world, "ocr", "fast-index", "slow-index", "words")
    for folder in ("old/ocr", "new/ocr", "indexing/slow-index-fast-index"):
        world.write(f"{folder}/main.py", HANDLER)
    world.write("words/main.py", f"import common\n{HANDLER}")
    world.write("x/common/__init__.py", "")
    world.write("y/common/__init__.py", "")
    done = init(world)
    assert done["found"] == {"words": "words"}
    assert "function/ocr may be new/ocr or old/ocr" in warnings(done)
    assert "may be function/fast-index, or another" in warnings(done)
    assert "imports common, which may be x/common or y/common" in warnings(done)
    assert "build" not in yaml.safe_load(world.read("functions/words.yaml"))


def test_shared_code_is_followed_but_not_what_is_installed_or_beside_the_handler(world):
    write_pipeline(world, "ocr")
    world.write("src/ocr/main.py", f"import json, own, yaml\nfrom common import a\n{HANDLER}")
    world.write("src/ocr/requirements.txt", "yaml\n")
    world.write("src/common/a.py", "import names\n")
    for path in ("src/ocr/own.py", "own.py", "names.py", "json/a.py", "yaml/a.py", "unused.py"):
        world.write(path, "")
    init(world)
    included = yaml.safe_load(world.read("functions/ocr.yaml"))["build"]["include"]
    assert included == ["../names.py", "../src/common"]
    assert_cases_pass(world)


def test_files_that_exist_are_kept_and_what_they_lack_is_named(world):
    write_pipeline(world, "ocr", "filer")
    declared = "name: ocr\ncontainer_registry: hub\nartifact_source: a/ocr\nimage_tag: v1\n"
    world.write("functions/filer.yaml", declared)
    world.write("code/ocr/main.py", HANDLER)
    world.write("code/filer/main.py", HANDLER)
    world.write("code/broken/main.py", "def handler(:\n")
    done = init(world)
    assert world.read("functions/filer.yaml") == declared
    assert yaml.safe_load(world.read("functions/filer-2.yaml"))["name"] == "filer"
    assert "Add `source: ../code/ocr`" in warnings(done)
    assert "code/broken/main.py: this may be a handler" in warnings(done)


@pytest.mark.parametrize(
    "trigger",
    [
        {"cron_schedule": "0 * * * *"},
        {"events": "ObjectCreated:*", "name_prefix": "in/", "name_suffix": ".pdf"},
        {"events": "ObjectRemoved:*"},
        {"events": "ObjectTagging:Put", "tag_prefix": "state"},
        {"events": "ObjectTagging:Delete"},
    ],
)
def test_the_first_case_reaches_the_handler_whatever_the_trigger(world, trigger):
    write_pipeline(world, "anything")
    bucket = {"source_bucket": "scans"} if "events" in trigger else {}
    world.write("start.yaml", {"name": "start", **bucket, **trigger})
    world.write("main.py", HANDLER)
    assert init(world)["found"] == {"anything": "."}
    assert_cases_pass(world)


def test_the_first_case_has_local_addresses_and_no_credential(world):
    variables = [{"name": "CONFIG", "value": "/app/config.json"}]
    write_pipeline(world, "ocr", secrets=["keys"], environment_variables=variables)
    settings = {
        "llm": {"url": "https://me:hunter2@llm.example.com/v1?key=hunter2", "api_key": "hunter2"},
        "database": "postgres://me:hunter2@db.example.com/a",
        "prompt": "Describe {{ image }}",
    }
    world.write("ocr/config.json", json.dumps(settings))
    reading = """
        import json, os

        def init(ctx):
            ctx.endpoint = ctx.secrets["keys"]["S3_ENDPOINT"]

        def handler(ctx, event):
            return json.load(open(os.environ["CONFIG"]))["prompt"].count("{")
    """
    world.write("ocr/main.py", reading)
    init(world)
    text = world.read(CASES)
    assert "hunter2" not in text
    assert "example.com" not in text
    with world.document(CASES) as file:
        assert file["secrets"] == {"keys": {"S3_ENDPOINT": "{s3}"}}
        assert file["files"]["config.json"]["json"]["llm"]["url"] == "{http.llm}/v1"
        file["cases"][0]["expect"]["returned"] = {"ocr": [2]}
    assert_cases_pass(world)


def test_the_starters_own_handler_gets_no_warning():
    with World(None) as world:
        assert world.dectl("init -o json").codes == []
        assert world.dectl("init -o json").codes == []
