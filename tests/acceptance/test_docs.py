"""The manual is true: its commands run, its examples load, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import typer
import yaml
from support.clock import VirtualClock
from support.fleet import declare_fleet, declare_pipeline, running
from support.folder import REPOSITORY
from support.program import dectl_program
from support.releases import ship, start
from support.world import World

import dectl
from dectl.cli.app import COMMANDS, build_app

PAGES = {page.stem: page for page in (REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md"))}
CLOCK = re.compile(r"\d\d:\d\d:\d\d")
PROD = {"url": "https://vms.example.com", "tenant": "media"}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.DOTALL | re.MULTILINE)


def prose(page):
    return re.sub(r"^```.*?^```", "", text(page), flags=re.DOTALL | re.MULTILINE)


def run(world, block):
    """Play a block of shell, in which every command must succeed; a prompt is answered yes."""
    for line in block.replace("pipeline/NAME", "pipeline/thumbnails").splitlines():
        for program, *words in (shlex.split(each, comments=True) for each in line.split("&&")):
            if program == "dectl":
                done = world.dectl(words, stdin="yes\n", tty=True)
                assert done.code == 0, f"{line}\n{done.output}"
            else:
                assert program == "git"
                world.git(*words)


def with_prod(world):
    world.backends["https"] = world.backends["sim"]
    with world.document("dectl.yaml") as settings:
        local = settings["environments"]["local"]
        settings["environments"]["prod"] = PROD | {"vars": dict(local.get("vars", {}))}
    world.commit()


def hotfix(world):
    path = "manifest.function_deployments.thumbnailer.resources.timeout"
    world.ui.edit("pipeline/thumbnails", {path: 90})


def test_getting_started():
    in_an_empty_folder, on_a_tenant = blocks("getting-started", "sh")
    with World(None) as world:
        world.holds(secrets=["s3"])  # as the starter's fixture does
        run(world, in_an_empty_folder)
        assert world.simulator.running("hello")
        run(world, "dectl destroy --yes")
        with_prod(world)
        run(world, on_a_tenant)
        world.assert_converged("-e prod")


def test_ci(world):
    one_environment, stages = blocks("ci", "sh")
    with_prod(world)
    run(world, one_environment)
    assert len(list(world.root.glob(".github/workflows/*.yml"))) == 3
    world.remove(".github")
    with world.document("dectl.yaml") as settings:
        environments = settings["environments"]
        environments["staging"] = environments["prod"] | {"url": "https://staging.example.com"}
    run(world, f"{stages.strip()} --dectl-source https://git.example.com/tools/dectl.git@v1")
    assert len(list(world.root.glob(".github/workflows/*.yml"))) == 5


def test_environments():
    with World("media-platform") as world:
        world.backends["https"] = world.backends["sim"]
        world.holds(clusters={"east": ["media-preview"]}, registries=["hub"])
        world.environ["CATALOGUE_TOKEN"] = "made-up"
        run(world, "".join(blocks("environments", "sh")))
        assert "inspector_tag: 1.2.0" in world.read("envs/production.yaml")


def test_import(world):
    whole_tenant, one_hotfix = blocks("import", "sh")
    with_prod(world)
    world.apply("-e prod")
    run(world, "dectl forget pipeline/thumbnails -e prod")
    world.remove("pipelines")
    run(world, whole_tenant)
    hotfix(world)
    run(world, one_hotfix)
    assert "timeout: 90" in world.read("pipelines/thumbnails.yaml")
    world.assert_converged("-e prod")


def test_runbook(world):
    a_hotfix, a_bad_release, events_failed = blocks("runbook", "sh")
    world.commit()
    world.git("init", "--quiet", "--bare", "../origin")
    world.git("remote", "add", "origin", "../origin")
    world.git("push", "--quiet", "--set-upstream", "origin", "main")
    world.apply()
    hotfix(world)
    run(world, a_hotfix)
    world.apply()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    world.commit()
    world.apply()
    run(world, a_bad_release)
    run(world, events_failed.replace("NAME", "thumbnails"))
    assert world.simulator.running("thumbnails")["thumbnailer"].endswith(":1.0.0")


def test_testing(world):
    world.write("tests/thumbnails.test.yaml", blocks("testing", "yaml")[0])
    run(world, "dectl test")
    world.write("functions/thumbnailer/main.py", *blocks("functions", "python"))
    world.backends.clear()  # `dectl sim` opens the environment's own file
    run(world, "".join(blocks("testing", "sh")))
    assert "photos.seen" in world.dectl("sim metrics").stdout


def test_the_fleet_example_plays():
    with dectl_program(VirtualClock()) as program:
        command = [REPOSITORY / "examples/fleet/play", program]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    _, _, failure, held, fix, canary, promotion, end = done.stdout.split("\n=== ")
    assert re.findall(r"pipeline/(\w+) +Ready, .*verified: ", canary) == ["receipts"]
    assert set(re.findall(r"pipeline/(\w+) +saved", failure)) == {"claims"}
    assert "Plan: 1 to verify, 5 blocked." in held
    assert "Wave 1 of 2: pipeline/claims\n" in fix
    assert "Wave 1 of 2: pipeline/receipts (verified only" in promotion
    assert not re.search(r"pipeline/receipts +saved", promotion)
    assert set(re.findall(r"scans/ocr:(\S+)", end)) == {"1.1.0"}


def test_the_failed_release_in_the_manual_is_real():
    with World(None) as world:
        start(world, defaults={"link": {"config": {"retries": 3}}}, images={"2.0": "fails"})
        output = ship(world, "2.0", code=3).output
    shown = blocks("releasing", "text")[0].partition("...\n")[2]
    assert CLOCK.sub("", shown) in CLOCK.sub("", output)


def test_the_settings_for_releases_are_valid():
    settings = yaml.safe_load(*blocks("releasing", "yaml"))
    canary = yaml.safe_load(blocks("releasing", "diff")[0].partition("+")[2])
    with World(None) as world:
        declare_fleet(world, 1, **settings)
        declare_pipeline(world, "scans-canary", **canary)
        world.holds(traffic={"*": 1})
        world.apply()
        assert running(world) == {"scans-01": "1.0", "scans-canary": "1.3.0-rc1"}


@pytest.mark.parametrize("block", blocks("simulator", "sh"))
def test_simulator(tmp_path, block):
    before, _, after = block.partition("dectl ")
    environ = os.environ | dict(pair.split("=") for pair in before.split())
    command = [sys.executable, "-m", "dectl", *shlex.split(after.replace("8080", "0"))]
    with subprocess.Popen(command, cwd=tmp_path, env=environ, stdout=subprocess.PIPE) as server:
        announced = server.stdout.readline()
        server.terminate()
    assert announced.startswith(b"Serving tenant sim at http://127.0.0.1:")


def test_every_page_with_commands_is_played_or_names_make_targets():
    targets = re.findall(r"^([a-z]+):", (REPOSITORY / "Makefile").read_text(), re.MULTILINE)
    for page in PAGES:
        if f"test_{page.replace('-', '_')}" not in globals():
            for block in blocks(page, "sh"):
                named = re.findall(r"\bmake ([a-z]+)", block)
                assert named, page
                assert set(named) <= set(targets), page


def test_the_plan_in_the_readme_is_real(world):
    world.apply()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    assert [world.dectl("plan").stdout] == blocks("README", "text")


def test_the_python_example_runs(world):
    (code,) = blocks("python", "python")
    program = [sys.executable, "-c", code.replace("examples/thumbnails", ".")]
    assert subprocess.check_output(program, cwd=world.root, text=True) == "True\n"


def test_the_public_names_are_those_in_the_manual():
    assert set(re.findall(r"^\| `(\w+)", text("python"), re.MULTILINE)) == set(dectl.__all__)
    assert all(callable(getattr(dectl, name)) for name in dectl.__all__)


def test_the_architecture_names_real_paths_and_every_package():
    paths = set(re.findall(r"`([\w.-]*/[\w./-]*|\w+\.(?:py|toml))`", text("architecture")))
    folders = (REPOSITORY, REPOSITORY / "dectl")
    assert [path for path in paths if not any((top / path).exists() for top in folders)] == []
    assert {f"{each.parent.name}/" for each in REPOSITORY.glob("dectl/*/__init__.py")} <= paths


def test_the_files_in_the_manual_are_valid():
    config, *objects = blocks("project-files", "yaml")
    with World(None) as world:
        world.write("dectl.yaml", config)
        world.write("envs/prod.yaml", yaml.safe_dump({"buckets": ["in", "out"]}))
        world.write("objects.yaml", "---\n".join(objects))
        assert world.dectl("validate").code == 0
        checked = world.dectl("validate -e prod -o json").json
    assert (checked["valid"], checked["objects"]) == (True, 7), checked


@pytest.mark.parametrize("page", sorted(PAGES))
def test_commands_in_running_text_have_those_flags(page):
    root = typer.main.get_command(build_app())
    for mention in re.findall(r"`dectl ([^`]+)`", prose(page)):
        command, words = root, mention.split()
        while hasattr(command, "commands") and words and re.fullmatch("[a-z][a-z-]*", words[0]):
            command = command.commands[words.pop(0)]
        known = {flag for each in command.params for flag in each.opts} | {"--help"}
        assert {word for word in words if word.startswith("-")} <= known, mention


def test_every_command_and_page_is_listed():
    assert [name for name in COMMANDS if not re.search(f"`{name}[ `]", text("commands"))] == []
    assert [page for page in PAGES if f"docs/{page}.md" not in text("README")] == ["README"]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", prose(target.stem), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles}
