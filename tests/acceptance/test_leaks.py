"""Marker values are planted everywhere a secret can be, and looked for in all that dectl says."""

import json

import pytest
from werkzeug.wrappers import Request, Response

MARKER = "zq7marker"
FORMATS = ["text", "json", "markdown"]
PIPELINE = "pipelines/thumbnails.yaml"


@pytest.fixture
def project(world):
    with world.document("dectl.yaml") as config:
        config["secrets"] = {
            "keys": {"entries": {"A": {"env": "A"}, "B": {"file": "b.txt"}, "N": {"env": "N"}}},
            "db": {"file": "db.yaml"},
        }
    with world.document(PIPELINE) as pipeline:
        variables = {"API_TOKEN": f"{MARKER}-variable", "MAX_TOKENS": "4096", "WIDTH": "256"}
        pipeline["manifest"]["config"] = {
            "secrets": ["keys", "db"],
            "environment_variables": [{"name": k, "value": v} for k, v in variables.items()],
        }
    world.environ |= {"A": f'{MARKER} "é" <&> \'\\', "N": "256"}
    world.write("b.txt", f"{MARKER}-one\n{MARKER}-two\n")
    world.write("db.yaml", f"db:\n  login: {MARKER}-file\n")
    world.write(".gitignore", "b.txt\ndb.yaml\n")
    world.commit()
    return world


def quiet(world, command, output):
    run = world.dectl(f"{command} -v -o {output}")
    assert MARKER not in run.output, command
    return run


@pytest.mark.parametrize("output", FORMATS)
def test_no_command_shows_a_value(project, output):
    saved = project.scratch / "saved.json"
    for command in [f"plan --out {saved}", f"apply {saved}"]:
        assert quiet(project, command, output).code == 0
    assert MARKER not in saved.read_text()
    assert MARKER in project.simulator.secret("sim", "dev", "keys")["A"]
    project.environ["A"] += "rotated"
    project.edit(PIPELINE, "-variable", "-changed")
    for command in ["validate", "diff --base HEAD", "plan", "drift", "status", "apply --yes"]:
        assert quiet(project, command, output).code == 0, command


@pytest.mark.parametrize("output", FORMATS)
def test_text_that_only_resembles_a_secret_is_shown(project, output):
    shown = quiet(project, "plan", output).stdout
    assert "4096" in shown
    assert shown.count("256") - shown.count("256Mi") >= 2


@pytest.mark.parametrize(
    "echo",
    [
        lambda body: body,
        lambda body: json.dumps({"detail": body}),
        lambda body: json.dumps({"detail": f"bad input {json.loads(body)!r}"}),
        lambda body: json.dumps({"detail": [{"msg": "bad", "input": json.loads(body)}]}),
    ],
    ids=["raw", "quoted", "repr", "nested"],
)
@pytest.mark.parametrize(
    ("refused", "output"), [("-one", "text"), ("-file", "markdown"), ("-variable", "json")]
)
def test_a_server_that_echoes_the_request(project, refused, echo, output):
    def echoing(app):
        @Request.application
        def answer(request):
            body = request.get_data(as_text=True)
            if MARKER + refused in body:
                return Response(echo(body), 422, mimetype="application/json")
            request.environ["wsgi.input"].seek(0)
            return app

        return answer

    project.wrap(echoing)
    assert quiet(project, "apply --yes", output).code == 3


@pytest.mark.parametrize("is_ignored", [True, False])
@pytest.mark.parametrize("form", ["db:\n  password: ", "entries:\n- key: login\n  value: "])
def test_a_mistake_on_a_secret_s_line(project, form, is_ignored):
    if not is_ignored:
        project.remove(".gitignore")
    for value in ["'@", "*@", "!@ x", "{{@}}", "[@]", "@: x: y", '"\\q@"', "%@", "{@, @}"]:
        project.write("db.yaml", form + value.replace("@", MARKER) + "\n")
        quiet(project, "validate db.yaml", "text")
        run = quiet(project, "plan", "text")
        assert (run.code, "db.yaml:" in run.output) == (1, True), value


@pytest.mark.parametrize("entry", ["@", "{value: @}", "{env: '@ x'}", "'@", "{@}"])
def test_a_value_typed_into_the_project_file(project, entry):
    project.edit("dectl.yaml", "\n        env: A", " " + entry.replace("@", MARKER))
    assert quiet(project, "validate", "text").code == 1
