"""Which files belong to a project, and what kind of object a document is."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import StrEnum
from typing import Any

from dectl.git import Source
from dectl.git.patterns import ignore_spec
from dectl.git.source import CONFIG_FILE, is_document
from dectl.model.address import Kind
from dectl.model.diagnostics import DectlError, Location
from dectl.model.kinds import KINDS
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

_OTHER_FORMATS = frozenset({"apiVersion", "specversion"})


def find_files(
    paths: Sequence[str],
    include: Sequence[str],
    exclude: Sequence[str],
    settings: Collection[str],
    named: Collection[str],
) -> Iterator[tuple[str, SkipReason | None]]:
    """Yield each YAML or JSON file, with the reason to skip it if there is one."""
    nested = _folders_with(CONFIG_FILE, paths)
    included, excluded = _matcher(include), _matcher(exclude)

    def is_left_out(path: str) -> bool:
        if not path.endswith("/"):
            return excluded(path) or bool(include and not included(path))
        # Nobody knows what the folder holds, so no pattern may be able to choose a file in it.
        spared = [pattern[1:] for pattern in exclude if pattern.startswith("!")]
        if excluded(f"{path}*") and not _may_reach(spared, path):
            return True
        return bool(include) and not (included(path) or _may_reach(include, path))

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
    """Whether a file is among the named files and folders; naming none names all."""
    return not named or any(name in (".", path) or path.startswith(f"{name}/") for name in named)


def is_beside_code(path: str, paths: Sequence[str]) -> bool:
    return path.startswith(_folders_with("main.py", paths))


def chart_folders(paths: Sequence[str]) -> tuple[str, ...]:
    """Where Helm's files are. A chart at the top shares its folder with the project."""
    at_top = ("templates/", "charts/", "values.yaml") if "Chart.yaml" in paths else ()
    return (*_folders_with("Chart.yaml", paths), *at_top)


def matches_any(pattern: str, paths: Sequence[str]) -> bool:
    return any(map(_matcher([pattern.removeprefix("!")]), paths))


def _may_reach(patterns: Sequence[str], folder: str) -> bool:
    """Whether one could match in the folder, going by the plain text that it starts with."""
    for pattern in patterns:
        is_anchored = "/" in pattern.rstrip("/")
        start = re.split(r"[*?[\\]", pattern.removeprefix("./").removeprefix("/"))[0]
        if not is_anchored or start.startswith(folder) or folder.startswith(start):
            return True
    return False


def _folders_with(name: str, paths: Sequence[str]) -> tuple[str, ...]:
    ending = f"/{name}"
    return tuple(path.removesuffix(name) for path in paths if path.endswith(ending))


def _matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    if not patterns:
        return lambda _: False
    lines = [pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns]
    try:
        return ignore_spec(lines).match_file
    except ValueError as problem:
        message, hint = f"in include or exclude, {problem}", "Write it as in .gitignore."
        raise DectlError.of("bad-value", message, Location(CONFIG_FILE), hint) from None


def read_classified(source: Source, path: str, count: Callable[[int], None]) -> Classified:
    """`count` is told how many values the file's aliases add, even if it is at fault."""
    reader = NodeReader()
    try:
        documents = read_documents(source, path, reader=reader)
    finally:
        count(reader.aliased)
    return [(written, classify(written.value)) for written in documents]


def classify(document: Any) -> Kind | None:
    """Tell the kind from the keys, even misspelt ones: a pipeline that is skipped gets pruned."""
    if isinstance(document, list):
        return next(filter(None, map(classify, document)), None)
    if isinstance(document, str):  # lines without a space after their colons read as one text
        return classify(dict.fromkeys(re.findall(r"\b(\w++):\S", document)))
    if not isinstance(document, dict):
        return None
    if certain := [kind for kind, rules in KINDS.items() if rules.is_certain(document)]:
        return certain[0]
    if "entries" in document and "manifest" not in document:
        return None  # a secret file
    # Another tool's file needs more to go on than a name and one familiar key.
    needed = 3 if _OTHER_FORMATS & document.keys() else 2
    return _best_kind(document, document.keys(), needed) or _best_kind(
        document, _respelt(document), needed
    )


def _best_kind(document: dict[str, Any], keys: Collection[str], needed: int) -> Kind | None:
    scores = {
        kind: len(rules.telltale_keys.intersection(keys)) + rules.other_signs(document)
        for kind, rules in KINDS.items()
    }
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] + ("name" in keys) >= needed else None


def _respelt(keys: Collection[str]) -> set[str]:
    known = {"name"}.union(*(rules.telltale_keys for rules in KINDS.values()))
    return {
        close
        for key in keys
        for close in difflib.get_close_matches(key.partition(":")[0].lower(), known, 1, 0.85)
    }
