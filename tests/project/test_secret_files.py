"""Which files hold a secret, when they are read, and which values are never sent."""

import pytest


@pytest.fixture
def project(world):
    with world.document("dectl.yaml") as config:
        config["secrets"] = {"keys": {"file": "keys.yaml"}}
    with world.document("pipelines/thumbnails.yaml") as pipeline:
        pipeline["manifest"].setdefault("config", {})["secrets"] = ["keys"]
    return world


@pytest.mark.parametrize(
    "value", ["<access key>", "<the user's key (from IT)>", "${KEY}", "http://<host>:80"]
)
def test_a_placeholder_is_planned_with_a_warning_but_never_sent(project, value):
    project.write("keys.yaml", {"keys": {"A": "fine", "B": value}})
    assert [each["code"] for each in project.plan().json["diagnostics"]] == ["placeholder"]
    run = project.apply(code=1)
    assert run.wrote == []
    assert "unfilled placeholder for B" in run.stderr


def test_a_value_under_entries_is_refused_only_if_it_is_all_placeholder(project):
    with project.document("dectl.yaml") as config:
        config["secrets"]["keys"] = {"entries": {"A": {"env": "A"}}}
    assert project.apply(env={"A": "<access key>"}, code=1).wrote == []
    project.apply(env={"A": "x9<Ab>k"})
    assert project.simulator.secret("sim", "dev", "keys") == {"A": "x9<Ab>k"}


def test_skip_secrets_leaves_the_file_unread_even_when_a_rollout_fails(project):
    project.write("keys.yaml", "keys: {A: b}")
    project.apply()
    project.write("keys.yaml", "keys: [")
    project.holds(images={"media/indexer:2": "crashes"})
    project.edit("functions/indexer.yaml", "1.0.0", "2")
    run = project.apply("--skip-secrets", code=3)
    assert run.wrote
    assert "keys.yaml" not in run.output


@pytest.mark.parametrize("command", ["validate", "validate keys.yaml", "plan"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("keys:\n\tA: hunter2\n", "not tabs"),
        ("keys:\n\xa0\xa0A: hunter2\n", "no-break space"),
        ("keys:\n  A:\xa0hunter2\n", "no-break space"),
        ("keys:\n  A:\xa0hunter2\n  B: c\n", "no-break space"),
    ],
)
def test_a_badly_typed_secret_file_gets_its_true_cause(project, command, text, cause):
    project.write("keys.yaml", text)
    run = project.dectl(command)
    assert run.code == 1
    assert cause in run.stderr
    assert "exclude" not in run.output
    assert "hunter2" not in run.output


def test_another_tools_map_is_not_a_secret_unless_it_is_declared(project):
    project.write("app.yaml", "auth: {enabled: true, token: ''}\n")
    project.write("keys.yaml", "db: {HOST: ''}\n")
    [found] = project.dectl("validate -o json").json["diagnostics"]
    assert (found["code"], found["file"]) == ("empty-secret-value", "keys.yaml")
