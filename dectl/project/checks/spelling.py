"""Converts the many spellings that files may use into the one that dectl works with."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from dectl.model.address import Kind, vrn_name
from dectl.model.diagnostics import Severity
from dectl.model.files.desired import Document
from dectl.model.forms.kinds import KINDS
from dectl.project.checks.schemas import Schema, inlined_schema, preferred_type
from dectl.project.documents.aliases import has_aliases, spellings_of, without_aliases
from dectl.project.findings import Finding
from dectl.project.templates.rendering import is_template
from dectl.project.templates.values import as_text

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SYNONYMS = {
    "x86": ("amd64", "x86_64"),
    "arm": ("arm64", "aarch64"),
    "Schedule": ("cron",),
    "ObjectCreated:*": ("objectcreated", "elementcreated"),
    "ObjectRemoved:*": ("objectremoved", "elementdeleted"),
    "ObjectTagging:Put": ("elementtagcreated",),
    "ObjectTagging:Delete": ("elementtagdeleted",),
}


def respell(kind: Kind, written: Document) -> tuple[Document, list[Finding]]:
    """Give an object's keys and values their usual spelling, and report what is questionable."""
    is_aliased = has_aliases(kind, written)
    document, findings = _under_usual_keys(kind, written) if is_aliased else (dict(written), [])
    if tags := _tags_of_mapping(document.get("tags")):
        document["tags"] = tags
        message = "tags are a list; this mapping is read as key:value strings"
        hint = f"Write `tags: {json.dumps(tags, ensure_ascii=False)}`."
        findings.append(Finding(("tags",), "tags-mapping", message, hint, Severity.WARNING))
    elif document.get("tags") == {}:
        del document["tags"]
    for key, hint in KINDS[kind].ignored_keys.items():
        if document.pop(key, None) is not None:
            message = f"{key} is not a setting of a {kind}, and is ignored"
            findings.append(Finding((key,), "ignored-key", message, hint, Severity.WARNING))
    document = normalise(kind, document)
    return document | KINDS[kind].implied(document) | document, findings


def normalise(kind: str, written: Document) -> Document:
    """Convert values to the types and choices of the schema, and drop null keys.

    A value with no clear meaning is left as it is, for the schema check to report.
    """
    document: Document = _conform(written, inlined_schema(kind))
    if isinstance(registry := document.get("container_registry"), str):
        document["container_registry"] = vrn_name(registry)
    if isinstance(cluster := document.get("kubernetes_cluster_vrn"), str):
        document["kubernetes_cluster_vrn"] = cluster.replace(
            ":kubernetes-cluster:", ":kubernetes-clusters:", 1
        )
    return document


def _under_usual_keys(kind: Kind, written: Document) -> tuple[Document, list[Finding]]:
    """Move each value that is written under an alias to its usual key."""
    document, findings = without_aliases(kind, written)
    for key in KINDS[kind].aliases:
        given = {
            place: normalise(kind, {key: value})[key] for place, value in spellings_of(key, written)
        }
        if given:
            document[key] = next(iter(given.values()))
            findings += _disagreements(given)
    return document, findings


def _disagreements(given: Mapping[tuple[str, ...], Any]) -> Iterator[Finding]:
    """Report each spelling of one setting whose value differs from the first spelling's."""

    def meaning(value: Any) -> Any:
        return set(map(repr, value)) if isinstance(value, list) else value

    first, *others = given
    for place in others:
        if meaning(given[place]) != meaning(given[first]):
            one, other = ".".join(first), ".".join(place)
            message = f"{one} and {other} are one setting, and would disagree"
            yield Finding(place, "conflicting-keys", message, f"Write it once, as {one}.")


def _tags_of_mapping(tags: Any) -> list[str]:
    """Tags that are written as a mapping, as `key:value` strings. Anything else gives none."""
    if not isinstance(tags, dict) or any(isinstance(v, dict | list) for v in tags.values()):
        return []
    return [key if value is None else f"{key}:{as_text(value)}" for key, value in tags.items()]


def usual_choice(text: str, choices: list[str]) -> str:
    """The choice that `text` means, ignoring case and allowing synonyms, or else `text`."""
    word = text.lower().removeprefix("s3:").removeprefix("vastdata.com:element.")
    return next((c for c in choices if word in (c.lower(), *_SYNONYMS.get(c, ()))), text)


def _conform(value: Any, schema: Schema) -> Any:
    """Convert a value to the type that its schema prefers, where the meaning is clear."""
    wanted = preferred_type(schema)
    if isinstance(value, dict):
        return _conform_mapping(value, schema) if wanted == "object" else value
    if isinstance(value, list):
        return [_conform(item, schema.get("items", {})) for item in value]
    if value is None or wanted is None:
        return value
    text = value if type(value) is str else as_text(value)
    if wanted == "string":
        return usual_choice(text, schema["enum"]) if "enum" in schema else text
    if wanted == "integer" and _INTEGER.fullmatch(whole := text.removesuffix(".0")):
        return int(whole)
    if wanted == "boolean":
        return _BOOLEANS.get(text.lower(), value)
    # One text stands for a list of one, unless it is a template that may give a whole list.
    is_one_entry = wanted == "array" and ("string" in schema["type"] or not is_template(text))
    if is_one_entry and preferred_type(items := schema.get("items", {})) == "string":
        return [_conform(text, items)] if text else []
    return value


def _conform_mapping(mapping: Document, schema: Schema) -> Document:
    known, others = schema.get("properties", {}), schema.get("additionalProperties")
    conformed = {}
    for key, value in mapping.items():
        if not (part := known.get(key, others)):
            conformed[key] = value
        elif value is not None:
            conformed[key] = _conform(value, part)
    return conformed
