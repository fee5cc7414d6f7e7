"""The names that stand in skipped files, any of which may be a definition gone wrong."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dectl.git import Source
from dectl.model.address import VRN_PREFIX
from dectl.model.diagnostics import DectlError
from dectl.project.documents.files import Written, decode, read_documents
from dectl.project.limits import Budget
from dectl.project.objects.declared import scopes_of
from dectl.project.objects.discovery import classify
from dectl.project.secrets.files import is_secret_file
from dectl.project.templates.rendering import render
from dectl.project.templates.values import Variables, as_text

_NAME_LINE = re.compile(r"\bname[\"']?:[ \t\"']*([\w.-]+)")
_WORD = re.compile(r"[\w.-]+")


def names_in(source: Source, paths: Iterable[str], variables: Variables) -> dict[str, str]:
    """Map each name to a file that holds it without declaring it."""
    files: dict[str, str] = {}
    budget = Budget()
    for path in paths:
        try:
            names = [n for w in read_documents(source, path) for n in _names(w, variables, budget)]
        except DectlError:
            names = []
            with suppress(DectlError, FileNotFoundError):
                names = _NAME_LINE.findall(decode(path, source.read(path)))
        for name in names:
            files.setdefault(name, path)
    return files


def _names(written: Written, variables: Variables, budget: Budget) -> Iterator[str]:
    value, scopes = written.value, [variables]
    if isinstance(value, str):  # lines such as `name:a` or `name = a` read as one text
        yield from _WORD.findall(value)
    if isinstance(value, dict):
        is_report = "format_version" in value and "name" not in value
        if is_report or is_secret_file(value):
            return
        scopes = scopes_of(written, variables, budget)[0] or scopes
        if classify(value):
            value = value.get("name")
    for scope in scopes:
        yield from _scalars(render(value, scope, (), budget)[0])


def _scalars(value: object) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _scalars(item)
    elif value is not None:
        text = as_text(value)
        yield text.rpartition(":")[2] if text.startswith(VRN_PREFIX) else text
