"""The objects of a new project, and what points an editor at their schemas."""

import re
from collections.abc import Collection, Mapping
from importlib.resources import files

from dectl.model.kinds import KINDS

SETTINGS_FILE = ".vscode/settings.json"
VARIABLES = {"cluster": "sim", "namespace": "dev", "registry": "sim", "bucket": "uploads"}

_STARTERS = ("pipeline", "function", "trigger")


def objects() -> dict[str, str]:
    """The text of each file, by its path in the project."""
    paths = {kind: f"{kind}s/hello.yaml" for kind in _STARTERS}
    folder = files(__package__) / "objects"
    return {
        path: modeline(kind, path) + (folder / f"{kind}.yaml").read_text("utf-8")
        for kind, path in paths.items()
    }


def schema_path(kind: str) -> str:
    return f".vscode/dectl/{kind}.schema.json"


def modeline(kind: str, path: str) -> str:
    upwards = "../" * path.count("/") or "./"
    return f"# yaml-language-server: $schema={upwards}{schema_path(kind)}\n"


def editor_settings(kinds: Mapping[str, Collection[str]]) -> dict[str, object]:
    """Name each file that holds one kind: a folder's name says little about what is in it."""
    schemas = {
        f"./{schema_path(kind)}": [
            re.sub(r"[][*?(){}!]", "?", path) for path, held in kinds.items() if {*held} == {kind}
        ]
        for kind in KINDS
    }
    fixed = {"dectl": "dectl.yaml", "test": "tests/**/*.test.yaml"}
    return {"yaml.schemas": {f"./{schema_path(kind)}": [fixed[kind]] for kind in fixed} | schemas}
