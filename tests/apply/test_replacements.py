"""`--replace` deletes nothing until its successor is known to be possible, or puts it back."""

import json
from io import BytesIO

import pytest
from support.fleet import declare_fleet, declare_pipeline, release, running
from support.tenant import assert_blocked
from support.world import World

ONE, OCR, TRIGGER = "pipeline/scans-01", "function/ocr", "trigger/new-scan"


@pytest.fixture
def world():
    with World(example=None) as world:
        declare_fleet(world, 1)
        world.holds(clusters={"sim": ["dev", "other"]}, images={"acme/ocr:gone": "missing"})
        world.establish()
        yield world


def guids(world):
    return [world.ui.read(each)["guid"] for each in (ONE, OCR, TRIGGER)]


@pytest.mark.parametrize("replaced", [ONE, OCR, TRIGGER])
@pytest.mark.parametrize("missing", ["image", "canary"])
def test_a_missing_image_deletes_nothing(world, replaced, missing):
    before = guids(world)
    if missing == "image":
        release(world, "gone")
    else:
        declare_pipeline(world, "scans-01", image_tag="gone")
    assert "gone" in world.apply(f"--replace {replaced}", code=3).stdout
    assert (guids(world), running(world)) == (before, {"scans-01": "1.0"})
    assert [row["name"] for row in world.ui.rows("functions")] == ["ocr"]


def test_an_unchanged_image_that_has_left_its_registry_deletes_nothing(world):
    before = guids(world)
    world.holds(images={"acme/ocr:1.0": "missing"})
    world.apply(f"--replace {OCR}", code=3)
    assert guids(world) == before


def refusing_once(path, name):
    """Answer the first POST of this object to this collection with a 400."""

    def middleware(app):
        left = [name]

        def refuse(environ, start_response):
            if environ["REQUEST_METHOD"] == "POST" and environ["PATH_INFO"].endswith(path):
                body = environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))
                environ["wsgi.input"] = BytesIO(body)
                if json.loads(body)["name"] in left:
                    left.clear()
                    start_response("400 Bad Request", [("Content-Type", "application/json")])
                    return [b'{"detail": "Not this one"}']
            return app(environ, start_response)

        return refuse

    return middleware


@pytest.mark.parametrize(
    ("replaced", "path"), [(ONE, "pipelines"), (OCR, "functions"), (TRIGGER, "triggers/element")]
)
def test_what_was_there_is_put_back_if_its_successor_is_refused(world, replaced, path):
    with world.wrapped(refusing_once(path, replaced.partition("/")[2])):
        assert "Not this one" in world.apply(f"--replace {replaced}", code=3).stdout
    assert running(world) == {"scans-01": "1.0"}
    world.apply()
    world.assert_converged()


def test_a_hand_made_secret_must_be_known_to_be_in_the_new_namespace(world):
    with world.document("pipelines/scans-01.yaml") as pipeline:
        pipeline["namespace"] = "other"
        pipeline["manifest"]["config"] = {"secrets": ["by-hand"]}
    assert assert_blocked(world, ONE, "unproven", f"--replace {ONE}").wrote == []

    world.edit("pipelines/scans-01.yaml", "name: scans-01", "name: invoices")
    with world.document("dectl.yaml") as project:
        project["moved"] = [{"from": ONE, "to": "pipeline/invoices"}]
    world.apply(code=3)
    assert running(world) == {"scans-01": "1.0"}


def test_a_move_carries_over_an_ignored_field(world):
    with world.document("dectl.yaml") as project:
        project["ignore"] = [{"object": "pipeline/*", "field": "description"}]
    world.apply()
    world.ui.edit(ONE, {"description": "by hand"})
    world.edit("pipelines/scans-01.yaml", "name: scans-01", "name: invoices")
    with world.document("dectl.yaml") as project:
        project["moved"] = [{"from": ONE, "to": "pipeline/invoices"}]
    world.apply()
    assert world.ui.read("pipeline/invoices")["description"] == "by hand"
    world.assert_converged()


def test_a_misspelt_entry_of_protect_still_stops_the_delete(world):
    with world.document("dectl.yaml") as project:
        project["protect"] = ["pipeline/scan-01"]
    assert assert_blocked(world, ONE, "protected", f"--replace {ONE}").wrote == []


def test_a_move_whose_old_pipeline_has_no_stamp_leaves_no_twin(world):
    assert world.dectl(f"forget {ONE} --yes").code == 0
    world.edit("pipelines/scans-01.yaml", "name: scans-01", "name: invoices")
    with world.document("dectl.yaml") as project:
        project["moved"] = [{"from": ONE, "to": "pipeline/invoices"}]
    assert_blocked(world, "pipeline/invoices", "twin")
