"""`init --ci github --stages`, and its workflow's own scripts against two simulators."""

import base64
import json

import pytest
from support.fleet import SOURCE
from support.github import GitHub, fill
from support.releases import merge
from support.stages import INIT, codes, staged_github, tag_in, two_stages

BOTH_PASS = {"staging": 0, "prod": 0}


@pytest.fixture
def clusters():
    with two_stages() as clusters:
        yield clusters


@pytest.fixture
def staging(clusters):
    return clusters[0]


@pytest.fixture
def prod(clusters):
    return clusters[1]


@pytest.fixture
def github(staging, prod):
    """Both stages run 1.0, and staging has traffic."""
    staging.holds(images={f"{SOURCE}:fails": "fails"}, traffic={"*": 2})
    with staged_github(staging, prod) as github:
        assert codes(github.run_stages()) == BOTH_PASS
        staging.clock.sleep(300)
        yield github


def test_a_failing_image_stays_out_of_production_and_its_fix_gets_there(staging, prod, github):
    requests = len(prod.requests)
    merge(staging, "fails")
    assert codes(github.run_stages()) == {"staging": 3}
    staging.write("README.md", "An unrelated change\n")
    staging.commit()
    assert codes(github.run_stages()) == {"staging": 3}
    forced = {"inputs.command": "apply prod", "inputs.release-hold": True}
    assert codes(github.run_stages(forced)) == {"staging": 3}
    assert (tag_in(prod), len(prod.requests)) == ("1.0", requests)

    merge(staging, "2.0")
    assert codes(github.run_stages()) == BOTH_PASS
    assert tag_in(staging) == tag_in(prod) == "2.0"


def test_production_gets_the_staged_commit_though_the_branch_has_moved(staging, prod, github):
    merge(staging, "2.0")
    later = iter(["fails", "3.0"])
    assert codes(github.run_stages(between=lambda: merge(staging, next(later)))) == BOTH_PASS
    assert tag_in(prod) == "2.0"


def test_production_can_be_rolled_back_and_released_by_hand(staging, prod, github):
    merge(staging, "2.0")
    assert codes(github.run_stages({"inputs.command": "apply staging"})) == {"staging": 0}
    assert codes(github.run_stages()) == BOTH_PASS
    rollback = {"inputs.command": "rollback prod", "inputs.addresses": "pipeline/scans-01"}
    assert codes(github.run_stages(rollback)) == {"prod": 0}
    assert codes(github.run_stages()) == {"staging": 0, "prod": 3}
    assert (tag_in(staging), tag_in(prod)) == ("2.0", "1.0")
    release = {"inputs.command": "apply prod", "inputs.release-hold": True}
    assert (codes(github.run_stages(release)), tag_in(prod)) == (BOTH_PASS, "2.0")
    rollback["inputs.command"] = "rollback staging"
    assert codes(github.run_stages(rollback)) == {"staging": 0}


def test_what_is_typed_counts_only_for_the_named_stage(staging):
    staging.dectl(INIT)
    workflow = GitHub(staging.root, staging.scratch, None).workflow("release")
    inputs = workflow[True]["workflow_dispatch"]["inputs"]  # as YAML 1.1 reads `on`
    assert len(inputs) <= 10
    typed = {f"inputs.{name}": "typed" for name in inputs}
    typed |= {"inputs.command": "apply prod", "inputs.prune": "prune"}
    first, second = (job["steps"][-1]["with"] for job in workflow["jobs"].values())
    for name in ("addresses", "to", "redeploy", "allow", "adopt-from"):
        assert (fill(first[name], typed), fill(second[name], typed)) == ("", "typed")
    assert fill(first["flags"], typed).split() == ["--lock-timeout=7200"]
    assert len(fill(second["flags"], typed).split()) == 5


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--ci github --stages staging,prd", 'Did you mean "prod"?'),
        ("--ci github --stages staging,prod,staging", "names staging twice"),
        ("--ci github --stages prod", "at least two"),
        ("--ci github --stages ''", "at least two"),
        ("--ci github --stages staging,prod -e other", "not one of --stages"),
        ("--stages staging,prod", "it needs --ci"),
    ],
)
def test_a_wrong_list_writes_nothing(staging, options, complaint):
    run = staging.dectl(f"init {options}")
    assert (run.code, complaint in run.output) == (1, True), run.output
    assert not (staging.root / ".github").exists()


def test_no_second_workflow_applies_a_stage(staging):
    direct = ".github/workflows/dectl-fleet-prod-apply.yml"
    assert staging.dectl("init --ci github -e prod").code == 0
    staging.write(".github/workflows/broken.yml", "jobs: [")
    (staging.root / direct).rename(staging.root / ".github/workflows/deploy.yaml")
    run = staging.dectl(INIT)
    assert (run.code, "deploy.yaml" in run.output) == (1, True), run.output
    staging.remove(".github/workflows/deploy.yaml")
    assert staging.dectl(INIT).code == 0
    assert staging.dectl("init --ci github --stages 'staging, prod' -o json").json["written"] == []
    run = staging.dectl("init --ci github -e prod")
    assert (run.code, "dectl-fleet-release.yml" in run.output) == (1, True), run.output
    assert not (staging.root / direct).exists()


@pytest.mark.parametrize("builds", [False, True])
@pytest.mark.parametrize("options", ["--stages staging,prod", "-e prod"])
def test_only_applies_build_and_only_in_a_project_with_build(staging, options, builds):
    if builds:
        with staging.document("dectl.yaml") as config:
            config["build"] = {"registry": "registry.example.com"}
    said = staging.dectl(f"init --ci github {options} -o json").json
    assert ("DECTL_REGISTRY_PASSWORD" in said["secrets"]) == builds
    github = GitHub(staging.root, staging.scratch, None)
    for job in github.workflow("apply" if "-e" in options else "release")["jobs"].values():
        _, *before, _ = job["steps"]
        assert [step["with"]["command"] for step in before] == ["build"] * builds
        assert not any("env" in step for step in before)
    assert '"build"' not in json.dumps(github.workflow("prod-plan"))


@pytest.fixture
def building(staging):
    """A workflow that builds, and a stand-in for dectl that keeps what Docker would find."""
    with staging.document("dectl.yaml") as config:
        config["build"] = {"registry": "registry.example.com"}
    staging.dectl("init --ci github -e prod")
    program = staging.scratch / "dectl"
    program.write_text(f'#!/bin/sh\nenv\ncp -RLT "$DOCKER_CONFIG" "{staging.scratch}/seen"\n')
    program.chmod(0o755)
    github = GitHub(staging.root, staging.scratch, program)
    github.settings = {
        "vars.DECTL_SOURCE": "https://git.example.com/dectl.git",
        "vars.DECTL_URL": "https://vms.example.com",
        "vars.DECTL_REGISTRY": "registry.example.com/team",
        "secrets.DECTL_REGISTRY_USERNAME": "robot$ci",
        "secrets.DECTL_REGISTRY_PASSWORD": '"it\'s" $(touch ran) `touch ran` \\n',
    }
    return github


def test_the_registry_login_stays_text_and_leaves_with_the_command(staging, building):
    own = staging.scratch / "docker"
    (own / "cli-plugins").mkdir(parents=True)
    (own / "config.json").write_text(before := '{"auths": {"other": {}}, "credsStore": "pass"}')
    building.machine = {"DOCKER_CONFIG": str(own)}
    job = building.run("apply")
    assert (job.code, list(job.environs)) == (0, ["build", "apply"]), job.log
    password = building.settings["secrets.DECTL_REGISTRY_PASSWORD"]
    login = {"auth": base64.b64encode(f"robot$ci:{password}".encode()).decode()}
    seen = json.loads((staging.scratch / "seen/config.json").read_text())
    assert seen == {"auths": {"other": {}, "registry.example.com": login}}
    assert (staging.scratch / "seen/cli-plugins").is_dir()
    assert (own / "config.json").read_text() == before
    assert password not in job.log
    assert [*staging.scratch.glob("*/dectl-docker.*"), *staging.root.glob("ran")] == []


@pytest.mark.parametrize("unset", ["vars.DECTL_REGISTRY", "secrets.DECTL_REGISTRY_PASSWORD"])
def test_half_a_registry_login_stops_the_job_and_is_named(building, unset):
    job = building.run("apply", {unset: ""})
    assert (job.code, unset.partition(".")[2] in job.log) == (1, True), job.log


def test_a_rollback_builds_nothing(building):
    assert list(building.run("apply", {"inputs.command": "rollback"}).environs) == ["rollback"]
