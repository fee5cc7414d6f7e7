"""Finds the names in skipped files. Such a file may be a broken definition of a live object."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dectl.git import Source
from dectl.model.address import VRN_PREFIX
from dectl.model.diagnostics import DectlError
from dectl.project.documents.files import Written, decode, read_documents
from dectl.project.limits import Budget
from dectl.project.objects.declared import for_each_scopes
from dectl.project.objects.discovery import classify
from dectl.project.secrets.files import is_secret_file
from dectl.project.templates.rendering import render
from dectl.project.templates.values import Variables, as_text

_NAME_LINE = re.compile(r"\bname[\"']?:[ \t\"']*([\w.-]+)")
_WORD = re.compile(r"[\w.-]+")


def names_in(source: Source, paths: Iterable[str], variables: Variables) -> dict[str, str]:
    """Map each name that appears in these files to the first file that has it."""
    files: dict[str, str] = {}
    budget = Budget()
    for path in paths:
        try:
            names = [
                name
                for written in read_documents(source, path)
                for name in _names(written, variables, budget)
            ]
        except DectlError:
            names = []
            with suppress(DectlError, FileNotFoundError):
                names = _NAME_LINE.findall(decode(path, source.read(path)))
        for name in names:
            files.setdefault(name, path)
    return files


def _names(written: Written, variables: Variables, budget: Budget) -> Iterator[str]:
    """The texts in a document that could be an object's name."""
    value, scopes = written.value, [variables]
    if isinstance(value, str):  # lines such as `name:a` or `name = a` read as one text
        yield from _WORD.findall(value)
    if isinstance(value, dict):
        is_report = "format_version" in value and "name" not in value
        if is_report or is_secret_file(value):
            return
        scopes = for_each_scopes(written, variables, budget)[0] or scopes
        if classify(value):
            value = value.get("name")
    for scope in scopes:
        yield from _scalars(render(value, scope, (), budget)[0])


def _scalars(value: object) -> Iterator[str]:
    """Every key and scalar under `value`, as text. A VRN gives only its name."""
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _scalars(item)
    elif value is not None:
        text = as_text(value)
        yield text.rpartition(":")[2] if text.startswith(VRN_PREFIX) else text
