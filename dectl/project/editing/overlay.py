"""A working tree with unsaved edits, so that they can be read back before they are saved."""

from pathlib import Path

from dectl.git import WorkingTree
from dectl.git.repository import Repository
from dectl.saving import save_files


class Overlay(WorkingTree):
    """The working tree as it would be with `files` written."""

    def __init__(self, root: Path, files: dict[str, bytes]) -> None:
        super().__init__(root)
        self._files = files

    def paths(self) -> list[str]:
        repository = Repository.find(self.root)
        ignored = repository.ask("check-ignore", "--", *self._files) if repository else None
        return sorted({*super().paths(), *self._files} - set((ignored or "").splitlines()))

    def read(self, path: str) -> bytes:
        return self._files[path] if path in self._files else super().read(path)

    def save(self) -> None:
        """Write every file, or none. Raises if a path is a link that leaves the project."""
        for path in self._files:
            self._follow(path)
        save_files({self.root / path: data for path, data in self._files.items()})
