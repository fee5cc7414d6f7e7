"""What an install from a requirements file depends on. Reading it in earnest is left to uv."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[\s=]*(.+)")
_LOCAL = re.compile(
    r"""(?P<editable>(?:-e|--editable)[\s=]*)?
        (?:[\w.\[\],-]+\s*@\s*)?
        (?:file:(?://)?)?
        (?P<path>[^;\[]+)""",
    re.VERBOSE,
)
_PACKAGING = ("pyproject.toml", "setup.py", "setup.cfg")
_BY_PRODUCTS = re.compile(r"\..*|build|__pycache__|.*\.egg-info")


class Requirements:
    """`inputs` changes with any line, any included file and any local package."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.has_local_packages = False
        self.inputs = list(self._read(file, set()))

    def _read(self, file: Path, seen: set[str]) -> Iterator[str]:
        if os.path.realpath(file) in seen or not _exists(file):
            return
        seen.add(os.path.realpath(file))
        data = file.read_bytes()
        for written in data.decode(json.detect_encoding(data), "replace").splitlines():
            if line := re.sub(r"(^|\s)#.*", "", written).strip():
                yield line
                if included := _INCLUDE.fullmatch(line):
                    yield from self._read(file.parent / included[1].strip("\"'"), seen)
                elif local := _LOCAL.match(line):
                    yield from self._local(local["path"].strip(), bool(local["editable"]))

    def _local(self, written: str, editable: bool) -> Iterator[str]:
        path = self.file.parent / unquote(written)
        # A bare name is a registry's package, even beside a folder of that name.
        if not re.search(r"[./]", written) or not _exists(path):
            return
        self.has_local_packages = True
        for file in [path / name for name in _PACKAGING] if editable else _files(path):
            if file.is_file():
                # Only an editable install depends on where the package lies.
                name = file if editable else file.relative_to(path)
                yield f"{name} {hashlib.sha256(file.read_bytes()).hexdigest()}"


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises for a line that is too long)


def _files(path: Path) -> Iterator[Path]:
    yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not _BY_PRODUCTS.fullmatch(name))
        yield from (Path(folder, name) for name in sorted(names))
