"""The `Source` protocol for reading a project's files, and the errors that all sources share."""

from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from dectl.model.diagnostics import DectlError, Location
from dectl.model.stamp import Commit

if TYPE_CHECKING:
    from dectl.git.stored import StoredFiles

CONFIG_FILE = "dectl.yaml"
MAX_FILE_BYTES = 4 * 1024 * 1024

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_OR_EXCLUDE = f"or list it under `exclude` in {CONFIG_FILE}."


class Source(Protocol):
    """The files of one project folder."""

    root: Path

    @property
    def stored(self) -> "StoredFiles":
        """The whole repository's files as Git stores them, which is how code is hashed."""

    def paths(self) -> list[str]:
        """Sorted POSIX paths relative to `root`, without dot folders and ignored files.

        A file that Git tracks but did not check out is listed too, and reading it is an error.
        Otherwise its object would be pruned. A folder whose content is unknown ends in a slash.
        """

    def read(self, path: str) -> bytes:
        """Read a file. Raises FileNotFoundError if it is absent, or DectlError if unusable."""

    def commit(self) -> Commit | None:
        """The commit that the files come from; None outside Git or before the first commit."""


def is_document(path: str) -> bool:
    """Whether the path is a YAML or JSON file, or a folder of unknown content that may hold one."""
    return path.lower().endswith((".yaml", ".yml", ".json", "/"))


def in_dot_folder(path: str) -> bool:
    return any(folder.startswith(".") for folder in path.split("/")[:-1])


def check_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        message = f"{path} is larger than {MAX_FILE_BYTES // 1024**2} MiB."
        raise DectlError.of("file-too-large", message, Location(path), f"Split it, {_OR_EXCLUDE}")


def is_lfs_pointer(data: bytes) -> bool:
    return data.startswith(_LFS_POINTER)


def real_content(path: str, data: bytes) -> bytes:
    """Return `data`, unless it is only the pointer that Git LFS leaves in a file's place."""
    if is_lfs_pointer(data):
        hint = f"Run `git lfs pull` (a commit holds only the pointer), {_OR_EXCLUDE}"
        raise unreadable(path, "it is a Git LFS pointer, not the file", hint)
    return data


def outside_project(path: str) -> DectlError:
    message = f"{path} leads outside the project folder."
    hint = f"Move the file into the project, {_OR_EXCLUDE}"
    return DectlError.of("outside-project", message, Location(path), hint)


def unreadable(
    path: str, reason: str | None, hint: str | None = None, line: int | None = None
) -> DectlError:
    return DectlError.of("unreadable", f"Cannot read {path}: {reason}.", Location(path, line), hint)


def missing_submodule(path: str) -> DectlError:
    hint = f"Run `git submodule update --init --recursive`, {_OR_EXCLUDE}"
    return unreadable(path, "its submodule is not checked out, or lacks the commit", hint)


def not_checked_out(path: str) -> DectlError:
    hint = f"Widen the sparse checkout, or undo `git update-index` and restore it, {_OR_EXCLUDE}"
    return unreadable(path, "Git tracks it, but it is not checked out", hint)


def link_to_nothing(path: str) -> DectlError:
    return unreadable(path, "it is a link to nothing", f"Fix or remove the link, {_OR_EXCLUDE}")


def link_as_text(path: str) -> DectlError:
    hint = f"Set `git config core.symlinks true` and check it out again, {_OR_EXCLUDE}"
    return unreadable(path, "Git tracks a link, but checked it out as a plain file", hint)
