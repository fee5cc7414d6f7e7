"""What holds for the whole manual, and for the README."""

import re

import pytest
import typer
from support.folder import REPOSITORY
from support.manual import PAGES, blocks, prose, text

from dectl.cli.app import build_app


def test_the_plan_in_the_readme_is_real(world):
    world.apply()
    world.edit("functions/thumbnailer.yaml", "1.0.0", "1.1.0")
    assert [world.dectl("plan").stdout] == blocks("README", "text")


def test_the_architecture_names_real_paths_and_every_package():
    paths = set(re.findall(r"`([\w.-]*/[\w./-]*|\w+\.(?:py|toml))`", text("architecture")))
    folders = (REPOSITORY, REPOSITORY / "dectl")
    assert [path for path in paths if not any((top / path).exists() for top in folders)] == []
    assert {f"{each.parent.name}/" for each in REPOSITORY.glob("dectl/*/__init__.py")} <= paths


@pytest.mark.parametrize("page", sorted(PAGES))
def test_commands_in_running_text_have_those_flags(page):
    root = typer.main.get_command(build_app())
    for mention in re.findall(r"`dectl ([^`]+)`", prose(page)):
        command, words = root, mention.split()
        while hasattr(command, "commands") and words and re.fullmatch("[a-z][a-z-]*", words[0]):
            command = command.commands[words.pop(0)]
        known = {flag for each in command.params for flag in each.opts} | {"--help"}
        assert {word for word in words if word.startswith("-")} <= known, mention


def test_the_readme_lists_every_page():
    paths = [page.relative_to(REPOSITORY).as_posix() for page in PAGES.values()]
    assert [path for path in paths if f"]({path})" not in text("README")] == ["README.md"]


@pytest.mark.parametrize("page", sorted(PAGES))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = PAGES[page].parent / path if path else PAGES[page]
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", prose(target.stem), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles}
