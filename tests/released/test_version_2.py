"""What the second release stored opens whole, and still has its effect.

Five pipelines follow the function `ocr`, in waves of one, two and the rest.
"""

import gzip
import json
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from support.clock import START
from support.world import World

DATA = Path(__file__).with_name("v2")
WAVES = [{"claims"}, {"contracts", "invoices"}, {"letters", "receipts"}]
PIPELINES = sorted(set().union(*WAVES))
READER = """
import boto3

def init(ctx):
    pass

def handler(ctx, event):
    s3, found = boto3.client("s3"), {}
    for each in s3.list_objects_v2(Bucket="archive")["Contents"]:
        where = {"Bucket": "archive", "Key": each["Key"]}
        tags = {tag["Key"]: tag["Value"] for tag in s3.get_object_tagging(**where)["TagSet"]}
        found[each["Key"]] = [s3.get_object(**where)["Body"].read().decode(), tags]
    return found
"""


@contextmanager
def upgraded(name):
    """A project and its embedded simulator, as the second release left them minutes ago."""
    with World(None) as world:
        world.backends = {}
        world.environ |= {"HUB_USER": "robot", "HUB_PASSWORD": "recorded-password"}
        world.git("clone", "--quiet", "--branch=main", str(DATA / f"{name}.bundle"), ".")
        world.clock.sleep(int(world.git("log", "-1", "--format=%ct")) - START + 300)
        (world.root / ".dectl").mkdir()
        database = gzip.decompress((DATA / f"{name}.db.gz").read_bytes())
        (world.root / ".dectl/local.db").write_bytes(database)
        yield world


def results(run):
    return {each["address"].partition("/")[2]: each for each in run.json["results"]}


def running(world):
    """The tag of `ocr` that each pipeline runs."""
    rows = world.dectl("status -o json").json["objects"]
    return {
        row["address"].removeprefix("pipeline/"): row["images"]["ocr"].partition(":")[2]
        for row in rows
        if row["address"].startswith("pipeline/")
    }


def test_an_unchanged_project_plans_empty_and_rolls_nothing():
    with upgraded("released") as world:
        assert world.plan("--detailed-exitcode").json["changes"] == []
        assert world.apply("-o json").json["results"] == []
        assert world.dectl("drift").code == 0
        assert running(world) == dict.fromkeys(PIPELINES, "1.1.0")


def test_a_registry_is_written_again_only_for_a_new_password():
    with upgraded("released") as world:
        assert world.plan().actions == {}
        assert world.plan(env={"HUB_PASSWORD": "rotated"}).actions == {"registry/hub": "update"}


def test_a_hold_on_one_pipeline_lasts_until_git_agrees():
    with upgraded("held") as world:
        blocked = {c["address"]: c["blocked_by"] for c in world.plan().json["changes"]}
        assert blocked == {"pipeline/invoices": "hold"}
        world.apply(code=3)
        assert running(world) == dict.fromkeys(PIPELINES, "1.1.0") | {"invoices": "1.0.0"}
        world.edit("functions/ocr.yaml", "1.1.0", "1.0.0")
        world.commit()
        world.apply()
        assert running(world) == dict.fromkeys(PIPELINES, "1.0.0")
        assert world.plan().json["changes"] == []


def test_a_mark_makes_a_rerun_verify_before_the_others_follow():
    with upgraded("unverified") as world:
        done = results(world.apply("-o json", code=3))
        assert (done["claims"]["verified"], done["claims"]["code"]) == (False, "verify")
        assert running(world) == dict.fromkeys(PIPELINES, "1.0.0") | {"claims": "bad"}


def test_a_stopped_release_that_then_fails_returns_to_its_fallback():
    with upgraded("stopped") as world:
        assert running(world)["claims"] == "bad"
        assert results(world.apply("-o json", code=3))["claims"]["code"] == "verify"
        assert running(world) == dict.fromkeys(PIPELINES, "1.0.0")


def test_a_plan_file_applies_in_its_waves():
    with upgraded("planned") as world:
        run = world.dectl(["apply", str(DATA / "waves.plan")])
        assert run.code == 0, run.output
        for earlier, later in pairwise(WAVES):
            ready = max(run.output.index(f"pipeline/{name}  Ready") for name in earlier)
            assert ready < min(run.output.index(f"pipeline/{name}  saved") for name in later)
        assert running(world) == dict.fromkeys(PIPELINES, "1.1.0")
        assert world.plan().json["changes"] == []


def test_function_code_finds_the_objects_of_a_bucket():
    with upgraded("released") as world:
        world.write("functions/ocr/main.py", READER)
        run = world.dectl("sim put claims/new.pdf -o json")
        assert run.code == 0, run.output
        [returned] = [line for line in run.json["story"] if " returned " in line]
        assert json.loads(returned.partition(" returned ")[2]) == {
            "2026/a scan é.txt": ["first page", {}],
            "blank.bin": ["\0\0\0", {"kind": "blank"}],
        }
