"""BUCKET/KEY is the one key that may be a template, since a bucket's name is often a variable."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import yaml

from dectl.model.desired import Document, DocumentPath
from dectl.model.shapes import value_at
from dectl.project.documents.files import Written
from dectl.project.findings import Finding
from dectl.project.limits import Budget
from dectl.project.templates.rendering import is_too_large, render
from dectl.project.templates.values import Variables, as_text


@dataclass(frozen=True)
class _WithFilledKeys(Written):
    typed: Mapping[DocumentPath, str]

    def nodes_at(self, path: DocumentPath) -> tuple[yaml.Node, yaml.Node]:
        steps = (self.typed.get(path[: depth + 1], step) for depth, step in enumerate(path))
        return super().nodes_at(tuple(steps))


def fill_object_keys(
    rendered: Document, written: Written, variables: Variables, budget: Budget
) -> Written:
    """Change `rendered` in place. The result finds the new keys' lines, and has their faults."""
    typed: dict[DocumentPath, str] = {}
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
            objects[name], typed[(*at, name)] = value, key
    return _WithFilledKeys(written.file, written.index, written.value, tuple(findings), typed)


def _object_maps(file: Document) -> Iterator[tuple[DocumentPath, Document]]:
    cases = file.get("cases")
    for index, case in enumerate(cases if isinstance(cases, list) else ()):
        for path in (("objects",), ("expect", "objects")):
            if isinstance(objects := value_at(case, path), dict):
                yield ("cases", index, *path), objects
