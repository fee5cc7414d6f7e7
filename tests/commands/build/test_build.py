"""What `dectl build` builds, and what it gives the builder."""

import pytest
from support.builder import build_settings, results
from support.registry import PASSWORD, write_login

NAMES = ("archive", "invoices", "receipts")


def build(world, options="", code=0, **keywords):
    run = world.dectl(f"build -o json {options}", **keywords)
    assert run.code == code, run.output
    assert run.requests == []  # no cluster is needed
    return run


def fix_tag(world, name, tag="1.0"):
    world.edit(f"functions/{name}.yaml", '"{{ source_tag }}"', f'"{tag}"')


def test_a_second_run_asks_once_for_each_image_and_builds_nothing(world, builder):
    assert results(build(world, "--dry-run")) == dict.fromkeys(NAMES, "missing")
    assert builder.runs == {}
    first = build(world)
    assert results(first) == dict.fromkeys(NAMES, "built")
    builder.install("sys.exit(1)")
    builder.requests.clear()
    assert build(world).json["images"] == [
        image | {"result": "present"} for image in first.json["images"]
    ]
    assert [request.split()[0] for request in builder.requests] == ["HEAD"] * 3


def test_the_builder_runs_in_a_copy_of_the_hashed_files(world, builder):
    world.write(".gitignore", ".env\n")
    world.write("functions/invoices/.env", "KEY=1\n")
    world.write("functions/invoices/build.log", "an earlier build\n")
    world.write("functions/invoices/bin/tool", "#!/bin/sh\n")
    (world.root / "functions/invoices/bin/tool").chmod(0o700)
    with build_settings(world) as settings:
        settings["command"] += ["$IMAGE", "${BUILD_CONTEXT}/x", "$PLATFORMS,$HANDLER"]
        settings["command"] += ["$IMAGES $HOME $$ *; a"]
    (image,) = build(world, "function/invoices").json["images"]
    run = builder.runs["invoices"]
    folder = run["folder"]
    assert {path: mode for path, (_, mode) in run["files"].items()} == {
        "bin/tool": "755",
        **dict.fromkeys(("main.py", "requirements.txt", "shared/names.py"), "644"),
    }
    assert run["words"] == [
        image["image"],
        f"{folder}/x",
        "linux/amd64,main.py",
        "$IMAGES $HOME $$ *; a",
    ]
    given = [run["environ"][name] for name in ("IMAGE", "BUILD_CONTEXT", "PLATFORMS", "HANDLER")]
    assert given == [image["image"], folder, "linux/amd64", "main.py"]


def test_an_edit_during_a_build_does_not_get_under_the_old_tag(world, builder):
    handler = world.root / "functions/receipts/main.py"
    hashed = handler.read_text()
    builder.install(f"open({str(handler)!r}, 'a').write('# later')")
    build(world, "--parallelism 1")
    assert builder.runs["receipts"]["files"]["main.py"][0] == hashed != handler.read_text()


def test_the_default_command_has_the_flags_that_the_vendor_documents(world, builder):
    builder.install(name="vastde")
    with build_settings(world) as settings:
        del settings["command"]
    world.write("functions/archive/entry.py", world.read("functions/archive/main.py"))
    with world.document("functions/archive.yaml") as function:
        function.update(source="archive/entry.py", runtime="python-3.11")
    tag = build(world).json["images"][0]["image"].rpartition(":")[2]
    run = builder.runs["archive"]
    assert run["words"] == [
        *("functions", "build", f"{builder.host}/paperwork/archive"),
        *("--target", run["folder"], "--handlers", "entry.py", "--image-tag", tag),
        *("--version", "3.11.*", "--push"),
    ]
    assert "--version" not in builder.runs["invoices"]["words"]


def test_builds_run_side_by_side(world, builder):
    builder.install(
        "deadline = time.time() + 30\n"
        "while len(list(home.glob('*.run'))) < 3:\n"
        "    assert time.time() < deadline\n"
        "    time.sleep(0.01)"
    )
    assert results(build(world)) == dict.fromkeys(NAMES, "built")


def test_a_fixed_tag_is_built_only_when_named_and_only_once(world, builder):
    fix_tag(world, "archive")
    assert list(results(build(world))) == ["invoices", "receipts"]
    assert results(build(world, "function/archive")) == {"archive": "built"}
    world.edit("functions/archive/main.py", "archived", "stored")
    again = build(world, "function/archive")
    assert (results(again), again.codes) == ({"archive": "present"}, ["tag-exists"])
    assert "archived" in builder.runs["archive"]["files"]["main.py"][0]


def test_a_tag_that_is_pushed_while_its_build_waits_is_kept(world, builder):
    fix_tag(world, "receipts")
    builder.install("(home / 'receipts:1.0').write_text('amd64')")
    assert results(build(world, "function/* --parallelism 1"))["receipts"] == "present"
    assert "receipts" not in builder.runs


def test_functions_that_share_an_image_share_its_build(world, builder):
    world.write("functions/twin.yaml", world.read("functions/archive.yaml") + "source: archive\n")
    world.edit("functions/twin.yaml", "name: archive", "name: twin")
    run = build(world, "function/archive function/twin")
    assert results(run) == {"archive": "built", "twin": "built"}
    assert run.stderr.count("building") == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("sys.exit(7)", "builder exited with 7"),
        ("os.kill(os.getpid(), 9)", "builder was ended by signal 9"),
        ("sys.exit(0)", "builder succeeded, but did not push"),
        ("architecture = 'arm64'", "for arm64, and the function needs linux/amd64"),
    ],
)
def test_a_failed_build_does_not_stop_the_others(world, builder, fault, message):
    builder.install(f"if name == 'archive': {fault}")
    run = build(world, "--parallelism 1", code=3)
    assert results(run) == {"archive": "failed", "invoices": "built", "receipts": "built"}
    assert message in run.json["images"][0]["message"]


def test_a_failure_shows_the_end_of_the_output_and_of_build_log(world, builder):
    builder.install(
        "print(*(f'step {n}.' for n in range(5000)), sep='\\n')\n"
        "pathlib.Path('build.log').write_text('no such package')\n"
        "sys.exit(1)"
    )
    run = world.dectl("build function/archive")
    assert "    | step 4999.\n    | --- build.log ---\n    | no such package\n" in run.stdout
    assert run.stdout.count("step ") == 30


@pytest.mark.parametrize("options", ["", "-v", "-o json", "-o markdown"])
def test_the_output_stays_text_and_is_masked(world, builder, options):
    secrets = {"PIP_TOKEN": "pip-0123456789", "S3": "declared-9876543210"}
    with world.document("dectl.yaml") as settings:
        settings["environments"]["local"]["secrets"] = {"s3": {"entries": {"key": {"env": "S3"}}}}
    write_login(world.scratch / "docker", builder.host)
    text = f"\x1b[31mred\x1b[0m \x1b]0;title\x07\r::error::no\n{[*secrets.values(), PASSWORD]}\n"
    builder.install(f"os.write(1, {text.encode() + bytes([255])!r}); sys.exit(1)")
    variables = {"DOCKER_CONFIG": "../docker", "GITHUB_ACTIONS": "true"}
    output = world.dectl(f"build function/archive {options}", env=secrets | variables).output
    assert "red" in output
    assert "['(sensitive)', '(sensitive)', '(sensitive)']" in output
    assert [bad for bad in (*secrets.values(), PASSWORD, "\x1b", "\x07") if bad in output] == []
    assert not any(line.lstrip().startswith("::error::no") for line in output.splitlines())
    assert ("function/archive | red" in output) == (options == "-v")


def test_the_builder_does_not_get_the_login_of_the_cluster(world, builder):
    login = ("DECTL_USERNAME", "DECTL_PASSWORD_PROD", "DECTL_TOKEN", "VAST_PASSWORD")
    login += ("DECTL_KAFKA_PASSWORD", "DECTL_KAFKA_PASSWORD_PROD")
    build(world, env=dict.fromkeys((*login, "DOCKER_HOST"), "some-value"))
    environ = builder.runs["archive"]["environ"]
    assert [name for name, value in environ.items() if value == "some-value"] == ["DOCKER_HOST"]


def test_a_project_without_source_tags_has_nothing_to_build(world, builder):
    for name in NAMES:
        fix_tag(world, name)
    with world.document("dectl.yaml") as settings:
        del settings["environments"]["local"]["build"]
    run = world.dectl("build")
    assert (run.code, builder.requests) == (0, [])
    assert run.stdout.startswith("Nothing to build")
