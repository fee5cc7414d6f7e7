"""Reads case files, and the files that they name, into `Case` values."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from dectl.git import Source
from dectl.git.source import is_document
from dectl.model.diagnostics import DectlError, Diagnostic, Location, did_you_mean, error, warning
from dectl.model.files.cases import (
    Action,
    Answer,
    Body,
    Case,
    Content,
    Expectation,
    GivenObject,
    Routes,
    Stub,
)
from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.shapes import value_at
from dectl.model.quantity import parse_seconds
from dectl.project.cases.consistency import (
    ABSENT,
    VERBS,
    answers_at,
    check_file,
    check_ignored_entries,
    service_names,
)
from dectl.project.cases.contents import (
    absent_file,
    as_data,
    content_file,
    mapping_of,
    read_body,
    read_event,
)
from dectl.project.checks.schema_check import check_schema
from dectl.project.checks.spelling import normalise
from dectl.project.documents.files import Written, is_case_file, read_documents
from dectl.project.findings import Finding, root_causes
from dectl.project.limits import Budget
from dectl.project.objects.discovery import find_case_files, is_within
from dectl.project.templates.rendering import is_too_large, render
from dectl.project.templates.values import Variables, as_text

WHERE_CASES_ARE = "Cases are in files named tests/**/*.test.yaml that Git does not ignore."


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
    rendered, failures = render(mapping_of(written), variables, (), budget)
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


def _case(source: Source, written: Written, file: Document, index: int) -> Case:
    """Build the case at `index` of a checked case file."""
    at, case = ("cases", index), file["cases"][index]

    def locate(path: DocumentPath) -> Location:
        if path[:1] == ("pipelines",):
            return written.locate(path if "pipelines" in file else ("pipeline",))
        is_inherited = path[:1] == ("secrets",) and path[-1] not in case.get("secrets", ())
        return written.locate(path if is_inherited else (*at, *path))

    def data(value: Any, *path: str | int) -> Any:
        return as_data(written, (*at, *path), value)

    def content(given: Document, *path: str | int) -> Content:
        if "file" in given:
            return content_file(source, given["file"], locate((*path, "file")))
        return str(given.get("text", "")).encode()

    def given_object(name: str, given: Document) -> GivenObject:
        bucket, _, key = name.partition("/")
        is_optional = given.get("optional") and "file" in given
        if is_optional and (file := absent_file(source, given["file"], locate(("objects", name)))):
            return GivenObject(bucket, key, file, {}, {}, None, is_missing=True)
        body, tags = content(given, "objects", name), given.get("tags", {})
        return GivenObject(
            bucket, key, body, tags, given.get("metadata", {}), given.get("content_type")
        )

    def expectation(path: tuple[str, ...], value: Any) -> Expectation:
        if path[0] == "returned":
            value = data(value, "expect", *path)
        elif path[0] == "objects":
            value = None if value == ABSENT else content_checks(dict(value), "expect", *path)
        elif path[0] == "requests":
            value = [
                content_checks(dict(checks), "expect", *path, number)
                for number, checks in enumerate(value)
            ]
        return Expectation(path, value)

    def content_checks(checks: Document, *path: str | int) -> Document:
        if "json" in checks:
            checks["json"] = data(checks["json"], *path, "json")
        if "same_as" in checks:
            checks["same_as"] = content_file(source, checks["same_as"], locate((*path, "same_as")))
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
            arguments = read_event(source, step, locate((*path, verb)))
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
        http=_services(source, written, file, index),
        files=_files(source, written, file, index),
        allow_hosts=(*file.get("allow_hosts", ()), *case.get("allow_hosts", ())),
    )


def _services(source: Source, written: Written, file: Document, index: int) -> dict[str, Routes]:
    """The case's HTTP services. One that only other cases describe is there too, with no routes."""

    def answer(given: Document, *path: str | int) -> Answer:
        body = read_body(source, written, path, given)
        return Answer(given.get("status", 200), given.get("headers", {}), body)

    services: dict[str, dict[str, tuple[Answer, ...]]] = {name: {} for name in service_names(file)}
    for at, level in (((), file), (("cases", index), file["cases"][index])):
        for name, routes in level.get("http", {}).items():
            for route, given in routes.items():
                answers = answers_at((*at, "http", name, route), given)
                services[name][route] = tuple(answer(one, *path) for path, one in answers)
    return dict(services)


def _files(source: Source, written: Written, file: Document, index: int) -> dict[str, Body]:
    return {
        name: read_body(source, written, (*at, "files", name), given)
        for at, level in (((), file), (("cases", index), file["cases"][index]))
        for name, given in level.get("files", {}).items()
    }


def _flat_expectations(expect: Document) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Yield each single expectation under `expect`, with its path."""
    for key, value in expect.items():
        if isinstance(value, dict):
            yield from (((key, name), expected) for name, expected in value.items())
        else:
            yield (key,), value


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
