"""Annotations and the job summary under GitHub Actions."""

import pytest

PIPELINE = "pipelines/thumbnails.yaml"


@pytest.fixture
def summary(world):
    path = world.scratch / "summary.md"
    world.environ = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(world.scratch),
        "GITHUB_STEP_SUMMARY": str(path),
    }
    return path


def commands(run):
    lines = (line.strip() for line in run.output.splitlines())
    return [line for line in lines if line.startswith("::")]


def test_a_finding_is_pinned_to_its_file_in_the_checkout(world, summary):
    world.write("a,b%.yaml", world.read(PIPELINE) + '"50%\\n::error::x": 1\n')
    world.remove(PIPELINE)
    run = world.dectl("validate")
    [annotation] = commands(run)
    line = len(world.read("a,b%.yaml").splitlines())
    assert f",file=project/a%2Cb%25.yaml,line={line}::" in annotation
    assert annotation.startswith("::error ")
    assert "50%25" in annotation
    assert annotation in run.stderr


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
def test_users_text_starts_no_command(world, summary, output):
    with world.document(PIPELINE) as pipeline:
        pipeline["description"] = "a\n::error::b\n##[error]c"
    world.write("::error::d.yaml", "name: [")
    failed = world.dectl(f"plan -o {output}")
    assert [each.startswith("::error title=dectl ") for each in commands(failed)] == [True]
    world.remove("::error::d.yaml")
    for command in ("plan", "render"):
        run = world.dectl(f"{command} -o {output}")
        assert (run.code, commands(run)) == (0, [])
        assert "##[" not in run.output
        assert output != "json" or "##[error]c" in str(run.json)


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
def test_results_are_appended_to_the_summary(world, summary, output):
    expected = world.dectl("plan -o markdown", env={"GITHUB_ACTIONS": ""}).stdout
    summary.write_text("earlier\n")
    world.dectl(f"plan -o {output}")
    assert summary.read_text() == f"earlier\n{expected}\n"


def test_an_unwritable_summary_does_not_fail_an_apply(world, summary):
    summary.mkdir()
    assert "[job-summary]" in world.apply().stderr
