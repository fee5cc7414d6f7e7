"""Reads the two forms of secret file: vastde's --secret-file, and the Web UI's upload."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from dectl.model.diagnostics import Diagnostic, Location, Severity, warning
from dectl.model.files.desired import DocumentPath
from dectl.model.masking import looks_like_credential
from dectl.project.documents.files import Written
from dectl.project.documents.parsing import NO_BREAK_SPACE
from dectl.project.documents.placeholders import check_placeholders
from dectl.project.findings import Finding, root_causes
from dectl.project.templates.values import as_text

_HEADER = ("name", "kubernetes_cluster_vrn", "namespace")
_KEY = re.compile(r"[A-Za-z0-9._-]+")
_ONLY_A_PLACEHOLDER = re.compile(r"<[A-Za-z][\w ./,:'()@-]*>|\$\{\w+\}")
_UNFILLED = re.compile(rf"{_ONLY_A_PLACEHOLDER.pattern}|.*<[A-Za-z][\w ./-]*>[\w:/.-]*|\$[A-Z_]+")
_QUOTE_IT = "Put the value in single quotes."
_FILL_A_COPY = "Fill it in. If this is a template, name it *.example.yaml or list it under exclude."
_FORMS = "Write `entries:` over a list of key and value, or the secret's name over a mapping."


def is_secret_file(document: Any, *, is_named: bool = False) -> bool:
    """Whether a document looks like a secret file.

    The Web UI's form is one mapping under one key, which many other tools use too. So that key must
    end in "secret" or "secrets". If the user named the file, it is enough that any key looks like a
    credential.
    """
    if not isinstance(document, dict):
        return False
    if _is_cli_form(document):
        return "kubernetes_cluster_vrn" in document or document.keys() <= {*_HEADER, "entries"}
    if len(document) != 1 or not isinstance(entries := next(iter(document.values())), dict):
        return False
    (name,) = document
    if name == "envs":  # the settings of `vastde functions localrun`
        return False
    if any(isinstance(value, dict | list) for value in entries.values()):
        return False
    if is_named:
        return any(map(looks_like_credential, (name, *entries)))
    return str(name).lower().endswith(("secret", "secrets"))


def read_secret(written: Written) -> tuple[dict[str, str], list[Diagnostic]]:
    """A secret file's entries as typed, and diagnostics that quote nothing from the file."""
    findings = [_without_quoted_text(finding) for finding in written.findings]
    entries: dict[str, str] = {}
    for entry in _entries(written.value):
        if isinstance(entry, Finding):
            findings.append(entry)
            continue
        at, key, value = entry
        if value is None and _lacks_colon(written, at):
            findings.append(Finding(at, "wrong-type", "a comma cuts a value in two", _QUOTE_IT))
            continue
        findings += _check_entry(at, key, value, is_repeated=key in entries)
        entries[key] = "" if value is None else as_text(value)
    diagnostics = [
        Diagnostic(
            finding.severity,
            finding.code,
            finding.message,
            replace(written.locate(finding.path), source=None),
            finding.hint,
        )
        for finding in root_causes(findings)
    ]
    return entries, diagnostics


def check_empty_values(entries: dict[str, str], location: Location) -> Iterator[Diagnostic]:
    if empty := [key for key, value in entries.items() if not value and _KEY.fullmatch(key)]:
        message = f"the secret has empty values: {', '.join(empty)}"
        yield warning("empty-secret-value", message, location, "Fill them in, or remove the keys.")


def unfilled_keys(entries: dict[str, str], *, whole_values: bool = False) -> tuple[str, ...]:
    """The keys whose values look like placeholders.

    With `whole_values`, a value counts only if it is nothing but a placeholder.
    """
    pattern = _ONLY_A_PLACEHOLDER if whole_values else _UNFILLED
    return tuple(key for key, value in entries.items() if pattern.fullmatch(value))


def tracked_file_warning(path: str) -> Diagnostic:
    hint = "Remove it with `git rm --cached`, list it in .gitignore, and change the values."
    message = "this file holds secret values, and Git tracks it"
    return warning("secret-in-git", message, Location(path), hint)


def _lacks_colon(written: Written, at: DocumentPath) -> bool:
    """Whether the key at `at` has no colon after it.

    In `{key: a,b}`, YAML reads `b` as a key. It is part of a secret, so no message may name it.
    """
    key, _ = written.nodes_at(at)
    line = written.file.text.splitlines()[key.end_mark.line]
    return not line[key.end_mark.column :].lstrip().startswith(":")


def _is_cli_form(document: dict[str, Any]) -> bool:
    return isinstance(document.get("entries"), list)


def _entries(document: Any) -> Iterator[tuple[DocumentPath, str, Any] | Finding]:
    """Yield the path, key and value of each entry, or a finding where one is malformed."""
    if isinstance(document, dict) and _is_cli_form(document):
        unfilled = check_placeholders({key: document.get(key) for key in _HEADER})
        for finding in unfilled:
            message = f"{finding.path[0]} holds an unfilled placeholder"
            yield replace(finding, message=message, hint=_FILL_A_COPY)
        for index, entry in enumerate(document["entries"]):
            if isinstance(entry, dict) and entry.keys() == {"key", "value"}:
                yield ("entries", index, "value"), as_text(entry["key"]), entry["value"]
            else:
                message = "an entry needs key and value, and nothing else"
                yield Finding(("entries", index), "wrong-type", message, _QUOTE_IT)
        return
    match list(document.items()) if isinstance(document, dict) else None:
        case [(name, dict(entries))] if entries:
            yield from (((name, key), key, value) for key, value in entries.items())
        case _:
            yield Finding((), "not-a-secret", "this is not a file of one secret", _FORMS)


def _check_entry(at: DocumentPath, key: str, value: Any, *, is_repeated: bool) -> Iterator[Finding]:
    if not _KEY.fullmatch(key):
        yield Finding(at, "bad-key", "a key has only letters, digits, -, _ and .")
    elif is_repeated:
        yield Finding(at, "duplicate-key", "this key is written twice", "Keep one.")
    elif isinstance(value, dict | list):
        yield Finding(at, "wrong-type", "this value must be text", _QUOTE_IT)
    elif _UNFILLED.fullmatch(as_text(value)):
        message = "this value looks like an unfilled placeholder"
        yield Finding(at, "placeholder", message, "Fill it in.", Severity.WARNING)
    elif isinstance(value, str) and value != value.strip(NO_BREAK_SPACE):
        message = "this value begins or ends with a no-break space (U+00A0)"
        yield Finding(at, "no-break-space", message, "Delete it.", Severity.WARNING)


def _without_quoted_text(finding: Finding) -> Finding:
    """Reword a parser's finding so that it quotes nothing, such as the `!abc` of a password."""
    if finding.code == "no-break-space":
        return finding
    if finding.code == "duplicate-key":
        return replace(finding, message="this key is written twice")
    if finding.code == "missing-space":
        return replace(finding, message="YAML reads this entry as a key without a value")
    return replace(finding, message="YAML does not read this value as text", hint=_QUOTE_IT)
