"""Finds function code that looks up a secret by a name that `name_prefix` changes.

DataEngine has no alias for a secret, so the code must change. It is only read, never run.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from dectl.git import Source
from dectl.model.address import Address, Kind
from dectl.model.diagnostics import DectlError, Diagnostic, Location, Severity
from dectl.model.files.desired import Declared, Desired
from dectl.model.forms.pipeline import function_of

RULE = "prefixed-secret"

_LOOKUP = re.compile(r"""\.secrets(?:\[|\.get\()\s*(?:["']([\w.-]+)["']|(\w+))\s*[],)]""")
_CONSTANT = re.compile(r"""^(\w+)(?:: *\w+)? *= *["']([\w.-]+)["']""", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)


def prefixed_secrets(
    desired: Desired, source: Source, levels: Mapping[str, str]
) -> Iterator[Diagnostic]:
    """Report each line of Python that asks for a prefixed secret by its unprefixed name."""
    prefix, level = desired.owner.prefix, levels.get(RULE, "warning")
    if not (prefix and desired.secrets) or level == "off":
        return
    python_files = [path for path in source.paths() if path.endswith(".py")]
    for function, listed in _secrets_by_function(desired).items():
        renamed = {name.removeprefix(prefix) for name in listed & desired.secrets.keys()} - listed
        code_prefix = _code_prefix(function, desired.function(function.name), prefix)
        for path in (path for path in python_files if renamed and path.startswith(code_prefix)):
            for name, line in _lookups(source, path):
                if name in renamed:
                    message = f'name_prefix renames the secret "{name}", so this will not find it'
                    hint = (
                        'Read `ctx.secrets[os.environ["SECRET_NAME"]]`, and give the deployment '
                        "that variable, with the prefixed name."
                    )
                    yield Diagnostic(Severity(level), RULE, message, Location(path, line), hint)


def _secrets_by_function(desired: Desired) -> dict[Address, set[str]]:
    """The names of the secrets that the pipelines give to each function."""
    secrets: dict[Address, set[str]] = {}
    for address, declared in desired.objects.items():
        if address.kind is Kind.PIPELINE and declared.is_valid:
            manifest = declared.document["manifest"]
            for deployment in manifest["function_deployments"]:
                for section in (manifest, deployment):
                    listed = section.get("config", {}).get("secrets", ())
                    secrets.setdefault(function_of(deployment), set()).update(listed)
    return secrets


def _code_prefix(function: Address, declared: Declared | None, prefix: str) -> str:
    """The path prefix of a function's code: its folder, or its one file.

    If `source` names a file, the files beside it may belong to other functions.
    """
    name = function.name.removeprefix(prefix) if declared else function.name
    path = posixpath.normpath((declared and declared.source) or f"functions/{name}")
    return path if path.endswith(".py") else f"{path}/".removeprefix("./")


def _lookups(source: Source, path: str) -> Iterator[tuple[str | None, int]]:
    """Yield the name and line of each lookup of a secret. The name is None if it is not known."""
    with suppress(DectlError, FileNotFoundError):  # unreadable code must not stop a plan
        text = _COMMENT.sub("", source.read(path).decode(errors="replace"))
        constants = dict(_CONSTANT.findall(text))
        for number, line in enumerate(text.split("\n"), 1):
            for name, constant in _LOOKUP.findall(line):
                yield name or constants.get(constant), number
