"""The checks of a case file that its schema cannot express."""

from collections.abc import Iterator, Sequence
from typing import Any

from dectl.model.files.desired import Document, DocumentPath
from dectl.project.findings import Finding, label
from dectl.project.templates.rendering import is_template

VERBS = ("put", "delete", "tag", "tick", "event")
ABSENT = "absent"

_ONE_CONTENT = "Keep one: each says what the whole object holds."


def check_ignored_entries(value: Any, path: DocumentPath = ()) -> Iterator[Finding]:
    """Report nulls, templates in keys, and a misplaced `absent`.

    Each would otherwise be ignored, and the case would pass without checking anything there.
    """
    match path:
        case ("cases", _, "stubs", _, "returns") | ("cases", _, "expect", "returned", _, _):
            return  # any data is allowed here, null included
        case ("cases", _, "expect", "objects", _, "json") if value is not None:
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
            hint = "Write {} for an object of which nothing more is said."
        elif path[-1] in ("s3", "tmp", "here") and {"env", "secrets"} & set(path[:-2]):
            hint = f'If you mean the placeholder, quote it: "{{{path[-1]}}}".'
        yield Finding(path, "empty-value", f"{label(path)} has no value", hint)


def check_file(file: Document) -> Iterator[Finding]:
    """Check a case file that fits the schema for missing and conflicting keys."""
    if "pipeline" not in file and "pipelines" not in file:
        hint = "Add `pipeline: NAME`, or `pipelines: [A, B]` for several that run together."
        yield Finding(("pipeline",), "missing-key", "pipeline is missing", hint)
    yield from _at_most_one(file, (), ("pipeline", "pipelines"), "List them all under pipelines.")
    yield from _check_cases(file["cases"])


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
    elif "trigger" in mapping and given != ["event"]:
        yield Finding((*at, "trigger"), "conflicting-keys", "trigger goes with event", "Remove it.")
    put = mapping.get("put", {})
    yield from _at_most_one(put, (*at, "put"), ("file", "text", "size"), _ONE_CONTENT)
