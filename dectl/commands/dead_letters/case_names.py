"""The name of a new file of cases, and of the folder beside it that holds their events."""

import os
import re
from itertools import chain, count
from pathlib import Path

_SUFFIX = re.compile(r"\.test\.ya?ml$", re.IGNORECASE)


def events_folder(path: str) -> str:
    return _SUFFIX.sub("", path)


def is_free(directory: Path, path: str) -> bool:
    """Whether neither the file nor its folder of events exists."""
    return not any(os.path.lexists(directory / name) for name in (path, events_folder(path)))


def free_name(directory: Path, path: str) -> str:
    """Return the path if it is free, or else the same with the lowest number that makes it so."""
    numbered = (f"{events_folder(path)}-{number}.test.yaml" for number in count(2))
    return next(name for name in chain([path], numbered) if is_free(directory, name))
