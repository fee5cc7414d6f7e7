"""Edits to a project's files, which can be read back before they are saved."""

import os
import shutil
from pathlib import Path

from dectl.git import WorkingTree
from dectl.git.repository import Repository
from dectl.model.diagnostics import DectlError, Location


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
        """Write every file, or none."""
        staged: dict[Path, Path] = {}
        try:
            for path, data in self._files.items():
                target = (self.root / path).resolve()
                target.parent.mkdir(exist_ok=True)
                temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
                with temporary.open("xb") as stream:
                    staged[temporary] = target
                    stream.write(data)
                if target.exists():
                    shutil.copymode(target, temporary)
            for temporary, target in staged.items():
                temporary.replace(target)
        except OSError as problem:
            message = f"cannot write {path}: {problem.strerror}"
            raise DectlError.of("unwritable", message, Location(path)) from problem
        finally:
            for temporary in staged:
                temporary.unlink(missing_ok=True)
