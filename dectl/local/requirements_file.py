"""What the install of a function's packages depends on. uv reads the requirements in full."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from dectl.local.builder_files import constraints, libraries

REQUIREMENTS = "requirements.txt"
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
    """A function's requirements, and all that their installation depends on.

    `constraints` are paths from the file's folder, and `libraries` are those of customDeps.
    """

    def __init__(
        self, file: Path, constraints: Sequence[str] = (), libraries: Sequence[Path] = ()
    ) -> None:
        self.file = file
        self.has_local_packages = False
        self.paths: list[Path] = list(libraries)
        """The files and folders in which an edit changes the function's packages."""
        self.inputs = list(self._read(file, set()))
        """The key of the cache. It changes with any line, included file or local package."""
        self.arguments = ["-r", file.name] if _exists(file) else []
        """For `uv pip install`, run in the file's folder."""
        self.links: list[Path] = []
        """Libraries that are plain code, which is imported from where it lies."""
        for library in libraries:
            if _is_installable(library):
                self.arguments.append(library.as_uri())
                self.inputs += self._package(library, editable=False)
            elif not _exists(file.parent / library.name):
                self.links.append(library)
                self.inputs.append(str(library))
        self.is_empty = not (self.arguments or self.links)
        """Whether the function has no requirements file, and no library to add."""
        for constraint in constraints:
            self.arguments.append(f"--constraint={constraint}")
            self.inputs += [f"-c {constraint}", *self._read(file.parent / constraint, set())]

    def _read(self, file: Path, seen: set[str]) -> Iterator[str]:
        self.paths.append(Path(os.path.realpath(file)))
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
        self.paths.append(Path(os.path.realpath(path)))
        yield from self._package(path, editable=editable)

    def _package(self, path: Path, *, editable: bool) -> Iterator[str]:
        self.has_local_packages = True
        for file in [path / name for name in _PACKAGING] if editable else _files(path):
            if file.is_file():
                # Only an editable install depends on where the package lies.
                name = file if editable else file.relative_to(path)
                yield f"{name} {hashlib.sha256(file.read_bytes()).hexdigest()}"


def read_requirements(folder: Path, own_folder: Path) -> Requirements:
    """Read the requirements of a function that runs in `folder`, which may be a copy.

    A path such as `./included` exists only from the copy, and `../libs` only from its own folder.
    The requirements are read in the folder from which more of their paths exist.
    """
    readings = (
        Requirements(start / REQUIREMENTS, constraints(start), libraries(own_folder))
        for start in dict.fromkeys((folder, own_folder))
    )
    return max(readings, key=lambda reading: sum(map(_exists, reading.paths)))


def _is_installable(library: Path) -> bool:
    is_archive = library.name.endswith((".whl", ".tar.gz", ".zip"))
    return is_archive or any(_exists(library / name) for name in _PACKAGING)


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises for a line that is too long)


def _files(path: Path) -> Iterator[Path]:
    yield path
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not _BY_PRODUCTS.fullmatch(name))
        yield from (Path(folder, name) for name in sorted(names))
