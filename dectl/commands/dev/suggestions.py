"""Commands to paste, that make a project's triggers fire."""

import os
import shlex
from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import quote

from dectl.simulator.events.elements import Action
from dectl.simulator.state.store import Record
from dectl.workspace.workspace import Workspace

# curl is everywhere, and needs no profile.
_CURL = "curl -fsS"


def upload_command(triggers: Iterable[Record], url: str, workspace: Workspace) -> str | None:
    """A command that uploads a sample file that a trigger accepts, or else some text."""
    configs = [
        each["config"]
        for each in triggers
        if Action.PUT.setting in each["config"].get("events", ())
    ]
    if not configs:
        return None
    # A later step's trigger usually waits for a kind of file that the project does not hold.
    config, sample = min(
        ((each, _sample(_filter(each, "suffixes"), workspace)) for each in configs),
        key=lambda pair: pair[1] is None,
    )
    name = PurePosixPath(sample).name if sample else f"hello{_filter(config, 'suffixes') or '.txt'}"
    place = quote(f"{config['source_bucket_name']}/{_filter(config, 'prefixes')}{name}")
    if sample is None:
        return f"echo hello | {_CURL} -T - {url}/{place}"
    file = os.path.relpath(workspace.root / sample, workspace.host.cwd)
    return f"{_CURL} -T {shlex.quote(file)} {url}/{place}"


def _filter(config: dict[str, dict[str, list[str]]], kind: str) -> str:
    return next(iter(config.get("name_filters", {}).get(kind, ())), "")


def _sample(suffix: str, workspace: Workspace) -> str | None:
    samples = (path for path in workspace.tree.paths() if "tests" in path.split("/"))
    return next((path for path in samples if suffix and path.endswith(suffix)), None)
