"""Secrets: where values come from, what a rotation rolls, and what happens without them."""

import shutil
from itertools import count

import pytest
from support.faults import KILLED, Fault, FaultyWrite
from support.folder import REPOSITORY
from support.secrets import FROM_VARIABLE, declare, held, pipeline, sends, set_up
from support.world import World

CORPUS = REPOSITORY.parent / "shared" / "corpus" / "secrets"
NO_VALUE = {"KEY": ""}


@pytest.fixture
def project(world):
    return set_up(world)


def said(run, code):
    return [found["message"] for found in run.json["diagnostics"] if found["code"] == code]


def test_a_rotation_rolls_exactly_its_users(project):
    pipeline(project, "second", on_deployment=["keys"])
    project.apply()
    project.assert_converged()
    project.environ["KEY"] = "new"
    changed = ["secret/keys", "pipeline/first", "pipeline/second"]
    assert project.plan().actions == dict.fromkeys(changed, "update")
    project.apply()
    assert held(project) == {"KEY": "new"}
    project.assert_converged()


def test_declaring_a_secret_that_a_pipeline_already_uses_says_that_it_is_replaced(project):
    assert said(project.plan(), "secret-replaced") == []
    with project.document("dectl.yaml") as settings:
        secrets = settings.pop("secrets")
    where = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim"}
    by_hand = {"secret_name": "keys", "entries": [{"key": "KEY", "value": "by hand"}]}
    project.ui.request("POST", "kubernetes-secrets", where | by_hand | {"namespace": "dev"})
    project.apply()
    with project.document("dectl.yaml") as settings:
        settings["secrets"] = secrets

    assert project.plan().json["changes"][0]["reason"].startswith("replaces the value on the")
    [warned] = said(project.plan(env=NO_VALUE), "secret-replaced")
    assert "already used by pipeline/first" in warned
    assert said(project.plan("--skip-secrets"), "secret-replaced") == []
    project.apply()
    assert said(project.plan(env={"KEY": "new"}), "secret-replaced") == []


def test_each_namespace_gets_a_copy(project):
    project.apply()
    pipeline(project, "second", ["keys"], namespace="default")
    assert project.plan().actions == {"secret/keys": "create", "pipeline/second": "create"}
    project.apply()
    project.apply(env={"KEY": "new"})
    assert held(project) == held(project, namespace="default") == {"KEY": "new"}


@pytest.mark.parametrize("namespace", ["dev", "default"])
def test_a_secret_that_another_pipeline_names_is_blocked_until_adopted(project, namespace):
    pipeline(project, "first", ["keys"], namespace="default" if namespace == "dev" else "dev")
    project.apply()
    where = {"kubernetes_cluster_vrn": "vast:dataengine:kubernetes-clusters:sim"}
    theirs = {"secret_name": "keys", "entries": [{"key": "KEY", "value": "theirs"}]}
    project.ui.request("POST", "kubernetes-secrets", where | theirs | {"namespace": namespace})
    form = project.ui.form("pipeline/first") | {"namespace": namespace, "tags": []}
    project.ui.create("pipeline/theirs", form)
    pipeline(project, "second", ["keys"], namespace=namespace)
    assert project.plan().json["changes"][0]["blocked_by"] == "shared-secret"
    in_pull_request = project.plan("--fail-on-blocked", code=3, env=NO_VALUE)
    assert in_pull_request.json["changes"][0]["blocked_by"] == "shared-secret"
    assert project.apply(code=3).wrote == []
    assert held(project, namespace=namespace) == {"KEY": "theirs"}
    project.apply("--adopt")
    assert held(project, namespace=namespace) == {"KEY": "old"}
    project.assert_converged()


def test_without_values_a_plan_does_not_compare_and_an_apply_stops(project):
    project.apply()
    plan = project.plan(env=NO_VALUE)
    assert plan.actions == {}
    assert said(plan, "secret-not-compared") == [
        "secret/keys is not compared (no environment variable KEY)"
    ]
    project.edit("functions/thumbnailer.yaml", "image_tag: ", "image_tag: next-")
    refused = project.apply(code=1, env=NO_VALUE)
    assert "--skip-secrets" in refused.output
    assert [request for request in refused.requests if request.is_write] == []
    project.apply("--target pipeline/thumbnails", env=NO_VALUE)
    project.assert_converged()


def test_excluding_a_secret_does_not_get_around_its_missing_value(project):
    assert project.apply("--exclude secret/keys", code=1, env=NO_VALUE).wrote == []


def test_skip_secrets_and_rollback_keep_the_value_on_the_cluster(project):
    before = project.commit()
    project.apply()
    project.edit("functions/indexer.yaml", "image_tag: ", "image_tag: next-")
    project.commit()
    assert sends(project.apply("--skip-secrets", env={"KEY": "new"})) == []
    project.assert_converged()
    rollback = project.dectl(f"rollback --to {before} --yes", env=NO_VALUE)
    assert (rollback.code, sends(rollback), held(project)) == (0, [], {"KEY": "old"})
    assert "PUT pipelines/first" in rollback.wrote


def test_a_plan_of_a_commit_takes_values_from_the_disk(project):
    declare(project, {"file": "keys.yaml"})
    project.write(".gitignore", "keys.yaml\n")
    project.write("keys.yaml", "keys: {KEY: old}\n")
    project.commit()
    project.apply()
    project.write("keys.yaml", "keys: {KEY: new}\n")
    assert project.plan("--ref HEAD").actions["secret/keys"] == "update"


def test_commands_that_need_no_values_read_none(project):
    declare(project, {"file": str(project.scratch)})  # a folder: reading it fails
    project.commit()
    commands = ["validate", "render", "diff --base HEAD", "history", "plan --skip-secrets"]
    assert {command: project.dectl(command).code for command in commands} == dict.fromkeys(
        commands, 0
    )
    assert "Cannot read" in project.plan(code=1).stdout


@pytest.mark.parametrize("users", [1, 2])
def test_a_rotation_killed_at_any_write_and_reverted_leaves_the_old_value(users):
    left = set()
    with World() as world:
        set_up(world)
        if users == 2:
            pipeline(world, "second", on_deployment=["keys"])
        world.establish()
        for number in count(1):
            fault = FaultyWrite(Fault.KILL, number)
            with world.wrapped(fault):
                run = world.dectl("apply --yes", env={"KEY": "new"})
            if not fault.struck:
                break
            assert run.code == KILLED
            left.add(held(world)["KEY"])
            world.settle()
            world.dectl("unlock --yes")
            world.apply()
            assert held(world) == {"KEY": "old"}, f"killed at write {number}"
            world.settle()
            world.assert_converged()
    assert left == {"old", "new"}


@pytest.mark.parametrize(
    "text",
    [
        "keys:\n  A: 1.10\n  B: false\n  C: 0755\n  D: '{{ x }}'\n  E:\n",
        "\ufeffname: keys\r\nentries:\r\n- {key: A, value: 1.10}\r\n- {key: B, value: false}\r\n"
        "- {key: C, value: 0755}\r\n- {key: D, value: '{{ x }}'}\r\n- {key: E, value: ''}",
    ],
)
def test_both_file_forms_keep_scalars_as_typed(project, text):
    (project.scratch / "keys.yaml").write_bytes(text.encode())
    declare(project, {"file": str(project.scratch / "keys.yaml")})
    assert said(project.plan(), "empty-secret-value") == ["the secret has empty values: E"]
    project.apply()
    assert held(project) == {"A": "1.10", "B": "false", "C": "0755", "D": "{{ x }}", "E": ""}


@pytest.mark.parametrize(
    ("data", "value"), [(b"a\n", "a"), (b"a\r\n", "a"), (b"a\n\n", "a\n"), (b" a ", " a ")]
)
def test_a_value_file_loses_one_trailing_newline(project, data, value):
    declare(project, {"entries": {"KEY": {"file": "key.txt"}}})
    assert "no file key.txt" in project.apply(code=1).output
    (project.root / "key.txt").write_bytes(data)
    project.apply()
    assert held(project) == {"KEY": value}


def test_an_environment_replaces_a_secret_and_prefixes_its_name(project):
    own = {"keys": {"entries": {"OWN": {"env": "KEY"}}}}
    declare(project, name_prefix="pr-1-", secrets=own)
    project.holds(secrets=["theirs"])
    pipeline(project, "first", ["keys", "theirs"], on_deployment=["keys"])
    project.apply()
    manifest = project.ui.deployed("pipeline/pr-1-first")
    assert sorted(manifest["config"]["secrets"]) == ["pr-1-keys", "theirs"]
    assert manifest["function_deployments"][0]["config"]["secrets"] == ["pr-1-keys"]
    assert (held(project, "pr-1-keys"), held(project)) == ({"OWN": "old"}, None)
    project.assert_converged()


def test_missing_values_stop_an_apply_before_it_asks(project):
    run = project.dectl("apply", env=NO_VALUE, stdin="yes\n", tty=True)
    assert run.code == 1
    assert "secret-missing" in run.output
    assert "Apply this plan" not in run.output


def test_import_takes_the_prefix_off_a_secret(project):
    declare(project, name_prefix="pr-1-")
    project.apply()
    project.remove("pipelines/first.yaml")
    assert project.dectl("import pipeline/pr-1-first").code == 0
    assert "pr-1-" not in project.read("pipelines/first.yaml")
    project.assert_converged()


def test_a_secret_attached_in_the_ui_is_named_before_it_is_detached(project):
    project.holds(secrets=["by-hand"])
    project.apply()
    project.ui.edit("pipeline/first", {"manifest.config.secrets": ["keys", "by-hand"]})
    pipeline(project, "first")
    assert said(project.plan(), "secret-detached") == [
        "secret/by-hand would be detached from pipeline/first, whose file does not list it"
    ]


def test_a_tracked_file_and_an_unused_secret_get_one_warning_each(project):
    declare(project, {"file": "./keys.yaml"})
    project.write("keys.yaml", "keys: {PASSWORD: a, USER: ''}\n")
    project.commit()
    codes = sorted(found["code"] for found in project.plan().json["diagnostics"])
    assert codes == ["empty-secret-value", "secret-in-git"]
    project.git("rm", "--cached", "keys.yaml")
    project.write(".gitignore", "keys.yaml\n")
    project.remove("pipelines/first.yaml")
    for paths, code in [("", "unused-secret"), ("keys.yaml", "empty-secret-value")]:
        found = project.dectl(f"validate -o json {paths}").json["diagnostics"]
        assert [each["code"] for each in found if each["severity"] != "note"] == [code]


@pytest.mark.parametrize(
    "keys",
    [{}, FROM_VARIABLE | {"file": "a"}, {"entries": {"A": {}}}, {"entries": {"A": {"env": "$A"}}}],
)
def test_an_unclear_source_is_refused_with_its_line(project, keys):
    declare(project, keys)
    [found] = project.dectl("validate -o json").json["diagnostics"]
    assert (found["severity"], found["file"]) == ("error", "dectl.yaml")
    assert found["line"] > 1


@pytest.mark.skipif(not CORPUS.is_dir(), reason="the corpus is not beside this checkout")
@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize(
    ("file", "code", "finding"),
    [
        ("vss-cli-entries.yaml", 1, "placeholder"),
        ("entries-template.yaml", 1, "placeholder"),
        ("vss-ui-mapping.yaml", 0, "empty-secret-value"),
        ("genomics-ui-mapping.yaml", 0, "empty-secret-value"),
        ("secret-named-secrets.yaml", 0, "empty-secret-value"),
    ],
)
def test_published_secret_files(world, file, code, finding, is_named):
    shutil.copy(CORPUS / file, world.root)
    run = world.dectl(f"validate -o json {file if is_named else ''}")
    assert run.code == code
    assert said(run, finding)


def test_a_rotation_says_that_it_was_sent_and_who_has_not_rolled(project):
    pipeline(project, "second", ["keys"])
    project.commit()
    project.apply()
    with project.document("pipelines/first.yaml") as first:
        first["manifest"]["links"][0]["config"]["retries"] = 2
    project.commit()
    project.apply()
    assert project.dectl("rollback pipeline/first --yes").code == 0
    project.environ["KEY"] = "new"
    assert project.plan().json["changes"][0]["skipped_for"] is None
    sent = project.apply("-o json", code=3).json["results"][0]
    assert (sent["result"], held(project)) == ("done", {"KEY": "new"})
    assert sent["message"] == "sent, but not rolled out to pipeline/first"


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_plan_without_values_sees_a_first_send_after_secrets_were_skipped(project, is_shared):
    project.holds(secrets=["keys"])
    if is_shared:
        pipeline(project, "theirs", ["keys"])
    project.apply("--skip-secrets")
    if is_shared:
        assert project.dectl("forget pipeline/theirs --yes").code == 0
        project.remove("pipelines/theirs.yaml")
    changes = project.plan(env=NO_VALUE).json["changes"]
    assert [change["blocked_by"] for change in changes] == ["shared-secret"] * is_shared
    project.apply(code=3 if is_shared else 0)


def test_an_empty_file_does_not_wipe_a_value(project):
    declare(project, {"entries": {"KEY": {"file": "key.txt"}}})
    project.write("key.txt", "real\n")
    project.apply()
    project.write("key.txt", "")
    assert project.apply(code=1).wrote == []
    assert held(project) == {"KEY": "real"}
