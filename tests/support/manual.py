"""Reads the manual, and plays the blocks of shell in its reference."""

import re
import shlex

from support.folder import REPOSITORY

PAGES = {page.stem: page for page in (REPOSITORY / "README.md", *REPOSITORY.glob("docs/**/*.md"))}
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
