"""What a folder holds before it is a project, and what the project should leave out."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dectl.git import Source
from dectl.model.address import Kind
from dectl.model.diagnostics import DectlError, Diagnostic, Location, Severity, has_errors, warning
from dectl.project import Project
from dectl.project.documents.files import decode, read_documents
from dectl.project.objects.discovery import classify, find_files

_TEMPLATE_NAME = re.compile(r"[-_.](template|tmpl|sample|example)\.\w+$", re.IGNORECASE)
_KEY_AND_WORD = re.compile(r"\b(\w+)[\"']?:[ \t\"']*(\w*)")
_GLOB_SIGN = re.compile(r"[][*?\\]")


@dataclass(frozen=True)
class Survey:
    kinds: dict[str, set[Kind]]
    """What each file that stays in the project seems to declare, if anything."""
    excluded: dict[str, str]
    """The reason for each `exclude` pattern."""
    diagnostics: tuple[Diagnostic, ...]


def survey(source: Source) -> Survey:
    paths = source.paths()
    charts = [path.removesuffix("Chart.yaml") for path in paths if path.endswith("/Chart.yaml")]
    project = Project(source, None)
    kinds, excluded = {}, {}
    diagnostics: list[Diagnostic] = []
    for path, skipped in find_files(paths, (), (), (), ()):
        if skipped:
            continue
        held_kinds, parses = _read_kinds(source, path)
        if chart := next((chart for chart in charts if path.startswith(chart)), None):
            place, reason = chart, "a Helm chart"
        elif not parses and (unread := _unread(source, path)):
            diagnostics += unread
            continue
        elif not parses and not held_kinds:
            place, reason = path, "not readable as YAML"
        elif _TEMPLATE_NAME.search(path) and _is_unusable(project, path):
            place, reason = path, "a copy to fill in"
        else:
            kinds[path] = held_kinds
            continue
        excluded["/" + _GLOB_SIGN.sub(r"\\\g<0>", posixpath.normpath(place))] = reason
        diagnostics += _left_out(path, held_kinds, reason)
    return Survey(kinds, excluded, tuple(diagnostics))


def _read_kinds(source: Source, path: str) -> tuple[set[Kind], bool]:
    """The kinds that a file seems to hold, and whether it parses."""
    try:
        documents, parses = [written.value for written in read_documents(source, path)], True
    except DectlError:
        documents, parses = [dict(_KEY_AND_WORD.findall(_legible_text(source, path)))], False
    return set(filter(None, map(classify, documents))), parses


def _unread(source: Source, path: str) -> list[Diagnostic]:
    """Warn of a file that is not checked out. It may declare objects, so it is not excluded."""
    try:
        source.read(path)
    except DectlError as problem:
        if problem.diagnostics[0].code == "unreadable" and not (source.root / path).is_symlink():
            return [
                replace(diagnostic, severity=Severity.WARNING) for diagnostic in problem.diagnostics
            ]
    return []


def _legible_text(source: Source, path: str) -> str:
    try:
        data = source.read(path)
    except DectlError:  # too large, or a link out of the project
        return ""
    try:
        return decode(path, data)
    except DectlError:
        return data.decode(errors="replace")


def _is_unusable(project: Project, path: str) -> bool:
    return has_errors(project.load(None, [path]).diagnostics)


def _left_out(path: str, kinds: set[Kind], reason: str) -> Iterator[Diagnostic]:
    for kind in sorted(kinds):
        message = f"this looks like a {kind}, but is left out as {reason}"
        hint = "To have it applied, take it out of exclude in dectl.yaml and run `dectl validate`."
        yield warning("left-out", message, Location(path), hint)
