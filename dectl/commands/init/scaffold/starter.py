"""The objects, code and case of a new project, and what points an editor at their schemas."""

import re
from collections.abc import Collection, Mapping
from importlib.resources import files

from dectl.model.forms.kinds import KINDS

SETTINGS_FILE = ".vscode/settings.json"
VARIABLES = {"cluster": "sim", "namespace": "dev", "registry": "sim", "bucket": "uploads"}

# The secret `s3`, as the simulator and a real cluster get it.
_S3 = {"ENDPOINT_URL": "{s3}", "ACCESS_KEY": "made-up-key", "SECRET_KEY": "made-up-secret"}
LOCAL = {"simulate": {"secrets": {"s3": _S3}}}
PROD = {"secrets": {"s3": {"entries": {key: {"env": f"S3_{key}"} for key in _S3}}}}

_DOCUMENTS = {
    "pipeline": "pipelines/hello.yaml",
    "function": "functions/hello.yaml",
    "trigger": "triggers/hello.yaml",
    "test": "tests/hello.test.yaml",
}
_CODE = ("main.py", "requirements.txt")


def objects() -> dict[str, str]:
    """The text of each file, by its path in the project."""
    folder = files(__package__) / "objects"
    documents = {
        path: modeline(kind, path) + (folder / f"{kind}.yaml").read_text("utf-8")
        for kind, path in _DOCUMENTS.items()
    }
    code = {f"functions/hello/{name}": (folder / name).read_text("utf-8") for name in _CODE}
    return documents | code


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
