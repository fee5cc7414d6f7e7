"""`image_tag` on a deployment, through the CLI."""

from itertools import count

import pytest
import yaml
from support.faults import Fault, FaultyWrite
from support.fleet import SOURCE, declare_fleet, declare_pipeline, release, running
from support.world import World

from dectl.apply.lease import LEASE_SECONDS

CANARY, OTHER, FUNCTION = "pipeline/scans-01", "pipeline/scans-02", "function/ocr"


@pytest.fixture
def project():
    with World(example=None) as world:
        declare_fleet(world, 2)
        yield world


@pytest.fixture
def fleet(project):
    project.commit()
    project.establish()
    return project


def revisions(world):
    return [row["image_tag"] for row in world.ui.revisions(FUNCTION)]


def tags(world):
    return list(running(world).values())


def rolled(run):
    return [each.split()[1].removesuffix("/deploy") for each in run.wrote if "/deploy" in each]


def test_from_canary_to_promotion(fleet):
    declare_pipeline(fleet, "scans-01", image_tag="2.0")
    [change] = fleet.plan("--out canary.plan").json["changes"]
    assert change["new_revisions"] == [{"function": FUNCTION, "image_tag": "2.0"}]
    run = fleet.dectl("apply canary.plan")
    assert ("(image 2.0)" in run.stdout, "fingerprint" in run.stdout) == (True, False)
    assert (run.code, rolled(run), tags(fleet)) == (0, [CANARY], ["2.0", "1.0"])
    assert "image_tag" not in str(run.body("PUT pipelines/scans-01"))
    assert revisions(fleet) == ["1.0", "2.0", "1.0"]
    assert f"{SOURCE}:2.0" in fleet.dectl("status").stdout
    assert fleet.dectl("drift").code == 0
    fleet.assert_converged()

    release(fleet, "2.0")
    assert (rolled(fleet.apply()), tags(fleet)) == ([OTHER], ["2.0", "2.0"])
    declare_pipeline(fleet, "scans-01")
    fleet.assert_converged()


@pytest.mark.parametrize("switch", [(), ("function-put-shows-old-revision",)])
def test_several_canaries_of_a_new_function(project, switch):
    project.configure(*switch)
    for name, tag in (("scans-01", "a"), ("scans-03", "b"), ("scans-04", "a")):
        declare_pipeline(project, name, image_tag=tag)
    project.apply()
    assert tags(project) == ["a", "1.0", "b", "a"]
    assert (sorted(revisions(project)[1::2]), revisions(project)[::2]) == (["a", "b"], ["1.0"] * 3)
    project.assert_converged()


@pytest.mark.parametrize("fault", Fault)
def test_a_fault_at_any_write_is_no_drift_and_a_rerun_finishes(fleet, fault):
    fleet.ui.edit(FUNCTION, {"architecture": "arm"})  # left open by the file, and to be kept
    fleet.apply()
    for number in count(1):
        declare_pipeline(fleet, "scans-01", image_tag=f"rc{number}")
        with fleet.wrapped(faulty := FaultyWrite(fault, number)):
            fleet.dectl("apply --yes")
        fleet.clock.sleep(LEASE_SECONDS)
        assert fleet.dectl("drift").code == 0
        assert OTHER not in rolled(fleet.apply())
        assert tags(fleet) == [f"rc{number}", "1.0"]
        assert revisions(fleet)[-3:] == ["1.0", f"rc{number}", "1.0"]
        assert {row["architecture"] for row in fleet.ui.revisions(FUNCTION)[1:]} == {"arm"}
        if not faulty.struck:
            break
    assert number > 5


def test_a_tag_that_the_registry_lacks_fails_its_pipeline_alone(fleet):
    fleet.holds(images={f"{SOURCE}:typo": "missing"})
    declare_pipeline(fleet, "scans-01", image_tag="typo")
    declare_pipeline(fleet, "scans-02", resources={"timeout": 5})
    run = fleet.apply(code=3)
    assert f"{SOURCE}:typo not found" in run.output
    assert (rolled(run), tags(fleet), revisions(fleet)) == ([OTHER], ["1.0", "1.0"], ["1.0"])


def test_only_a_selected_canary_of_a_selected_function_gets_a_revision(fleet):
    declare_pipeline(fleet, "scans-01", image_tag="a")
    declare_pipeline(fleet, "scans-02", image_tag="b")
    assert fleet.apply(f"--exclude {FUNCTION}").wrote == []
    fleet.apply(f"--target {CANARY}")
    assert (tags(fleet), revisions(fleet)) == (["a", "1.0"], ["1.0", "a", "1.0"])


def test_import_turns_a_pin_moved_by_hand_into_a_tag_and_back(fleet):
    release(fleet, "2.0")
    fleet.commit()
    fleet.apply()
    for revision, tag in ((1, "1.0"), (2, None)):
        fleet.ui.edit(CANARY, {"manifest.function_deployments.ocr.revision": revision})
        assert fleet.dectl("drift").code == 2
        assert fleet.dectl(f"import {CANARY}").code == 0
        file = yaml.safe_load(fleet.read("pipelines/scans-01.yaml"))
        [deployment] = file["manifest"]["function_deployments"]
        assert (deployment.get("image_tag"), deployment.get("revision")) == (tag, None)
        fleet.commit()
        fleet.apply()
        assert tags(fleet) == [tag or "2.0", "2.0"]


def test_offline_views(project):
    project.commit()
    declare_pipeline(project, "scans-01", image_tag="TAG")
    project.edit("pipelines/scans-01.yaml", "TAG", "1.10")
    run = project.dectl(f"render {CANARY}")
    assert ("image_tag" in run.stdout, "image_tag 1.10 is left out" in run.stderr) == (False, True)
    assert "image 1#46;10" in project.dectl("graph").stdout
    assert project.dectl("diff --base HEAD -o json").actions == {CANARY: "update"}
    project.commit()
    release(project, "1.10")
    assert project.dectl("diff --base HEAD -o json").actions == {
        FUNCTION: "update",
        OTHER: "update",
    }


@pytest.mark.parametrize(
    ("deployment", "code", "exit_code"),
    [
        ({"image_tag": "2", "revision": 1}, "conflicting-keys", 1),
        (
            {"image_tag": "2", "function_vrn": "vast:dataengine:functions:x"},
            "undeclared-function",
            1,
        ),
        ({"image_tag": "<tag>"}, "placeholder", 1),
        ({"image_tag": "latest"}, "mutable-image-tag", 0),
    ],
)
def test_checks_point_at_the_line(project, deployment, code, exit_code):
    declare_pipeline(project, "scans-01", **deployment)
    run = project.dectl("validate -o json")
    [found] = [each for each in run.json["diagnostics"] if each["code"] == code]
    assert "image_tag" in project.read(found["file"]).splitlines()[found["line"] - 1]
    assert run.code == exit_code


@pytest.mark.parametrize("is_ours", [True, False])
def test_import_writes_a_lost_canary_and_advises_an_apply_that_works(fleet, is_ours):
    declare_pipeline(fleet, "scans-01", image_tag="2.0")
    fleet.apply()
    fleet.ui.edit(CANARY, keep_tags=is_ours)
    (fleet.root / "pipelines/scans-01.yaml").unlink()
    advice = fleet.dectl(f"import {CANARY}").stdout.split("`")[-2]
    assert advice == ("dectl apply -e local" if is_ours else "dectl apply --adopt -e local")
    assert fleet.dectl(f"{advice.removeprefix('dectl ')} --yes").code == 0
    assert tags(fleet) == ["2.0", "1.0"]
