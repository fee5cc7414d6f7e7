"""Lists the files on disk, leaving out the ignored ones.

`git ls-files` is not used: it skips a folder that it cannot read, whose objects would be pruned.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dectl.git.patterns import ignore_spec, pattern_fault
from dectl.git.repository import has_repository
from dectl.git.source import unreadable

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_FOLDER_DEPTH = 64


@dataclass(frozen=True)
class IgnoredByGit:
    """The paths that Git reported as ignored; a folder's ends in a slash."""

    paths: frozenset[str]

    def entering(self, root: Path, folder: str) -> "Self | IgnoreFiles":
        """The rules that apply inside `folder`."""
        # Git does not look into other repositories or through links.
        if folder and (has_repository(root / folder) or (root / folder).is_symlink()):
            return IgnoreFiles().entering(root, folder)
        return self

    def ignores(self, root: Path, path: str) -> bool:
        return path in self.paths or path.removesuffix("/") in self.paths


@dataclass(frozen=True)
class IgnoreFiles:
    """The .gitignore files that apply where Git cannot be asked, innermost first."""

    specs: tuple[tuple[str, "GitIgnoreSpec"], ...] = ()

    def entering(self, root: Path, folder: str) -> "IgnoreFiles":
        """The rules that apply inside `folder`: these, and those of its own .gitignore."""
        file = root / folder / ".gitignore"
        if not file.is_file():
            return self
        try:
            lines = file.read_text("utf-8-sig").splitlines()
        except ValueError as problem:
            raise unreadable(f"{folder}.gitignore", str(problem)) from problem
        for number, line in enumerate(lines, 1):
            if fault := pattern_fault(line):
                hint = "Correct this line, or remove it."
                raise unreadable(f"{folder}.gitignore", fault, hint, line=number)
        return IgnoreFiles(((folder, ignore_spec(lines)), *self.specs))

    def ignores(self, root: Path, path: str) -> bool:
        for folder, spec in self.specs:
            is_ignored = spec.check_file(path.removeprefix(folder)).include
            if is_ignored is not None:
                return is_ignored
        return path.endswith("/") and _holds_packages(root / path)


def walk(
    root: Path,
    rules: IgnoredByGit | IgnoreFiles,
    folder: str = "",
    above: frozenset[Path] = frozenset(),
    *,
    with_dot_folders: bool = False,
) -> Iterator[str]:
    """The files under `folder`, which is empty or ends in a slash, relative to `root`."""
    real = (root / folder).resolve()
    if any(visited.is_relative_to(real) for visited in above):
        return  # a link back up, which would never end
    if folder.count("/") > MAX_FOLDER_DEPTH:  # each `**` of a pattern tries every level
        reason = f"folders are nested over {MAX_FOLDER_DEPTH} levels deep"
        raise unreadable(folder, reason, "Flatten them, or add them to .gitignore.")
    try:
        with os.scandir(real) as entries:
            names = [f"{entry.name}/" if _is_folder(entry) else entry.name for entry in entries]
        rules = rules.entering(root, folder)
    except OSError as problem:
        raise unreadable(
            folder or str(root), problem.strerror, "Fix its permissions, or add it to .gitignore."
        ) from problem
    for name in names:
        path = folder + name
        if name in (".git", ".git/") or rules.ignores(root, path):
            continue
        if not name.endswith("/"):
            yield path
        elif with_dot_folders or not name.startswith("."):
            yield from walk(root, rules, path, above | {real}, with_dot_folders=with_dot_folders)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False  # a link that cannot be followed; reading it says why


def _holds_packages(folder: Path) -> bool:
    return folder.name == "node_modules" or os.path.lexists(folder / "pyvenv.cfg")
