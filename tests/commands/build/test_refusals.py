"""What stops `dectl build` before any builder runs."""

import pytest
from support.builder import build_settings, results
from support.registry import write_login


def refusal(world, builder, options=""):
    run = world.dectl(f"build -o json {options}")
    assert (run.code, builder.runs) == (1, {}), run.output
    return run.json["diagnostics"][0]


@pytest.mark.parametrize("status", [401, 403, 412, 429, 500])
def test_a_registry_that_gives_no_clear_answer(world, builder, status):
    (builder.folder / "status").write_text(str(status))
    assert builder.host in refusal(world, builder)["message"]


def test_a_registry_that_fails_later_starts_no_further_build(world, builder):
    builder.install("(home / 'status').write_text('500')")
    run = world.dectl("build -o json --parallelism 1")
    assert (run.code, list(builder.runs)) == (3, ["archive"])
    assert set(results(run).values()) == {"failed"}


@pytest.mark.parametrize(
    ("program", "problem"),
    [
        ("no-such-builder", "is not on the PATH"),
        ("./tools/build", "does not exist"),
        ("./main.py", "is not executable"),
    ],
)
def test_a_missing_builder(world, builder, program, problem):
    with build_settings(world) as settings:
        settings["command"] = [program]
    assert refusal(world, builder)["message"] == f'the builder "{program}" {problem}'


def test_a_missing_source_folder(world, builder):
    world.remove("functions/receipts")
    assert "functions/receipts" in refusal(world, builder)["message"]
    world.edit("functions/receipts.yaml", '"{{ source_tag }}"', "v1")
    assert "functions/receipts" in refusal(world, builder, "function/*")["message"]


@pytest.mark.parametrize("path", ["functions/receipts/.env", "shared/.aws/credentials"])
@pytest.mark.parametrize("way_out", ["ignore", "add"])
def test_a_hidden_file_that_is_not_in_git(world, builder, path, way_out):
    world.write(path, "KEY=not-for-the-registry\n")
    found = refusal(world, builder)
    assert (found["code"], found["file"]) == ("hidden-file", path)
    if way_out == "ignore":
        world.write("functions/receipts/.gitignore", ".env\n")
        world.write("shared/.gitignore", ".aws\n")
    else:
        world.git("add", path)
    assert world.dectl("build").code == 0
    is_staged = "not-for-the-registry" in str(builder.runs["receipts"]["files"])
    assert is_staged == (way_out == "add")


@pytest.mark.parametrize("source", ["receipts", "receipts/mian.py"])
def test_a_missing_handler(world, builder, source):
    builder.install(name="vastde")
    with world.document("functions/receipts.yaml") as function:
        function["source"] = source
    if source == "receipts":
        world.remove("functions/receipts/main.py")
        with build_settings(world) as settings:
            del settings["command"]
    assert refusal(world, builder)["code"] == "missing-source"


def test_an_include_that_leaves_the_repository(world, builder):
    world.edit("functions/receipts.yaml", "../shared", "../../builder")
    assert refusal(world, builder)["file"] == "functions/receipts.yaml"


def test_vastde_without_requirements(world, builder):
    builder.install(name="vastde")
    with build_settings(world) as settings:
        del settings["command"]
    world.remove("functions/receipts/requirements.txt")
    assert refusal(world, builder)["code"] == "no-requirements"


def test_no_registry(world, builder):
    with build_settings(world) as settings:
        del settings["registry"]
    assert refusal(world, builder)["code"] == "no-registry"


@pytest.mark.parametrize("address", ["function/invoice", "pipeline/invoices"])
def test_an_address_that_is_no_function(world, builder, address):
    assert refusal(world, builder, address)["code"] == "unknown-address"


def test_a_tag_with_a_digest(world, builder):
    world.edit("functions/archive.yaml", "{{ source_tag }}", f"1.0@sha256:{'a' * 64}")
    assert refusal(world, builder, "function/archive")["code"] == "pinned-digest"


def test_one_fixed_tag_for_different_code(world, builder):
    for name in ("invoices", "receipts"):
        with world.document(f"functions/{name}.yaml") as function:
            function.update(artifact_source="paperwork/both", image_tag="v1")
    assert refusal(world, builder, "function/*")["code"] == "same-image"


def test_a_confined_run_takes_no_command_from_the_files(world, builder):
    write_login(world.scratch / "docker", builder.host)
    world.environ |= {"DECTL_CONFINE": "true", "DOCKER_CONFIG": str(world.scratch / "docker")}
    assert refusal(world, builder)["code"] == "confined-command"
    assert world.dectl("build --dry-run").code == 0
    builder.install(name="vastde")
    with build_settings(world) as settings:
        del settings["command"]
    assert world.dectl("build").code == 0
