"""Function code that asks for a secret by a name that `name_prefix` takes away.

DataEngine has no alias for a secret, so the code must change. Its text is read, and never run.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from dectl.git import Source
from dectl.model.address import Address, Kind
from dectl.model.desired import Declared, Desired
from dectl.model.diagnostics import DectlError, Diagnostic, Location, Severity
from dectl.model.pipeline import function_of

RULE = "prefixed-secret"

_LOOKUP = re.compile(r"""\.secrets(?:\[|\.get\()\s*(?:["']([\w.-]+)["']|(\w+))\s*[],)]""")
_CONSTANT = re.compile(r"""^(\w+)(?:: *\w+)? *= *["']([\w.-]+)["']""", re.MULTILINE)
_COMMENT = re.compile(r"^[ \t]*#.*", re.MULTILINE)


def prefixed_secrets(
    desired: Desired, source: Source, levels: Mapping[str, str]
) -> Iterator[Diagnostic]:
    prefix, level = desired.owner.prefix, levels.get(RULE, "warning")
    if not (prefix and desired.secrets) or level == "off":
        return
    python_files = [path for path in source.paths() if path.endswith(".py")]
    for function, listed in _secrets_by_function(desired).items():
        renamed = {name.removeprefix(prefix) for name in listed & desired.secrets.keys()} - listed
        folder = _folder(function, desired.objects.get(function), prefix)
        for path in (path for path in python_files if renamed and path.startswith(folder)):
            for name, line in _lookups(source, path):
                if name in renamed:
                    message = f'name_prefix renames the secret "{name}", so this will not find it'
                    hint = (
                        'Read `ctx.secrets[os.environ["SECRET_NAME"]]`, and give the deployment '
                        "that variable, with the prefixed name."
                    )
                    yield Diagnostic(Severity(level), RULE, message, Location(path, line), hint)


def _secrets_by_function(desired: Desired) -> dict[Address, set[str]]:
    found: dict[Address, set[str]] = {}
    for address, declared in desired.objects.items():
        if address.kind is Kind.PIPELINE and declared.is_valid:
            manifest = declared.document["manifest"]
            for deployment in manifest["function_deployments"]:
                for holder in (manifest, deployment):
                    listed = holder.get("config", {}).get("secrets", ())
                    found.setdefault(function_of(deployment), set()).update(listed)
    return found


def _folder(function: Address, declared: Declared | None, prefix: str) -> str:
    """How the paths of its code start. A handler file's neighbours may be other functions."""
    name = function.name.removeprefix(prefix) if declared else function.name
    path = posixpath.normpath((declared and declared.source) or f"functions/{name}")
    return path if path.endswith(".py") else f"{path}/".removeprefix("./")


def _lookups(source: Source, path: str) -> Iterator[tuple[str | None, int]]:
    """The name, written out or held by a constant, and the line of each."""
    with suppress(DectlError, FileNotFoundError):  # a plan does not depend on the code
        text = _COMMENT.sub("", source.read(path).decode(errors="replace"))
        constants = dict(_CONSTANT.findall(text))
        for number, line in enumerate(text.split("\n"), 1):
            for name, constant in _LOOKUP.findall(line):
                yield name or constants.get(constant), number
