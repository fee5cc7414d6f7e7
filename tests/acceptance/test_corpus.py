"""Files written for vastde get the right outcome as they are."""

import re
import shutil

import pytest
import yaml
from support.folder import REPOSITORY
from support.world import World

CORPUS = REPOSITORY.parent / "shared" / "corpus"

pytestmark = pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not here")


@pytest.mark.parametrize("file", ["video-four-stage.yaml", "genomics-null-fields.yaml"])
def test_an_unedited_file_applies_and_converges(each_world, file):
    world = each_world
    for folder in ("functions", "triggers", "pipelines"):
        world.remove(folder)
    shutil.copy(CORPUS / "pipelines" / file, world.root)
    pipeline = yaml.safe_load(world.read(file))
    name, manifest = pipeline["name"], pipeline["manifest"]
    functions = {d["name"]: _name(d["function_vrn"]) for d in manifest["function_deployments"]}
    world.holds(
        clusters={_name(pipeline["kubernetes_cluster_vrn"]): [pipeline["namespace"]]},
        functions=dict.fromkeys(functions.values(), 2),
        triggers=[_name(trigger["vrn"]) for trigger in manifest["triggers"]],
        secrets=manifest["config"].get("secrets", []),
    )
    assert world.apply().wrote == [f"POST pipelines {name}", f"POST pipeline/{name}/deploy"]
    assert world.simulator.running(name) == {key: f"{fn}:v1" for key, fn in functions.items()}
    assert len(world.ui.deployed(f"pipeline/{name}")["links"]) == len(manifest["links"])
    world.assert_converged()


def _name(vrn):
    return vrn.rpartition(":")[2]


def _validate(world, text, arguments="file.yaml"):
    world.write("file.yaml", text)
    run = world.dectl(f"validate -o json {arguments}")
    found = [each for each in run.json["diagnostics"] if each["severity"] != "note"]
    return run, {each["code"] for each in found}


def _filled(text):
    cluster = "vast:dataengine:kubernetes-clusters:east"
    text = re.sub(r"<[\w-]*cluster-vrn>", cluster, text).replace("$USER", "demo")
    return re.sub(r"<([\w-]+)>", lambda found: found[1].lower().replace("_", "-"), text)


@pytest.fixture
def empty():
    with World(example=None) as world:
        yield world


@pytest.mark.parametrize(
    ("file", "code", "findings"),
    [
        ("pipelines/video-four-stage", 0, set()),
        ("pipelines/genomics-null-fields", 0, set()),
        ("pipelines/vss-ingest-no-name", 1, {"missing-key", "placeholder"}),
        ("pipelines/vss-enrichment-no-wrapper", 1, {"unknown-key", "placeholder"}),
        ("pipelines/two-stage-template", 1, {"placeholder"}),
        ("pipelines/cron-hello-user-var", 1, {"placeholder"}),
        ("pipelines/segment-video-commented-link", 1, {"placeholder"}),
        ("triggers/element-video-upload", 0, {"tags-mapping"}),
        ("triggers/schedule-daily-cleanup", 0, set()),
        ("functions/function-template", 0, {"tags-mapping"}),
        ("functions/lookalike-localrun-config", 1, {"not-an-object"}),
        ("functions/lookalike-cloudevent", 1, {"not-an-object"}),
        ("secrets/vss-cli-entries", 1, {"placeholder", "empty-secret-value"}),
        ("secrets/entries-template", 1, {"placeholder"}),
        ("secrets/vss-ui-mapping", 0, {"empty-secret-value"}),
        ("secrets/genomics-ui-mapping", 0, {"empty-secret-value"}),
        ("secrets/secret-named-secrets", 0, {"empty-secret-value"}),
    ],
)
def test_the_outcome_of_each_file(empty, file, code, findings):
    run, found = _validate(empty, (CORPUS / f"{file}.yaml").read_text("utf-8"))
    assert (run.code, found) == (code, findings)


@pytest.mark.parametrize(
    ("file", "added", "findings"),
    [
        ("pipelines/vss-ingest-no-name", "name: ingest\n", set()),
        ("pipelines/two-stage-template", "", set()),
        ("pipelines/cron-hello-user-var", "", {"link-without-retries"}),
        ("pipelines/segment-video-commented-link", "", {"link-without-retries"}),
        ("secrets/vss-cli-entries", "", {"empty-secret-value"}),
    ],
)
def test_a_template_that_is_filled_in_is_accepted(empty, file, added, findings):
    run, found = _validate(empty, added + _filled((CORPUS / f"{file}.yaml").read_text("utf-8")))
    assert (run.code, found) == (0, findings)


@pytest.mark.parametrize("file", ["lookalike-localrun-config", "lookalike-cloudevent"])
def test_a_lookalike_in_a_folder_is_skipped(empty, file):
    run, found = _validate(empty, (CORPUS / "functions" / f"{file}.yaml").read_text("utf-8"), "")
    assert (run.code, found) == (0, set())
    assert "mypassword" not in run.output
