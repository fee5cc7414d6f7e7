"""`init`, followed by `apply` on the embedded simulator that it sets up."""

import shutil

import pytest
import yaml
from support.folder import REPOSITORY
from support.world import World

CORPUS = REPOSITORY.parent / "shared" / "corpus"
PIPELINE = """\
name: scans
kubernetes_cluster_vrn: vast:dataengine:kubernetes-clusters:east
namespace: "no"
manifest:
  config: {secrets: [keys]}
  triggers: [{name: in, vrn: "vast:dataengine:triggers:scanned"}]
  function_deployments:
    - {name: ocr, function_vrn: "vast:dataengine:functions:ocr", revision: 3}
    - {name: file, function_vrn: "vast:dataengine:functions:filer"}
  links: [{source: [in], destination: [ocr, file], config: {retries: 1}}]
"""
FUNCTION = "name: filer\ncontainer_registry: hub\nartifact_source: acme/filer\nimage_tag: 1.0.0\n"


@pytest.fixture
def world():
    with World(example=None) as world:
        world.backends = {}
        yield world


def init(world, options="", code=0):
    run = world.dectl(f"init -o json {options}")
    assert run.code == code, run.output
    return run.json


def contents(world):
    return {path: path.read_bytes() for path in world.root.rglob("*") if path.is_file()}


def test_the_starter_is_clean_and_applies_and_a_second_run_changes_nothing(world):
    init(world)
    before = contents(world)
    again = init(world)
    assert (again["written"], again["diagnostics"], contents(world)) == ([], [], before)
    assert world.dectl("validate --strict").code == 0
    assert "pipeline/hello" in world.apply().output


def test_the_starter_keeps_code_that_is_there_and_gives_prod_its_own_keys(world):
    world.write("functions/hello/main.py", "mine\n")
    assert "dectl dev" in world.dectl("init --url https://vms.example.com").stdout
    assert world.read("functions/hello/main.py") == "mine\n"
    prod = yaml.safe_load(world.read("dectl.yaml"))["environments"]["prod"]
    assert prod["secrets"]["s3"]["entries"]["SECRET_KEY"] == {"env": "S3_SECRET_KEY"}
    assert world.dectl("validate --strict").code == 0


def test_existing_files_apply_and_stay_as_they_are(world):
    world.write("my flows/scans.yaml", PIPELINE)
    world.write("my flows/scans-template.yaml", PIPELINE)
    world.write("filer.yaml", FUNCTION)
    world.write("chart/Chart.yaml", "apiVersion: v2\nname: web\n")
    world.write("chart/templates/web.yaml", "{{- if .Values.on }}\nkind: Service\n")
    world.write("[old] notes.yaml", "a: [\n")
    world.write("sim.yaml", "speed: 3\n")
    world.write(".gitignore", "*.log\n")
    world.write(".vscode/settings.json", "{}\n")
    before = contents(world)
    done = init(world)
    assert before.items() <= contents(world).items()
    assert len(done["excluded"]) == 3
    warned = {(found["code"], found["file"]) for found in done["diagnostics"]}
    assert ("left-out", "my flows/scans-template.yaml") in warned
    assert ("file-exists", ".vscode/settings.json") in warned
    assert yaml.safe_load(world.read("sim-2.yaml")) == {
        "clusters": {"east": ["no"]},
        "registries": ["hub"],
        "functions": {"ocr": 3},
        "triggers": ["scanned"],
        "secrets": ["keys"],
    }
    world.apply()
    world.commit()
    assert ".dectl" not in world.git("ls-files")


@pytest.mark.parametrize(
    ("old", "new"), [("image_tag", "image_tga"), ("image_tag", "\timage_tag"), ("1.0.0", "[")]
)
def test_an_object_with_a_mistake_is_reported_and_init_resumes_once_it_is_fixed(world, old, new):
    world.write("scans.yaml", PIPELINE)
    world.write("filer.yaml", FUNCTION.replace(old, new))
    done = init(world, code=1)
    assert done["excluded"] == {}
    assert "filer.yaml" in {found["file"] for found in done["diagnostics"]}
    world.write("filer.yaml", FUNCTION)
    assert init(world)["written"] == ["sim.yaml"]
    world.apply()


def test_a_declared_function_gets_the_revisions_before_its_pin(world):
    world.write("scans.yaml", PIPELINE)
    world.write("ocr.yaml", FUNCTION.replace("filer", "ocr"))
    init(world)
    assert "pin-behind-image" not in world.apply().stderr
    world.assert_converged()


def test_a_project_and_its_workflows_come_in_one_run_or_not_at_all(world):
    options = "--ci github --url https://vms.example.com --tenant media"
    init(world, options, code=1)  # not in Git
    assert contents(world) == {}
    world.commit()
    written = init(world, options)["written"]
    assert {"dectl.yaml", ".github/workflows/dectl-project-prod-apply.yml"} < set(written)
    world.apply()


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not here")
def test_the_accepted_files_of_the_corpus_apply(world):
    for pattern in ("pipelines/video-*", "pipelines/genomics-*", "triggers/*", "functions/*"):
        for file in CORPUS.glob(pattern):
            shutil.copy(file, world.root)
    assert init(world)["excluded"] == {}
    world.apply()


@pytest.mark.parametrize("applied_before", [False, True])
def test_a_placeholder_gives_way_to_what_a_file_declares(world, applied_before):
    world.write("scans.yaml", PIPELINE)
    init(world)
    if applied_before:
        world.apply()
    world.write("filer.yaml", FUNCTION.replace("hub", "sim"))
    world.write("ocr.yaml", FUNCTION.replace("hub", "sim").replace("filer", "ocr"))
    world.write("scanned.yaml", {"name": "scanned", "cron_schedule": "0 * * * *"})
    actions = world.apply("-o json").actions
    assert (actions["function/filer"], actions["trigger/scanned"]) == ("create", "create")
    world.assert_converged()


def test_following_the_starters_comment_makes_an_edit_of_the_code_a_release(world):
    init(world, "--url https://vms.example.com")
    world.apply()
    text = world.read("functions/hello.yaml")
    tag_line, build_line = (line[4:] for line in text.splitlines() if line.startswith("#   "))
    [fixed] = (line for line in text.splitlines() if line.startswith("image_tag:"))
    world.edit("functions/hello.yaml", fixed, tag_line)
    with world.document("dectl.yaml") as config:
        config["environments"]["prod"] |= yaml.safe_load(build_line)
    assert world.dectl("validate -e prod").code == 0
    world.apply()
    world.assert_converged()
    world.write("functions/hello/main.py", world.read("functions/hello/main.py") + "# edited\n")
    assert world.plan().actions.keys() == {"function/hello", "pipeline/hello"}
