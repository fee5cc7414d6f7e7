"""Reads case files, and the files that they name, into `Case` values."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import Any

import yaml

from dectl.git import Source
from dectl.git.source import is_document
from dectl.model.diagnostics import DectlError, Diagnostic, Location, did_you_mean, error, warning
from dectl.model.files.cases import Action, Case, Content, Expectation, GivenObject, Stub
from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.shapes import value_at
from dectl.model.quantity import parse_seconds
from dectl.project.cases.consistency import ABSENT, VERBS, check_file, check_ignored_entries
from dectl.project.checks.schema_check import check_schema
from dectl.project.checks.spelling import normalise
from dectl.project.documents.files import Written, is_case_file, read_documents
from dectl.project.findings import Finding, root_causes
from dectl.project.limits import Budget
from dectl.project.objects.discovery import find_case_files, is_within
from dectl.project.templates.rendering import is_too_large, render
from dectl.project.templates.values import Variables, as_text

WHERE_CASES_ARE = "Cases are in files named tests/**/*.test.yaml that Git does not ignore."

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,99})(\.[0-9]+)?(e[-+]?[0-9]+)?")


def read_cases(source: Source, variables: Variables, named: Sequence[str] = ()) -> list[Case]:
    """The cases in the named files and folders, or in all. Raises with every error in them."""
    cases: list[Case] = []
    diagnostics: list[Diagnostic] = []
    budget = Budget()
    for path in _selected_files(find_case_files(source.paths()), named):
        try:
            documents = read_documents(source, path)
            if not documents:
                hint = "It needs pipeline and cases."
                raise DectlError.of("empty-value", "the file is empty", Location(path), hint)
            for written in documents:
                cases += _cases(source, written, variables, budget)
        except DectlError as problem:
            diagnostics += problem.diagnostics
    if diagnostics:
        raise DectlError(diagnostics)
    return cases


def misnamed_case_files(source: Source) -> Iterator[Diagnostic]:
    """Warn of each file under tests/ that holds cases but is not named *.test.yaml."""
    message = "this file holds cases, but its name keeps them from running"
    for path in filter(is_document, source.paths()):
        if path.startswith("tests/") and not is_case_file(path):
            with suppress(DectlError):
                if any(_holds_cases(written.value) for written in read_documents(source, path)):
                    yield warning("cases-not-run", message, Location(path), WHERE_CASES_ARE)


def _holds_cases(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    return "cases" in document and bool(document.get("pipeline") or document.get("pipelines"))


def _selected_files(files: list[str], named: Sequence[str]) -> list[str]:
    """The case files within the named paths. Raises for a path that holds none."""
    chosen = {name: [path for path in files if is_within(path, [name])] for name in named}
    if empty := [name for name, paths in chosen.items() if not paths]:
        raise DectlError(
            error(
                "no-cases",
                f"no case file at {name}",
                hint=did_you_mean(name, files) or WHERE_CASES_ARE,
            )
            for name in empty
        )
    return sorted(set().union(*chosen.values())) if named else files


def _cases(source: Source, written: Written, variables: Variables, budget: Budget) -> list[Case]:
    """Render and check one document, and build its cases."""
    rendered, failures = render(_mapping(written), variables, (), budget)
    written = _fill_object_keys(rendered, written, variables, budget)
    document = normalise("test", rendered)
    findings = [
        *written.findings,
        *failures,
        *check_ignored_entries(rendered),
        *check_schema("test", document),
    ]
    if findings := root_causes(findings or check_file(document)):
        raise DectlError(map(written.diagnose, findings))
    return [_case(source, written, document, index) for index in range(len(document["cases"]))]


def _mapping(written: Written) -> Document:
    if not isinstance(written.value, dict):
        raise DectlError.of("wrong-type", "the file must hold a mapping", written.locate(()))
    return written.value


def _case(source: Source, written: Written, file: Document, index: int) -> Case:
    """Build the case at `index` of a checked case file."""
    at, case = ("cases", index), file["cases"][index]

    def locate(path: DocumentPath) -> Location:
        if path[:1] == ("pipelines",):
            return written.locate(path if "pipelines" in file else ("pipeline",))
        is_inherited = path[:1] == ("secrets",) and path[-1] not in case.get("secrets", ())
        return written.locate(path if is_inherited else (*at, *path))

    def data(value: Any, *path: str) -> Any:
        return _as_data(written, (*at, *path), value)

    def content(given: Document, *path: str | int) -> Content:
        if "file" in given:
            return _content_file(source, given["file"], locate((*path, "file")))
        return str(given.get("text", "")).encode()

    def given_object(name: str, given: Document) -> GivenObject:
        bucket, _, key = name.partition("/")
        return GivenObject(bucket, key, content(given, "objects", name), given.get("tags", {}))

    def expectation(path: tuple[str, ...], value: Any) -> Expectation:
        if path[0] == "returned":
            value = data(value, "expect", *path)
        elif path[0] == "objects":
            value = None if value == ABSENT else object_checks(dict(value), "expect", *path)
        return Expectation(path, value)

    def object_checks(checks: Document, *path: str) -> Document:
        if "json" in checks:
            checks["json"] = data(checks["json"], *path, "json")
        if "same_as" in checks:
            checks["same_as"] = _content_file(source, checks["same_as"], locate((*path, "same_as")))
        return checks

    def action(step: Document, *path: str | int) -> Action:
        verb = next(key for key in ("advance", *VERBS) if key in step)
        arguments = step[verb]
        if verb == "advance":
            is_text = isinstance(arguments, str)
            arguments = {"seconds": parse_seconds(arguments) if is_text else arguments}
        elif verb == "put" and arguments.keys() & {"file", "text"}:
            rest = {key: value for key, value in arguments.items() if key not in ("file", "text")}
            arguments = rest | {"body": content(arguments, *path, verb)}
        elif verb == "tick":
            arguments = {"trigger": step[verb]}
        elif verb == "event":
            event = _event(source, step[verb], locate((*path, verb)))
            arguments = {"event": event, "trigger": step.get("trigger")}
        return Action(verb, arguments, (*path, verb))

    steps = [action(step, "steps", number) for number, step in enumerate(case.get("steps", ()))]
    shared, own = file.get("secrets", {}), case.get("secrets", {})
    return Case(
        name=case["name"],
        pipelines=tuple(dict.fromkeys(file.get("pipelines") or [file["pipeline"]])),
        actions=tuple(steps or [action(case)]),
        stubs={
            name: Stub(**stub | {"returns": data(stub.get("returns"), "stubs", name, "returns")})
            for name, stub in case.get("stubs", {}).items()
        },
        expectations=tuple(expectation(*entry) for entry in _flat_expectations(case["expect"])),
        secrets={name: shared.get(name, {}) | own.get(name, {}) for name in shared | own},
        env=file.get("env", {}) | case.get("env", {}),
        locate=locate,
        objects=tuple(given_object(*entry) for entry in case.get("objects", {}).items()),
    )


def _flat_expectations(expect: Document) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each single expectation under `expect`, with its path."""
    for key, value in expect.items():
        if isinstance(value, dict):
            yield from (((key, name), expected) for name, expected in value.items())
        else:
            yield (key,), value


def _event(source: Source, name: str, named_at: Location) -> Document:
    written = _event_file(source, name, named_at)
    if written.findings:
        raise DectlError(map(written.diagnose, written.findings))
    return {
        key: _as_data(written, (key,), value) if key == "data" else value
        for key, value in _mapping(written).items()
    }


def _as_data(written: Written, path: DocumentPath, value: Any) -> Any:
    """Type the unquoted scalars of a payload as JSON would: `0.50` and `True` are not text."""
    if isinstance(value, dict):
        return {key: _as_data(written, (*path, key), item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_data(written, (*path, at), item) for at, item in enumerate(value)]
    if isinstance(value, str) and _JSON_SCALAR.fullmatch(value.lower()):
        is_quoted = getattr(written.nodes_at(path)[1], "style", None)
        return value if is_quoted else json.loads(value.lower())
    return value


def _event_file(source: Source, name: str, named_at: Location) -> Written:
    """The one document in an event file that a case names."""
    path = _path_from_root(name, named_at)
    try:
        documents = read_documents(source, path)
    except DectlError as problem:
        if problem.diagnostics[0].code not in ("missing-file", "outside-project"):
            raise
        raise _missing_file_error(source, path, named_at, "an event") from None
    if len(documents) != 1:
        raise DectlError.of("wrong-type", f"{path} must hold exactly one event", named_at)
    return documents[0]


def _content_file(source: Source, name: str, named_at: Location) -> PurePosixPath:
    """The path of a file that a case names, once it is known to be readable.

    Its content is not kept, and is read again when the case runs.
    """
    path = _path_from_root(name, named_at)
    try:
        source.read(path)
    except FileNotFoundError:
        raise _missing_file_error(source, path, named_at, "a file") from None
    except DectlError as problem:
        diagnostic = problem.diagnostics[0]
        if diagnostic.code != "file-too-large":  # only parsed files have a size limit
            hint = "Name a file whose content is inside the project."
            raise DectlError([replace(diagnostic, location=named_at, hint=hint)]) from None
    return PurePosixPath(path)


def _path_from_root(name: str, named_at: Location) -> str:
    """Resolve a name that is relative to the case file."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(named_at.file), name))


def _missing_file_error(source: Source, path: str, named_at: Location, noun: str) -> DectlError:
    folder = posixpath.dirname(named_at.file)
    nearby = (posixpath.relpath(other, folder) for other in source.paths())
    hint = did_you_mean(posixpath.relpath(path, folder), nearby)
    hint = hint or f"Write a path relative to this file, to {noun} inside the project."
    return DectlError.of("missing-file", f"the project has no {path}", named_at, hint)


@dataclass(frozen=True)
class _WithFilledKeys(Written):
    """A case document that can locate the BUCKET/KEY keys that templates produced."""

    written_keys: Mapping[DocumentPath, str]
    """For the path of each filled-in key, the key as the file has it."""

    def nodes_at(self, path: DocumentPath) -> tuple[yaml.Node, yaml.Node]:
        steps = (self.written_keys.get(path[: depth + 1], step) for depth, step in enumerate(path))
        return super().nodes_at(tuple(steps))


def _fill_object_keys(
    rendered: Document, written: Written, variables: Variables, budget: Budget
) -> Written:
    """Fill in the templates in BUCKET/KEY keys, changing `rendered` in place.

    Only these keys may be templates, since a bucket's name is often a variable. The result can
    locate the new keys, and carries the findings about them.
    """
    written_keys: dict[DocumentPath, str] = {}
    findings = list(written.findings)
    for at, objects in _object_maps(rendered):
        entries = list(objects.items())
        objects.clear()
        for key, value in entries:
            filled = key
            if not is_too_large(findings):
                filled, failures = render(key, variables, (*at, key), budget)
                findings += failures
            if (name := as_text(filled)) in objects:
                message = f'"{name}" is named twice'
                findings.append(Finding((*at, key), "duplicate-key", message, "Keep one."))
            objects[name], written_keys[(*at, name)] = value, key
    return _WithFilledKeys(
        written.file, written.index, written.value, tuple(findings), written_keys
    )


def _object_maps(file: Document) -> Iterator[tuple[DocumentPath, Document]]:
    """Yield each mapping whose keys are BUCKET/KEY, with its path."""
    cases = file.get("cases")
    if not isinstance(cases, list):
        return
    for index, case in enumerate(cases):
        for path in (("objects",), ("expect", "objects")):
            if isinstance(objects := value_at(case, path), dict):
                yield ("cases", index, *path), objects
