"""Decides which files belong to a project, and what kind of object a document declares."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import StrEnum
from typing import Any

from dectl.git import Source
from dectl.git.patterns import ignore_spec, pattern_fault
from dectl.git.source import CONFIG_FILE, is_document
from dectl.model.address import Kind
from dectl.model.forms.kinds import KINDS
from dectl.project.code.settings import is_code_only
from dectl.project.documents.files import Written, is_case_file, read_documents
from dectl.project.documents.parsing import NodeReader


class SkipReason(StrEnum):
    """Why a YAML or JSON file is not read for objects. The value is what the user is told."""

    SETTINGS = "it is a fixture, or a file of variables or secrets"
    CASES = "it holds test cases"
    EXCLUDED = f"{CONFIG_FILE} leaves it out"
    NESTED = "it belongs to a nested project"
    EXAMPLE = "it is an example"


Classified = list[tuple[Written, Kind | None]]
"""A file's documents, each with the kind of object that it declares, if any."""

# Keys that mark a Kubernetes manifest or a CloudEvent.
_OTHER_FORMATS = frozenset({"apiVersion", "specversion"})


def find_files(
    paths: Sequence[str],
    include: Sequence[str],
    exclude: Sequence[str],
    settings: Collection[str],
    named: Collection[str],
) -> Iterator[tuple[str, SkipReason | None]]:
    """Yield each YAML or JSON file, with the reason to skip it if there is one.

    `settings` are the fixtures and the files of variables or secrets. `named` are the paths that
    the user gave on the command line.
    """
    nested = _folders_with(CONFIG_FILE, paths)
    included, excluded = _matcher(include), _matcher(exclude)

    def is_left_out(path: str) -> bool:
        if not path.endswith("/"):
            return excluded(path) or bool(include and not included(path))
        # This is a folder whose files are unknown, such as a missing submodule. It is left out
        # only if the patterns could not select any file in it.
        exceptions = [pattern[1:] for pattern in exclude if pattern.startswith("!")]
        if excluded(f"{path}*") and not _may_match_inside(exceptions, path):
            return True
        return bool(include) and not (included(path) or _may_match_inside(include, path))

    for path in paths:
        if path == CONFIG_FILE or not is_document(path):
            continue
        if path in settings:
            yield path, SkipReason.SETTINGS
        elif is_case_file(path) and not path.startswith(nested):
            yield path, SkipReason.CASES
        elif is_left_out(path):
            yield path, SkipReason.EXCLUDED
        elif path.startswith(nested):
            yield path, SkipReason.NESTED
        elif is_example(path) and path not in named:
            yield path, SkipReason.EXAMPLE
        else:
            yield path, None


def find_case_files(paths: Sequence[str]) -> list[str]:
    nested = _folders_with(CONFIG_FILE, paths)
    return [path for path in paths if is_case_file(path) and not path.startswith(nested)]


def is_example(path: str) -> bool:
    return ".example." in path.rpartition("/")[2]


def is_within(path: str, named: Sequence[str]) -> bool:
    """Whether a file is among the named files and folders. With none named, every file is."""
    return not named or any(name in (".", path) or path.startswith(f"{name}/") for name in named)


def is_beside_code(path: str, paths: Sequence[str]) -> bool:
    """Whether a file is in or below a folder that holds a main.py."""
    return path.startswith(_folders_with("main.py", paths))


def chart_folders(paths: Sequence[str]) -> tuple[str, ...]:
    """The path prefixes of Helm's files. For a chart at the root, only Helm's usual paths."""
    at_top = ("templates/", "charts/", "values.yaml") if "Chart.yaml" in paths else ()
    return (*_folders_with("Chart.yaml", paths), *at_top)


def matches_any(pattern: str, paths: Sequence[str]) -> bool:
    """Whether an `include` or `exclude` pattern matches any of the paths."""
    plain = pattern.removeprefix("!")
    return not pattern_fault(plain) and any(map(_matcher([plain]), paths))


def path_meant_by(pattern: str, paths: Sequence[str]) -> str | None:
    """The file or folder that a pattern misspells before its first wildcard, if any."""
    start, *rest = re.split(r"[*?[]", pattern.removeprefix("!").removeprefix("./"))
    plain = start.rpartition("/")[0] if rest else start
    meant: list[str] = []
    split_paths = [path.split("/") for path in paths if is_document(path)]
    for depth, name in enumerate(filter(None, plain.split("/"))):
        names = {parts[depth] for parts in split_paths if parts[:depth] == meant and parts[depth:]}
        if name not in names:
            stems = {other.partition(".")[0].lower(): other for other in sorted(names)}
            close = difflib.get_close_matches(name.partition(".")[0].lower(), stems, 1, 0.8)
            return "/".join([*meant, stems[close[0]]]) if close else None
        meant.append(name)
    return None


def _may_match_inside(patterns: Sequence[str], folder: str) -> bool:
    """Whether a pattern could match inside the folder, judging by its text before a wildcard."""
    for pattern in patterns:
        is_anchored = "/" in pattern.rstrip("/")
        start = re.split(r"[*?[\\]", pattern.removeprefix("./").removeprefix("/"))[0]
        if not is_anchored or start.startswith(folder) or folder.startswith(start):
            return True
    return False


def _folders_with(name: str, paths: Sequence[str]) -> tuple[str, ...]:
    """The folders below the root that hold a file of this name, each ending in a slash."""
    ending = f"/{name}"
    return tuple(path.removesuffix(name) for path in paths if path.endswith(ending))


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    if not patterns:
        return lambda _: False
    lines = [pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns]
    return ignore_spec(lines).match_file


def read_classified(source: Source, path: str, count_aliased: Callable[[int], None]) -> Classified:
    """Parse a file, and classify each of its documents.

    `count_aliased` is called with the number of values that its aliases add, even if parsing fails.
    """
    reader = NodeReader()
    try:
        documents = read_documents(source, path, reader=reader)
    finally:
        count_aliased(reader.aliased)
    return [(written, classify(written.value)) for written in documents]


def classify(document: Any) -> Kind | None:
    """The kind of object that a document declares, judging by its keys, or None.

    Misspelt keys count too, because a pipeline whose file is skipped would be pruned.
    """
    return Kind.FUNCTION if is_code_only(document) else _kind_by_keys(document)


def _kind_by_keys(document: Any) -> Kind | None:
    if isinstance(document, list):
        return next(filter(None, map(_kind_by_keys, document)), None)
    if isinstance(document, str):  # lines without a space after their colons read as one text
        return classify(dict.fromkeys(re.findall(r"\b(\w++):\S", document)))
    if not isinstance(document, dict):
        return None
    if certain := [kind for kind, rules in KINDS.items() if rules.is_certain(document)]:
        return certain[0]
    if "entries" in document and "manifest" not in document:
        return None  # a secret file
    # A name and one typical key are enough, unless the file looks like another tool's.
    needed = 3 if _OTHER_FORMATS & document.keys() else 2
    return _best_kind(document, document.keys(), needed) or _best_kind(
        document, _corrected_keys(document), needed
    )


def _best_kind(document: dict[str, Any], keys: Collection[str], needed: int) -> Kind | None:
    """The kind that the keys point to most, if there are at least `needed` signs of it."""
    scores = {
        kind: len(rules.telltale_keys.intersection(keys)) + rules.other_signs(document)
        for kind, rules in KINDS.items()
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] + ("name" in keys) >= needed else None


def _corrected_keys(keys: Collection[str]) -> set[str]:
    """The typical keys that these keys are, or are close misspellings of."""
    known = {"name"}.union(*(rules.telltale_keys for rules in KINDS.values()))
    return {
        close
        for key in keys
        for close in difflib.get_close_matches(key.partition(":")[0].lower(), known, 1, 0.85)
    }
