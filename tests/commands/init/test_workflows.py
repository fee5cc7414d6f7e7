"""`init --ci github`, and the shell steps of what it writes, against the simulator."""

import shutil

import pytest
import yaml
from support.folder import REPOSITORY
from support.github import BOT, GitHub, fill, previews
from support.program import dectl_program
from support.team import Team
from support.world import World

FOLDER = "teams/photo lab"
INIT = f"init --ci github -C '{FOLDER}'"
FUNCTION_FILE = f"{FOLDER}/functions/thumbnailer.yaml"
PIPELINE = "pipeline/thumbnails"
TIMEOUT = "manifest.function_deployments.thumbnailer.resources.timeout"
LOGIN = {"DECTL_USERNAME": "sim", "DECTL_PASSWORD": "sim"}
STRANGER = {"login": "stranger"}


@pytest.fixture
def world():
    """A monorepo whose project has a secret, and a cluster on loopback."""
    with World(http=True) as world:
        with world.document("dectl.yaml") as config:
            config["environments"]["prod"] = {
                "url": world.url,
                "tenant": "sim",
                "vars": {"cluster": "sim", "namespace": "dev"},
                "secrets": {"keys": {"entries": {"KEY": {"env": "S3_KEY"}}}},
            }
        with world.document("pipelines/thumbnails.yaml") as pipeline:
            pipeline["manifest"].setdefault("config", {})["secrets"] = ["keys"]
        files = list(world.root.iterdir())
        (world.root / FOLDER).mkdir(parents=True)
        for file in files:
            file.rename(world.root / FOLDER / file.name)
        world.commit()
        yield world


@pytest.fixture
def program(world):
    with dectl_program(world.clock) as program:
        yield program


@pytest.fixture
def github(world, program):
    run = world.dectl(INIT)
    assert run.code == 0, run.output
    world.commit()
    github = GitHub(world.root, world.scratch, program)
    github.settings = {
        "vars.DECTL_URL": world.url,
        "vars.DECTL_SOURCE": "https://git.example.com/dectl.git",
        "secrets.S3_KEY": "planted-value",
    } | {f"secrets.{name}": value for name, value in LOGIN.items()}
    return github


def apply(world, options=""):
    world.apply(f"-C '{FOLDER}' -e prod {options}", env=LOGIN | {"S3_KEY": "planted-value"})


def release(world):
    with world.document(FUNCTION_FILE) as function:
        function["image_tag"] = "9.9.9"
    world.commit()


def image(world):
    return world.simulator.running("thumbnails")["thumbnailer"]


def pull_request(head="acme/media", base=""):
    about = {"number": 7, "head.repo.full_name": head, "base.sha": base}
    return {f"github.event.pull_request.{key}": value for key, value in about.items()}


def test_the_action_that_init_writes_is_ours(world, github):
    def contents(top):
        return {file.name: file.read_text() for file in top.glob(".github/actions/dectl/*.*")}

    assert contents(world.root) == contents(REPOSITORY)


def test_init_says_what_to_set_and_overwrites_nothing(world):
    first = world.dectl(f"{INIT} -o json").json
    assert first["variables"]["DECTL_URL"] == world.url
    assert {"S3_KEY", *LOGIN} < first["secrets"].keys()
    world.write(first["written"][0], "mine\n")
    again = world.dectl(f"{INIT} -o json").json
    assert (again["written"], again["kept"]) == ([], first["written"])
    assert [found["file"] for found in again["diagnostics"]] == first["written"][:1]
    assert world.read(first["written"][0]) == "mine\n"


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("", "choose the environment that CI applies: prod, staging"),
        ("-e local", "embedded simulator"),
        ("-e staging", '"GITHUB_KEY" cannot name a GitHub secret'),
        ("-e prod --var a=b", "--var"),
        ("-e prod --branch '${{ github.token }}'", "plain text"),
        ("-e prod --dectl-source https://me:hunter2@git.example.com/d.git", "holds a login"),
        ("-C .", "there is no dectl.yaml"),
    ],
)
def test_init_refuses_before_it_writes(world, options, complaint):
    with world.document(f"{FOLDER}/dectl.yaml") as config:
        secrets = {"keys": {"entries": {"KEY": {"env": "GITHUB_KEY"}}}}
        config["environments"]["staging"] = {"url": "https://vms.example.com", "secrets": secrets}
    run = world.dectl(f"init --ci github {options}" if "-C" in options else f"{INIT} {options}")
    assert (run.code, complaint in run.output, "hunter2" in run.output) == (1, True, False)
    assert not (world.root / ".github").exists()


def test_init_says_what_a_private_certificate_needs(world):
    with world.document(f"{FOLDER}/dectl.yaml") as config:
        config["environments"]["prod"] |= {"ca_file": "ca.pem", "client_cert": "client.pem"}
    said = world.dectl(f"{INIT} -o json").json
    assert "DECTL_CA" in said["variables"]
    assert [found["code"] for found in said["diagnostics"]] == ["secret-file-in-ci"]


def test_init_keeps_the_url_and_the_login_out_of_the_repositorys_settings(world):
    said = world.dectl(INIT).stdout
    for noun in ("variables", "secrets"):
        assert f"Set these {noun} in the GitHub environments prod and prod-read" in said


def test_workflows_get_no_more_than_they_need(world, github):
    extra = {"plan": {"pull-requests": "write"}, "drift": {"issues": "write"}}
    for name in ("plan", "apply", "drift"):
        for key, job in github.workflow(name)["jobs"].items():
            checkout, dectl, *checks = job["steps"]
            assert not any("env" in step for step in checks)
            assert job["permissions"] == {"contents": "read"} | extra.get(key, {})
            tip = {} if name == "plan" else {"ref": "main"}
            assert checkout["with"] == {"fetch-depth": 0, "persist-credentials": False} | tip
            assert ("S3_KEY" in dectl.get("env", {})) == (key == "apply")
    action = yaml.safe_load(world.read(".github/actions/dectl/action.yml"))
    assert not any("${{" in step.get("run", "") for step in action["runs"]["steps"])


def test_jobs_fit_an_enterprise_server_and_have_their_own_environment(github):
    jobs = {
        key: job
        for name in ("plan", "apply", "drift")
        for key, job in github.workflow(name)["jobs"].items()
    }
    environments = {key: job.get("environment") for key, job in jobs.items()}
    assert environments == {
        "plan": "prod-read",
        "diff": None,
        "apply": "prod",
        "drift": "prod-read",
    }
    for key, job in jobs.items():
        assert fill(job["runs-on"], {"vars.DECTL_RUNNER": "ours"}) == "ours"
        assert job["timeout-minutes"] > 0
        assert key == "diff" or job["steps"][1]["env"]["DECTL_VERIFY"] == "true"
    on = github.workflow("apply")[True]  # as YAML 1.1 reads the key
    assert len(on["workflow_dispatch"]["inputs"]) <= 10


@pytest.mark.parametrize(
    ("choice", "flags"),
    [
        ("as-configured", []),
        ("prune", ["--prune"]),
        ("allow-mass-delete", ["--prune", "--allow-mass-delete"]),
    ],
)
def test_a_manual_run_prunes_as_chosen(github, choice, flags):
    step = github.workflow("apply")["jobs"]["apply"]["steps"][1]
    assert fill(step["with"]["flags"], {"inputs.prune": choice}).split()[1:] == flags


def test_a_plan_is_followed_by_the_checks_and_by_cases_once_there_are_some(world, github):
    shutil.rmtree(world.root / FOLDER / "tests", ignore_errors=True)
    job = github.run("plan", pull_request())
    assert (job.code, list(job.environs)) == (0, ["plan", "validate"]), job.log
    assert job.log.count("pip install") == 1
    case = {"name": "never", "steps": [{"advance": "1s"}], "expect": {"dead_letters": 1}}
    cases = {"pipeline": "thumbnails", "cases": [case]}
    world.write(f"{FOLDER}/tests/new.test.yaml", yaml.safe_dump(cases))
    job = github.run("plan", pull_request())
    assert (job.code, job.environs["test"]) == (3, {"DECTL_CONFINE": "true"}), job.log
    assert "dectl[runtime] @ git+https://git.example.com/dectl.git" in job.log


@pytest.mark.parametrize("options", ["", "--var pr=1"])
def test_init_sends_a_preview_environment_to_its_recipe(world, options):
    with world.document(f"{FOLDER}/dectl.yaml") as config:
        config["environments"]["preview"] = {"url": world.url, "name_prefix": "pr-{{ pr }}-"}
    run = world.dectl(f"{INIT} -e preview {options}")
    assert (run.code, "Previews" in run.output, "pass --var" in run.output) == (1, True, False)


def test_the_sweep_destroys_the_preview_of_a_closed_pull_request(world, github):
    with world.document(f"{FOLDER}/dectl.yaml") as config:
        environments = config["environments"]
        environments["preview"] = environments["prod"] | {"name_prefix": "pr-{{ pr }}-"}
        environments["preview"]["vars"] = environments["prod"]["vars"] | {"bucket": "scans"}
    apply(world)
    preview = f"-C '{FOLDER}' -e preview --var pr=7"
    team = Team(world)
    world.git("switch", "--quiet", "--create", "unmerged")
    world.edit(FUNCTION_FILE, "1.0.0", "9.9.9")
    team.commit()  # later than the tip of main
    world.apply(preview, env=LOGIN | {"S3_KEY": "planted-value"})
    world.git("switch", "--quiet", "main")  # the sweep's checkout lacks the preview's commit
    recipe = previews()
    for step in recipe["jobs"]["preview"]["steps"][1:]:
        step["with"]["directory"] = FOLDER
    for number in (7, 8):  # 8 never had one
        context = github.settings | {"github.repository": "acme/media", "matrix.pr": number}
        job = github.run_job(recipe, "preview", context)
        assert job.code == 0, job.log
    assert world.plan(preview, env=LOGIN).actions["pipeline/pr-7-thumbnails"] == "create"
    assert PIPELINE not in world.plan(f"-C '{FOLDER}' -e prod", env=LOGIN).actions


def test_only_a_push_can_displace_a_waiting_run_and_only_another_push(github):
    group = github.workflow("apply")["concurrency"]["group"]
    push, next_push, *manual = (
        fill(group, {"inputs.command": command, "github.run_id": run})
        for run, command in enumerate(["", "", "apply", "apply", "rollback", "rollback"], 1)
    )
    assert push == next_push
    assert len({push, *manual}) == 5


def test_without_a_lease_all_runs_wait_in_one_queue(world):
    with world.document(f"{FOLDER}/dectl.yaml") as config:
        config["environments"]["prod"]["lock"] = False
    assert world.dectl(INIT).code == 0
    workflow = yaml.safe_load(world.read(".github/workflows/dectl-thumbnails-prod-apply.yml"))
    one_queue = {"group": "dectl-thumbnails-prod-apply", "queue": "max"}
    assert workflow["concurrency"] == one_queue | {"cancel-in-progress": False}


@pytest.mark.parametrize(
    ("typed", "flags", "owner"), [("", [], ""), ("unowned", ["--adopt"], ""), ("a/b", [], "a/b")]
)
def test_a_manual_run_adopts_as_typed(github, typed, flags, owner):
    given = github.workflow("apply")["jobs"]["apply"]["steps"][1]["with"]
    context = {"inputs.adopt": typed}
    assert fill(given["flags"], context).split() == ["--lock-timeout=7200", *flags]
    assert fill(given["adopt-from"], context) == owner


@pytest.mark.parametrize("typed", ["twin --prune", "$(touch ran) `touch ran`; touch ran"])
def test_what_is_typed_into_allow_stays_the_name_of_a_guard(world, github, typed):
    job = github.run("apply", {"inputs.command": "apply", "inputs.allow": typed})
    assert (job.code, "--allow" in job.log) == (1, True), job.log
    assert not (world.root / "ran").exists()


def test_a_plan_keeps_one_comment_of_its_own_even_when_it_fails(world, github):
    world.remove(f"{FOLDER}/tests")  # or the job would go on to run them
    marker = "<!-- dectl:plan:thumbnails/prod -->\n"
    others = [
        {"id": 0, "user": STRANGER, "body": marker},
        {"id": 1, "user": BOT, "body": "<!-- dectl:plan:thumbnails/prod2 -->\n"},
    ]
    github.holds(comments=others)
    github.server = "https://github.example.com"
    job = github.run("plan", pull_request())
    assert job.code == 0, job.log
    assert "git+https://git.example.com/dectl.git" in job.log
    body = github.read("comments")[2]["body"]
    assert (body.startswith(marker), body.count("<!-- dectl:"), PIPELINE in body) == (True, 1, True)

    world.write(f"{FOLDER}/dectl.yaml", "project: [")
    assert github.run("plan", pull_request()).code == 1
    *untouched, ours = github.read("comments")
    assert untouched == others
    assert ours["body"].startswith(marker)
    assert "dectl.yaml" in ours["body"].replace("\\", "")


def test_a_fork_gets_a_diff_without_credentials_or_a_comment(world, github):
    world.remove(f"{FOLDER}/tests")  # the job would run them
    stale = world.commit()
    world.git("checkout", "-b", "fork")
    release(world)
    world.git("checkout", "main")
    with world.document(f"{FOLDER}/pipelines/thumbnails.yaml") as p:
        p["description"] = "merged since"
    world.commit()
    world.git("checkout", "--detach")
    world.git("merge", "--no-ff", "-m", "Merge", "fork")
    job = github.run("plan", pull_request("stranger/media", stale))
    assert (job.name, job.code) == ("diff", 0), job.log
    assert job.environs["diff"] == {"DECTL_CONFINE": "true"}
    assert "9.9.9" in job.summary
    assert "merged since" not in job.summary
    assert github.read("comments") == []


def test_a_manual_run_can_lift_the_guard_that_blocks_a_push(world, github):
    apply(world)
    before = image(world)
    release(world)
    apply(world)
    world.git("reset", "--quiet", "--hard", "HEAD^")
    job = github.run("apply")
    assert (job.code, "older-commit" in job.log) == (3, True), job.log
    job = github.run("apply", {"inputs.command": "apply", "inputs.allow": "twin older-commit"})
    assert (job.code, image(world)) == (0, before), job.log


def test_a_manual_rollback_holds_against_a_push_until_it_is_released(world, github):
    apply(world)
    before = image(world)
    release(world)
    apply(world)
    job = github.run("apply", {"inputs.command": "rollback", "inputs.addresses": PIPELINE})
    assert (job.code, image(world)) == (0, before), job.log
    job = github.run("apply")
    assert (job.code, image(world)) == (3, before), job.log
    assert github.run("plan", pull_request()).code == 3
    assert "held by a rollback" in github.read("comments")[0]["body"]
    job = github.run("apply", {"inputs.command": "apply", "inputs.release-hold": True})
    assert (job.code, image(world).endswith(":9.9.9")) == (0, True), job.log
    assert "planted-value" not in job.log + job.summary


@pytest.mark.parametrize("typed", ["--overwrite-drift", "$(touch ran) `touch ran`; touch ran"])
def test_what_is_typed_into_a_manual_run_stays_an_address(world, github, typed):
    job = github.run("apply", {"inputs.command": "rollback", "inputs.addresses": typed})
    assert job.code == 1
    assert f'"{typed.split()[0]}"' in job.log
    assert not (world.root / "ran").exists()


def test_drift_opens_updates_and_closes_one_issue_but_not_after_a_failed_check(world, github):
    apply(world)
    marker = "<!-- dectl:drift:thumbnails/prod -->\n"
    others = [
        {"number": 0, "state": "open", "user": STRANGER, "body": marker},
        {"number": 1, "state": "open", "user": BOT, "body": marker, "pull_request": {}},
        {"number": 2, "state": "open", "user": BOT, "body": None},
    ]
    github.holds(issues=others)

    def check(code, settings=()):
        job = github.run("drift", settings)
        assert job.code == code, job.log
        *untouched, ours = github.read("issues")
        assert untouched == others
        return ours

    for seconds in (177, 188):
        world.ui.edit(PIPELINE, {TIMEOUT: seconds})
        issue = check(2)
        assert (issue["state"], str(seconds) in issue["body"]) == ("open", True)
    assert check(1, {"secrets.DECTL_PASSWORD": "wrong"}) == issue
    apply(world, "--overwrite-drift")
    assert check(0)["state"] == "closed"


@pytest.mark.parametrize(
    ("variable", "value", "complaint"),
    [
        ("DECTL_SOURCE", "", "DECTL_SOURCE"),
        ("DECTL_SOURCE", "dectl", "neither a Git URL nor a path"),
        ("DECTL_URL", "", "Set the variable DECTL_URL"),
    ],
)
def test_a_missing_setting_stops_the_job_and_is_named(github, variable, value, complaint):
    job = github.run("apply", {f"vars.{variable}": value})
    assert (job.code, complaint in job.log) == (1, True), job.log
