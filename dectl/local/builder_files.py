"""The files beside a handler, other than requirements.txt, that tell VAST's builder what to add."""

import os
import shutil
import subprocess
import tomllib
from pathlib import Path

CUSTOM_DEPS, APTFILE, DESCRIPTOR = "customDeps", "Aptfile", "project.toml"
_FOLDER_IN_BUILDER = "/workspace/"


class BuilderFileError(Exception):
    def __init__(self, name: str, line: int | None, reason: str, hint: str) -> None:
        super().__init__(reason)
        self.name, self.line, self.hint = name, line, hint


def constraints(folder: Path) -> list[str]:
    """The files that `PIP_CONSTRAINT` names in project.toml, as paths from the folder."""
    if not (folder / DESCRIPTOR).is_file():
        return []
    try:
        document = tomllib.loads((folder / DESCRIPTOR).read_text("utf-8-sig"))
        # Schema 0.1 has `build` at the top.
        build = document.get("io", {}).get("buildpacks", document).get("build", {})
        variables = {variable["name"]: variable["value"] for variable in build.get("env", ())}
        paths: list[str] = variables.get("PIP_CONSTRAINT", "").split()
    except ValueError as error:
        raise BuilderFileError(DESCRIPTOR, None, str(error), "Save it as TOML, in UTF-8.") from None
    except (AttributeError, KeyError, TypeError):
        hint = "Give each [[io.buildpacks.build.env]] a name and a value, as text."
        raise BuilderFileError(DESCRIPTOR, None, "cannot read its variables", hint) from None
    paths = [path.removeprefix(_FOLDER_IN_BUILDER) for path in paths]
    # Any other absolute path is a file of the builder's image.
    return [path for path in paths if not path.startswith("/")]


def libraries(folder: Path) -> list[Path]:
    """The paths that customDeps lists."""
    paths = []
    for number, line in _lines(folder / CUSTOM_DEPS):
        paths.append(Path(os.path.normpath(folder / line)))
        if not os.path.lexists(paths[-1]):
            hint = "Write one path on each line, relative to this file."
            raise BuilderFileError(CUSTOM_DEPS, number, f"{line} does not exist", hint)
    return paths


def missing_os_packages(folder: Path, search_path: str) -> list[str]:
    """The packages in Aptfile that are neither a program on this machine nor installed by dpkg."""
    # A line with a colon or a slash names a repository or a download.
    lines = (line for _, line in _lines(folder / APTFILE) if not {":", "/"} & set(line))
    names = [word.partition("=")[0] for line in lines for word in line.partition("#")[0].split()]
    missing = [name for name in names if not shutil.which(name, path=search_path)]
    if missing and (query := shutil.which("dpkg-query", path=search_path)):
        command = [query, "--show", "--showformat=${Package} ${db:Status-Status}\n", "--", *missing]
        known = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
        return [name for name in missing if f"{name} installed" not in known]
    return missing


def _lines(file: Path) -> list[tuple[int, str]]:
    """The numbered lines that are not blank or comments; none if there is no such file."""
    text = file.read_text("utf-8-sig", "replace") if file.is_file() else ""
    lines = enumerate(map(str.strip, text.splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]
