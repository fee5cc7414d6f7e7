"""`validate --all` and `plan --all`."""

import shutil

import httpx
import pytest
from support.folder import REPOSITORY
from support.github import GitHub
from support.program import dectl_program
from support.world import World

from dectl.backend.rest import RestBackend
from dectl.report.markdown import LIMIT_BYTES

LOGIN = {"DECTL_USERNAME": "sim", "DECTL_PASSWORD": "sim"}


@pytest.fixture
def repo():
    with World(example=None) as world:
        world.logins = []

        def connect(connection):
            def cluster(environ, start_response):
                if environ["PATH_INFO"].startswith("/api/token/"):
                    world.logins.append(connection.url)
                return world.simulator(environ, start_response)

            return RestBackend(connection, app=cluster)

        world.backends["https"] = connect
        yield world


def add(repo, folder, *, name=None, function=None, environments=("prod",), **settings):
    name = name or folder.rpartition("/")[2]
    own = {"url": "sim:cluster.db"} | settings
    each = {env: own | {"url": own["url"] + "2" * n} for n, env in enumerate(environments)}
    repo.write(f"{folder}/dectl.yaml", {"project": name, "environments": each})
    declare(repo, f"{folder}/function.yaml", function or name)


def declare(repo, path, *names):
    rest = "container_registry: sim\nartifact_source: acme/code\nimage_tag: '1.0'\n"
    repo.write(path, "---\n".join(f"name: {name}\n{rest}" for name in names))


def results(run):
    return {each["directory"]: each["result"] for each in run.json["projects"]}


def findings(run):
    return [(each["code"], each["file"]) for each in run.json["diagnostics"]]


def test_nested_projects_are_found_but_not_ignored_hidden_or_linked_ones(repo):
    for folder in ("a", "a/inner", "team/b", "build/c", ".cache/d"):
        add(repo, folder)
    repo.write(".gitignore", "build/\n")
    (repo.root / "alias").symlink_to("a")
    repo.commit()
    run = repo.dectl("validate --all -o json")
    assert (run.code, results(run)) == (0, {"a": "valid", "a/inner": "valid", "team/b": "valid"})
    assert list(results(repo.dectl("validate --all -o json -C a"))) == [".", "inner"]


def test_broken_projects_hide_no_other(repo):
    for folder in "abc":
        add(repo, folder)
    add(repo, "d", environments=("dev", "prod"))
    add(repo, "e", url="https://one.example")
    repo.write("a/dectl.yaml", "project: [")
    repo.write("b/function.yaml", "name: b\nimage_tag: [\n")
    run = repo.plan("--all --detailed-exitcode", code=1)
    assert results(run) == dict.fromkeys("abde", "failed") | {"c": "changed"}
    files = ["a/dectl.yaml", "b/function.yaml", "d/dectl.yaml", "e/dectl.yaml"]
    assert [file for _, file in findings(run)] == files
    assert [each["address"] for each in run.json["projects"][2]["changes"]] == ["function/c"]
    run = repo.dectl("validate --all")
    assert run.code == 1
    assert run.stdout.endswith("5 projects: 2 invalid, 3 valid.\n")


def test_the_exit_code_is_the_worst(repo):
    add(repo, "a")
    add(repo, "b")
    repo.apply("-C a")
    assert results(repo.plan("--all")) == {"a": "unchanged", "b": "changed"}
    repo.plan("--all --detailed-exitcode", code=2)
    repo.apply("-C b")
    repo.plan("--all --detailed-exitcode --fail-on-blocked")
    add(repo, "c", function="a")  # another tenant on paper, and the same simulator
    declare(repo, "b/more.yaml", "more")
    run = repo.plan("--all --detailed-exitcode --fail-on-blocked", code=3)
    assert results(run) == {"a": "unchanged", "b": "changed", "c": "blocked"}
    repo.write("d/dectl.yaml", "")
    repo.plan("--all --detailed-exitcode --fail-on-blocked", code=1)


@pytest.mark.parametrize("command", ["validate", "plan"])
def test_a_project_without_the_environment_is_skipped_but_a_typo_fails(repo, command):
    add(repo, "a")
    add(repo, "b", environments=("dev",))
    run = repo.dectl(f"{command} --all -e prod")
    assert run.code == 0
    assert "b        Skipped: it has no environment prod, only dev." in run.stdout
    run = repo.dectl(f"{command} --all -e prd")
    assert run.code == 1
    assert 'Did you mean "prod"?' in run.stderr


def test_no_project_is_an_error(repo):
    run = repo.dectl("validate --all -o json")
    assert (run.code, findings(run)) == (1, [("no-project", None)])


@pytest.mark.parametrize(
    "command",
    [
        "plan --out p",
        "plan --ref HEAD",
        "plan --target function/a",
        "plan --replace function/a",
        "validate a",
    ],
)
def test_what_is_about_one_project_is_refused(repo, command):
    add(repo, "a")
    run = repo.dectl(f"{command} --all -o json")
    assert (run.code, findings(run), run.requests) == (1, [("usage", None)], [])


@pytest.mark.parametrize(
    ("other", "clashes"),
    [
        ({"url": "https://ONE.example:443/"}, True),
        ({"environments": ("live",)}, True),
        ({"name_prefix": "x-", "function": "resize"}, True),
        ({"name_prefix": "y-"}, False),
        ({"tenant": "another"}, False),
        ({"url": "https://two.example"}, False),
    ],
)
def test_two_claims_on_one_object(repo, other, clashes):
    same = {"function": "x-resize", "url": "https://one.example"}
    add(repo, "a", **same)
    add(repo, "b", **same | other)
    run = repo.dectl("validate --all -e prod")
    assert run.code == clashes
    assert ("a/function.yaml:1 (in prod) and b/function.yaml:1" in run.stderr) == clashes


@pytest.mark.parametrize(("namespace", "clashes"), [("one", True), ("two", False)])
def test_a_secret_is_claimed_in_its_namespace(repo, namespace, clashes):
    secrets = {"keys": {"entries": {"KEY": {"env": "KEY"}}}}
    for name, where in (("a", "one"), ("b", namespace)):
        add(repo, name, url="https://one.example", secrets=secrets)
        deployment = {"name": name, "function_vrn": f"vast:dataengine:functions:{name}"}
        pipeline = {
            "name": name,
            "kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim",
            "namespace": where,
            "manifest": {
                "config": {"secrets": ["keys"]},
                "triggers": [{"name": "tick", "vrn": "vast:dataengine:triggers:tick"}],
                "function_deployments": [deployment],
                "links": [{"source": ["tick"], "destination": [name]}],
            },
        }
        repo.write(f"{name}/pipeline.yaml", pipeline)
    run = repo.dectl("validate --all")
    assert run.code == clashes
    assert ("declare secret/keys in namespace one: a/dectl.yaml:" in run.stderr) == clashes


def test_a_clash_fails_both_plans_and_still_shows_them(repo):
    add(repo, "a", function="resize", url="sim:../shared.db")
    add(repo, "b", function="resize", url="sim:../shared.db")
    add(repo, "c", function="resize")
    run = repo.plan("--all", code=1)
    assert results(run) == {"a": "failed", "b": "failed", "c": "changed"}
    assert all(each["changes"] for each in run.json["projects"])


@pytest.mark.parametrize(("environment", "code"), [("prod", 1), ("dev", 0)])
def test_namesakes_are_an_error_if_their_stamps_are_the_same(repo, environment, code):
    add(repo, "a", url="https://one.example")
    add(repo, "b", name="a", function="b", url="https://one.example", environments=[environment])
    run = repo.dectl("validate --all")
    assert run.code == code
    assert 'named "a": a/dectl.yaml:1 and b/dectl.yaml:1' in run.stderr


def test_a_login_goes_to_one_cluster_only(repo):
    add(repo, "a", url="https://one.example", tenant="sim")
    add(repo, "b", url="https://two.example", tenant="sim")
    add(repo, "c")
    run = repo.plan("--all", env=LOGIN, code=1)
    assert (results(run), repo.logins) == ({"a": "failed", "b": "failed", "c": "changed"}, [])
    run = repo.plan("--all", env=LOGIN | {"DECTL_URL": "https://two.example"}, code=1)
    assert (results(run)["b"], repo.logins) == ("changed", ["https://two.example"])


def test_a_refused_password_is_sent_once(repo):
    for folder in "abc":
        add(repo, folder, url="https://one.example", tenant="sim")
    run = repo.plan("--all", env=LOGIN | {"DECTL_PASSWORD": "wrong"}, code=1)
    assert findings(run) == [("unauthorized", f"{folder}/dectl.yaml") for folder in "abc"]
    assert len(repo.logins) == 1


@pytest.mark.parametrize(("failure", "tried"), [(httpx.ConnectError, 1), (httpx.ReadTimeout, 2)])
def test_a_cluster_that_takes_no_connection_is_waited_for_once(repo, failure, tried):
    asked = set()

    def connect(connection):
        def cluster(environ, start_response):
            asked.add(connection.tenant)
            raise failure("down")

        return RestBackend(connection, app=cluster)

    repo.backends["https"] = connect
    for folder in "ab":
        add(repo, folder, url="https://one.example", tenant=folder)
    add(repo, "c")
    run = repo.plan("--all", env=LOGIN, code=1)
    assert findings(run) == [("cluster-unavailable", f"{folder}/dectl.yaml") for folder in "ab"]
    assert (results(run)["c"], len(asked)) == ("changed", tried)


def test_a_variable_is_unused_only_if_no_project_uses_it(repo):
    add(repo, "a", function='"a-{{ suffix }}"')
    add(repo, "b")
    assert repo.dectl("validate --all --strict --var suffix=x").code == 0
    assert repo.dectl("validate --all --strict --var suffix=x --var slip=y").code == 1


def test_one_project_s_unreadable_variable_is_reported_though_the_others_have_none(repo):
    add(repo, "a", vars={"image.tag": "1"})
    add(repo, "b")
    run = repo.dectl("validate --all --strict")
    assert run.code == 1
    assert "no template can read image.tag" in run.output


def test_one_comment_that_fits_and_annotations_from_the_top(repo):
    for folder in ("apps/a", "apps/b", "apps/c"):
        add(repo, folder)
    for name in "ab":
        declare(repo, f"apps/{name}/more.yaml", *(f"{name}-{n}" for n in range(160)))
    repo.write("apps/c/function.yaml", "name: c\nimage_tag: [\n")
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(repo.root)}
    run = repo.dectl("plan --all -C apps -e prod -o markdown", env=actions)
    assert run.stdout.startswith("<!-- dectl:plan:apps/%2A/prod -->\n")
    assert run.stdout.count("<!--") == 1
    assert len(run.stdout.encode()) <= LIMIT_BYTES
    for part in ("3 projects: 1 failed, 2 changed.", "Changes (322)", "+ function/b-9", "Cut to"):
        assert part in run.stdout
    assert "file=apps/c/function.yaml,line=" in run.stderr


@pytest.mark.parametrize("has_own_settings", [False, True])
def test_validate_fails_if_all_it_finds_is_nested_projects(repo, has_own_settings):
    add(repo, "a")
    if has_own_settings:
        repo.write("dectl.yaml", {"project": "top", "environments": {"dev": {"url": "sim:x"}}})
    for paths in ("", "a", "a/function.yaml"):
        run = repo.dectl(f"validate {paths}")
        assert run.code == 1
        assert "only nested projects: a [nested-projects]" in run.stderr
    assert repo.dectl("validate --all").code == 0


def test_the_action_keeps_one_comment_for_all_projects():
    with World(example=None, http=True) as repo, dectl_program(repo.clock) as program:
        for folder in "ab":
            add(repo, folder, url=repo.url, tenant="sim")
        repo.write("b/function.yaml", "name: b\nimage_tag: [\n")
        given = {
            "source": "https://git.example.com/dectl.git",
            "command": "plan",
            "environment": "prod",
            "flags": "--all",
            "publish": "comment",
            "key": "plan:all/prod",
        }
        shutil.copytree(REPOSITORY / ".github/actions/dectl", repo.root / ".github/actions/dectl")
        environ = LOGIN | {"DECTL_URL": repo.url}
        steps = [{"uses": "./.github/actions/dectl", "with": given, "env": environ}]
        event = {"repository": "acme/media", "token": "token", "event.pull_request.number": "7"}
        github = GitHub(repo.root, repo.scratch, program)
        context = {f"github.{key}": value for key, value in event.items()}
        job = github.run_job({"jobs": {"plan": {"steps": steps}}}, "plan", context)
        [comment] = github.read("comments")
    assert job.code == 1
    assert comment["body"].count("<!--") == 1
    assert "2 projects: 1 failed, 1 changed." in comment["body"]
    assert "file=b/function.yaml,line=" in job.log


def test_a_plan_of_all_takes_a_var_that_one_project_uses(repo):
    add(repo, "a", function='"a-{{ suffix }}"')
    add(repo, "b")
    repo.plan("--all --var suffix=x")
    assert (
        "does not use --var slip" in repo.plan("--all --var suffix=x --var slip=y", code=1).output
    )
