"""Pipeline files written for vastde apply as they are."""

import shutil

import pytest
import yaml
from support.folder import REPOSITORY

CORPUS = REPOSITORY.parent / "shared" / "corpus" / "pipelines"


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not beside this checkout")
@pytest.mark.parametrize("file", ["video-four-stage.yaml", "genomics-null-fields.yaml"])
def test_an_unedited_file_applies_and_converges(each_world, file):
    world = each_world
    for folder in ("functions", "triggers", "pipelines"):
        world.remove(folder)
    shutil.copy(CORPUS / file, world.root)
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
