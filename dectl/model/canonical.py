"""The canonical form of an object: two objects that mean the same have equal forms."""

import json
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from dectl.model.address import Kind
from dectl.model.files.desired import Document
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.trigger import hides_source_types
from dectl.model.forms.shapes import Spec, leaves
from dectl.model.stamp import short_hash

FORM_VERSION = 1
INPUTS_VARIABLE = "DECTL_INPUTS"
_INPUTS_VERSION = "v1"
_SOURCE_TYPES = (("S3",), ("NFS4",), ("NFS4", "S3"))
_sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


def canonical(kind: Kind, document: Document) -> Spec:
    spec = KINDS[kind].fields.canonical(document)
    if kind is Kind.PIPELINE:
        text = spec["manifest"]["config"]["environment_variables"].pop(INPUTS_VARIABLE, "")
        text = " ".join(text) if isinstance(text, tuple) else text
        spec["inputs"] = dict(pair.split("=", 1) for pair in text.split() if "=" in pair)
    return spec


def to_document(kind: Kind, spec: Spec) -> Document:
    document = KINDS[kind].fields.document(spec)
    if spec.get("inputs"):
        pairs = (f"{address}={value}" for address, value in sorted(spec["inputs"].items()))
        config = document.setdefault("manifest", {}).setdefault("config", {})
        config.setdefault("environment_variables", []).append(
            {"name": INPUTS_VARIABLE, "value": " ".join((_INPUTS_VERSION, *pairs))}
        )
    return document


def without_defaults(kind: Kind, spec: Spec) -> Spec:
    return KINDS[kind].fields.without_defaults(spec)


def digest(spec: Spec, ignored: Sequence[str] = ()) -> str:
    """Return `FORM.HASH`. Two digests can be compared only if their forms are equal."""
    values = leaves(spec)
    if rules := tuple(ignored):
        values = {path: value for path, value in values.items() if not _is_ignored(path, rules)}
    return f"{digest_form(ignored)}.{short_hash(_sorted_json(values), 16)}"


def digest_form(ignored: Sequence[str]) -> str:
    return f"{FORM_VERSION}-{short_hash(' '.join(ignored), 4)}" if ignored else str(FORM_VERSION)


def with_ignored_from(live: Spec, wanted: Spec, ignored: Sequence[str], prefix: str = "") -> Spec:
    """Return `wanted` with the ignored fields as they are in `live`."""
    if not ignored:
        return wanted
    merged = {}
    for key in wanted | live:
        source = live if _is_ignored(prefix + key, tuple(ignored)) else wanted
        if key not in source:
            continue
        if source is wanted and isinstance(wanted[key], dict) and key in live:
            merged[key] = with_ignored_from(live[key], wanted[key], ignored, f"{prefix}{key}.")
        else:
            merged[key] = source[key]
    return merged


@lru_cache(maxsize=1024)
def _is_ignored(path: str, patterns: tuple[str, ...]) -> bool:
    if path == "name" or path.partition(".")[0] == "inputs":
        return False
    return any(fnmatchcase(path, rule) or fnmatchcase(path, f"{rule}.*") for rule in patterns)


def as_asked(kind: Kind, live: Spec, asked: Spec) -> Spec:
    """Return `live` without the values that `asked` leaves to the cluster."""
    if live != asked:
        for mask in KINDS[kind].masks:
            live = mask(live, asked)
    return live


def possible_requests(kind: Kind, live: Spec, asked: Spec) -> list[Spec]:
    """Return the requests that could have produced `live`, those closest to `asked` first."""
    requests = [live]
    for mask in KINDS[kind].masks:
        variants = [
            v for request in requests for v in (mask(request, asked), request, mask(request, {}))
        ]
        requests = [v for index, v in enumerate(variants) if v not in variants[:index]]
    if hides_source_types(live):
        return [
            request | {"source_types": types} for request in requests for types in _SOURCE_TYPES
        ]
    return requests
