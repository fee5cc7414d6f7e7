"""The checks of a case file that its schema cannot express."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from dectl.model.diagnostics import did_you_mean
from dectl.model.files.cases import SERVICE_PLACEHOLDER
from dectl.model.files.desired import Document, DocumentPath
from dectl.project.findings import Finding, label, texts
from dectl.project.templates.rendering import is_template

VERBS = ("put", "delete", "tag", "tick", "event")
ABSENT = "absent"

_ONE_CONTENT = "Keep one: each says what the whole object holds."
_ONE_BODY = "Keep one: each gives the whole content."
_BODIES = ("json", "text", "file")
_TAKE_PLACEHOLDERS = {"env", "secrets", "files"}
_PLACEHOLDER_NAME = re.compile(r"s3|tmp|here|http\.[\w.-]+")


def check_ignored_entries(value: Any, path: DocumentPath = ()) -> Iterator[Finding]:
    """Report nulls, templates in keys, and a misplaced `absent`.

    Each would otherwise be ignored, and the case would pass without checking anything there.
    """
    match path:
        case ("cases", _, "stubs", _, "returns") | ("cases", _, "expect", "returned", _, _):
            return  # any data is allowed here, null included
        case ("cases", _, "expect", "objects", _, "json") if value is not None:
            return
        case (
            (*_, "http", _, _, "json")
            | (*_, "http", _, _, int(), "json")
            | (*_, "requests", _, int(), "json")
        ) if value is not None:
            return
        case (*_, "files", _, "json") if value is not None:
            yield from _unquoted_placeholders(value, path)
            return
        case ("cases", _, "expect", "objects", _, "absent"):
            message = "absent stands alone, in place of an object's checks"
            yield Finding(path, "conflicting-keys", message, "Write `BUCKET/KEY: absent`.")
    if isinstance(value, dict | list):
        for step, part in value.items() if isinstance(value, dict) else enumerate(value):
            if is_template(step) and path[-1:] != ("objects",):
                yield Finding((*path, step), "bad-key", "a key cannot be a template")
            yield from check_ignored_entries(part, (*path, step))
    elif value is None:
        hint = "Give it one, or remove it. A stub that returns nothing is {}."
        if path[-2:-1] == ("objects",):
            hint = "Write {} for an object with no further details."
        elif _PLACEHOLDER_NAME.fullmatch(str(path[-1])) and _TAKE_PLACEHOLDERS & set(path[:-2]):
            hint = f'If you mean the placeholder, quote it: "{{{path[-1]}}}".'
        yield Finding(path, "empty-value", f"{label(path)} has no value", hint)


def _unquoted_placeholders(data: Any, path: DocumentPath) -> Iterator[Finding]:
    """Report each unquoted placeholder in JSON data: YAML reads `{s3}` as a mapping."""
    if isinstance(data, dict | list):
        for step, part in data.items() if isinstance(data, dict) else enumerate(data):
            if part is None and len(data) == 1 and _PLACEHOLDER_NAME.fullmatch(str(step)):
                yield from check_ignored_entries(part, (*path, step))
            yield from _unquoted_placeholders(part, (*path, step))


def service_names(file: Document) -> list[str]:
    """The HTTP services that a case file describes, at its top or in any case."""
    return sorted({name for level in (file, *file["cases"]) for name in level.get("http", ())})


def answers_at(path: DocumentPath, given: Any) -> list[tuple[DocumentPath, Document]]:
    """A route's one answer or list of answers, each with its path."""
    if isinstance(given, list):
        return [((*path, number), answer) for number, answer in enumerate(given)]
    return [(path, given)]


def check_file(file: Document) -> Iterator[Finding]:
    """Check a case file that fits the schema for missing and conflicting keys."""
    if "pipeline" not in file and "pipelines" not in file:
        hint = "Add `pipeline: NAME`, or `pipelines: [A, B]` for several that run together."
        yield Finding(("pipeline",), "missing-key", "pipeline is missing", hint)
    yield from _at_most_one(file, (), ("pipeline", "pipelines"), "List them all under pipelines.")
    yield from _check_cases(file["cases"])
    services = service_names(file)
    levels = {(): file} | {("cases", index): case for index, case in enumerate(file["cases"])}
    for at, level in levels.items():
        yield from _check_bodies(level, at)
        yield from _check_file_names(level, at, file)
        yield from _check_service_names(level, at, services)


def _check_bodies(level: Document, at: DocumentPath) -> Iterator[Finding]:
    """Check the files and HTTP answers at the top of the file, or in one case."""
    for name, given in level.get("files", {}).items():
        yield from _at_most_one(given, (*at, "files", name), _BODIES, _ONE_BODY)
    for name, routes in level.get("http", {}).items():
        for route, given in routes.items():
            for path, answer in answers_at((*at, "http", name, route), given):
                yield from _at_most_one(answer, path, _BODIES, _ONE_BODY)


def _check_file_names(level: Document, at: DocumentPath, file: Document) -> Iterator[Finding]:
    """Report a name under `files` that is both a file and another file's folder."""
    names = file.get("files", {}) | level.get("files", {})
    for name in names:
        for folder in names.keys() & map(str, PurePosixPath(name).parents):
            if own := [path for path in (name, folder) if path in level.get("files", ())]:
                message = f'"{folder}" cannot be both a file and the folder of "{name}"'
                yield Finding((*at, "files", own[0]), "conflicting-keys", message, "Rename one.")


def _check_service_names(
    level: Document, at: DocumentPath, services: Sequence[str]
) -> Iterator[Finding]:
    """Report each placeholder and expectation that names an HTTP service which is not there."""

    def unknown(name: str, path: DocumentPath) -> Finding:
        hint = did_you_mean(name, services) or f'Add `http: {{{name}: {{"GET /": {{}}}}}}`.'
        return Finding(path, "unknown-service", f'http has no service "{name}"', hint)

    for name in level.get("expect", {}).get("requests", ()):
        if name not in services:
            yield unknown(name, (*at, "expect", "requests", name))
    # In a file without services, a value such as the log format `{http.method}` is plain text.
    keys = ("env", "secrets", "files") if services else ("files",)
    for key in keys:
        for path, text in texts(level.get(key), (*at, key)):
            for placeholder in SERVICE_PLACEHOLDER.finditer(text):
                name = placeholder["service"]
                if name not in services:
                    yield unknown(name, path)
                elif placeholder["part"] not in (None, "host", "port"):
                    hint = f"Write {{http.{name}}}, {{http.{name}.host}} or {{http.{name}.port}}."
                    yield Finding(
                        path, "bad-value", f'"{placeholder[0]}" is not a placeholder', hint
                    )


def _check_cases(cases: list[Document]) -> Iterator[Finding]:
    names = [case["name"] for case in cases]
    for index, case in enumerate(cases):
        at = ("cases", index)
        if names.index(case["name"]) < index:
            message = f'two cases are named "{case["name"]}"'
            yield Finding((*at, "name"), "duplicate-name", message, "Rename one of them.")
        yield from _check_action(case, at, (*VERBS, "steps"))
        for number, step in enumerate(case.get("steps", ())):
            yield from _check_action(step, (*at, "steps", number), (*VERBS, "advance"))
        for name, stub in case.get("stubs", {}).items():
            if "raises" in stub and len(stub) > 1:
                message, hint = "a stub that raises returns nothing", "Keep raises, or the rest."
                yield Finding((*at, "stubs", name), "conflicting-keys", message, hint)
        for name, given in case.get("objects", {}).items():
            yield from _at_most_one(given, (*at, "objects", name), ("file", "text"), _ONE_CONTENT)
        for name, checks in case["expect"].get("objects", {}).items():
            if checks != ABSENT:
                path = (*at, "expect", "objects", name)
                yield from _at_most_one(checks, path, ("text", "same_as"), _ONE_CONTENT)


def _at_most_one(
    mapping: Document, at: DocumentPath, keys: Sequence[str], hint: str
) -> Iterator[Finding]:
    """Report a mapping that has more than one of `keys`."""
    if len(given := [key for key in mapping if key in keys]) > 1:
        message = f"{' and '.join(given)} cannot go together"
        yield Finding((*at, given[1]), "conflicting-keys", message, hint)


def _check_action(mapping: Document, at: DocumentPath, verbs: Sequence[str]) -> Iterator[Finding]:
    """Check that a case or a step does exactly one thing."""
    given = [key for key in mapping if key in verbs]
    if not given:
        yield Finding(at, "missing-key", "nothing happens here", f"Add one of {', '.join(verbs)}.")
    elif len(given) > 1:
        yield from _at_most_one(
            mapping, at, verbs, "Write each as an entry of its own under steps."
        )
    elif given != ["event"]:
        for key in (key for key in ("trigger", "to") if key in mapping):
            yield Finding((*at, key), "conflicting-keys", f"{key} goes with event", "Remove it.")
    put = mapping.get("put", {})
    yield from _at_most_one(put, (*at, "put"), ("file", "text", "size"), _ONE_CONTENT)
