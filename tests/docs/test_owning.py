"""The pages on tenants, environments and ownership are true."""

import json
import re

import yaml
from support.github import previews
from support.manual import blocks, hotfix, run, with_prod
from support.world import World

from dectl.git import WorkingTree
from dectl.project import Project


def make_by_hand(world, *, tag, bucket, memory):
    """Create a function, a trigger and a pipeline as the Web UI would."""
    world.holds(clusters={"east": ["media"]}, registries=["hub"])
    image = {"artifact_source": "acme/ocr", "image_tag": tag, "is_published": True}
    registry = {"container_registry_vrn": "vast:dataengine:container-registries:hub"}
    world.ui.create("function/ocr", image | registry)
    source = {"source_bucket_name": bucket, "events": ["ObjectCreated:*"]}
    broker = {"broker": {"name": "sim", "type": "Internal"}, "topic_name": "default"}
    world.ui.create("trigger/new-scans", {"config": source} | broker)
    ocr = {"name": "ocr", "function_vrn": "vast:dataengine:functions:ocr", "revision": 1}
    manifest = {
        "triggers": [{"name": "uploads", "vrn": "vast:dataengine:triggers:new-scans"}],
        "function_deployments": [ocr | {"resources": {"max_memory": memory}}],
        "links": [{"source": ["uploads"], "destination": ["ocr"], "config": {"retries": 3}}],
    }
    cluster = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:east"}
    world.ui.create("pipeline/scans", cluster | {"namespace": "media", "manifest": manifest})


def succeeds(reader, command):
    code, output = reader.run(command)
    assert code == 0, output
    return output


def test_existing_tenant(reader):
    prod, staging = reader.tenant, reader.enter_context(World(None))
    staging.clock = prod.clock
    make_by_hand(prod, tag="1.4.0", bucket="scans", memory="2Gi")
    make_by_hand(staging, tag="1.5.0", bucket="scans-staging", memory="512Mi")
    tenants = {"media": prod, "media-staging": staging}
    reader.backends["https"] = lambda to: tenants[to.tenant].backends["sim"](to)
    (reader.home / "vms.pem").write_text("a certificate")

    reader.follow("existing-tenant")

    for world, memory in ((prod, "2Gi"), (staging, "512Mi")):
        (ocr,) = world.ui.deployed("pipeline/scans")["function_deployments"]
        assert (ocr["revision"], ocr["resources"]["max_memory"]) == (1, memory)

    # The tenants of the last section lead to the same step 5.
    environments = {name: {"url": f"sim:../practice/{name}.db"} for name in ("prod", "staging")}
    succeeds(reader, "git init -q again && cd again")
    settings = {"project": "media", "environments": environments}
    (reader.home / "again/dectl.yaml").write_text(yaml.safe_dump(settings))
    succeeds(reader, "dectl import --all -e prod && git add . && git commit -qm Import")
    adoption = succeeds(reader, "dectl apply --adopt -e prod --yes")
    assert "~ inputs.trigger/new-scans: (old fingerprint) -> (new fingerprint)" in adoption
    code, output = reader.run("dectl import --all -e staging")
    assert (code, output.count("[shared-file]")) == (1, 3)


def test_previews(reader):
    reader.follow("previews")
    workflow = yaml.safe_load((reader.home / "media/.github/workflows/previews.yml").read_text())
    del workflow["jobs"]["preview"]["steps"][-1]["env"]["CATALOGUE_TOKEN"]
    assert workflow == previews()
    assert (reader.home / "media/.github/actions/dectl/action.yml").exists()


def test_shared_function(reader):
    reader.follow("shared-function")
    assert "vision/ocr:1.1.0" in succeeds(reader, "dectl status -C ../billing --check")


def test_rename_and_retire(reader):
    reader.follow("rename-and-retire")
    left = json.loads(succeeds(reader, "dectl import --all -o json 2>/dev/null"))["objects"]
    assert [each["address"] for each in left] == ["function/hello"]


def test_environments():
    with World("media-platform") as world:
        world.backends["https"] = world.backends["sim"]
        world.holds(clusters={"east": ["media-preview"]}, registries=["hub"])
        world.environ["CATALOGUE_TOKEN"] = "made-up"
        run(world, "".join(blocks("environments", "sh")))
        assert "inspector_tag: 1.2.0" in world.read("envs/production.yaml")


def test_extends(world):
    world.write("dectl.yaml", "project: media\n" + blocks("environments", "yaml")[0])
    heir = Project.open(WorkingTree(world.root)).environment("load-test", {})
    assert (heir.url, heir.tenant, heir.prune) == ("https://vms.example.com", "media-load", False)
    assert (heir.variables["bucket"], heir.variables["memory"]) == ("scans-staging", "2Gi")


def test_finding_and_keeping_a_hotfix(world):
    with_prod(world)
    world.apply("-e prod")
    hotfix(world)
    report = re.sub("[0-9a-f]{12}", "3f2a91c07b1e", world.dectl("drift -e prod").stdout)
    assert [report] == blocks("drift", "text")
    run(world, *blocks("drift", "sh"))
    assert "timeout: 90" in world.read("pipelines/thumbnails.yaml")
    world.assert_converged("-e prod")


def test_the_advice_for_a_list_entry_that_one_tenant_has_works(reader):
    prod, staging = reader.tenant, reader.enter_context(World(None))
    staging.clock = prod.clock
    for tenant in (prod, staging):
        make_by_hand(tenant, tag="1.4.0", bucket="scans", memory="2Gi")
    entries = [{"name": "TRACE", "value": "1"}]
    staging.ui.edit("pipeline/scans", {"manifest.config.environment_variables": entries})
    tenants = {"prod": prod, "staging": staging}
    reader.backends["https"] = lambda to: tenants[to.tenant].backends["sim"](to)
    environments = {name: {"url": "https://vms.example.com", "tenant": name} for name in tenants}
    settings = {"project": "media", "environments": environments}
    (reader.home / "dectl.yaml").write_text(yaml.safe_dump(settings))
    succeeds(reader, "git init -q && dectl import --all -e prod && git add . && git commit -qm A")
    assert "Make the whole list" in reader.run("dectl import --all -e staging")[1]
    assert "TRACE" in succeeds(reader, "dectl plan -e staging")

    environments["prod"]["vars"], environments["staging"]["vars"] = {"env": []}, {"env": entries}
    (reader.home / "dectl.yaml").write_text(yaml.safe_dump(settings))
    file = reader.home / "pipelines/scans.yaml"
    pipeline = yaml.safe_load(file.read_text())
    pipeline["manifest"]["config"] = {"environment_variables": "{{ env }}"}
    file.write_text(yaml.safe_dump(pipeline))
    succeeds(reader, "git commit -qam B")
    for name in tenants:
        assert "3 unchanged" in succeeds(reader, f"dectl import --all -e {name}")
