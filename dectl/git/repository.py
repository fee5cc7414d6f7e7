"""Runs Git for one project folder. Every command has ended by the time its call returns."""

import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from dectl.model.diagnostics import DectlError

SUBMODULE_MODE = "160000"
FETCH_HISTORY = "Run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout."


class _Result(NamedTuple):
    status: int
    output: bytes
    complaint: str


@dataclass(frozen=True)
class Repository:
    """The repository at `top`, as seen from `folder`."""

    top: Path
    folder: Path

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """None outside Git, in a folder that Git ignores, or without a git binary."""
        folder = folder.resolve()
        top = next((above for above in (folder, *folder.parents) if has_repository(above)), None)
        if top is None or not _git_is_installed():
            return None
        repository = cls(top, folder)
        if folder != top and repository.ask("check-ignore", "--", str(folder)) is not None:
            return None
        return repository

    @classmethod
    def require(cls, folder: Path) -> Self:
        if repository := cls.find(folder):
            return repository
        if not _git_is_installed():
            raise DectlError.of(
                "no-git", "Reading a commit needs git, which is not on PATH.", hint="Install Git."
            )
        raise DectlError.of(
            "not-in-git",
            f"{folder} is not in a Git repository, or is ignored there, so it has no commits.",
            hint="Run this in a clone of the project, or `git init` and commit the files.",
        )

    def records(self, *arguments: str) -> list[str]:
        """The NUL-terminated records that a command prints."""
        return os.fsdecode(self.run(*arguments)).split("\0")[:-1]

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> bytes:
        result = self._execute(arguments, lines)
        if result.status:
            raise DectlError.of(
                "git-failed", f"`git {arguments[0]}` failed in {self.folder}: {result.complaint}"
            )
        return result.output

    def ask(self, *arguments: str) -> str | None:
        """The one-line answer of a command; None when it has none."""
        result = self._execute(arguments)
        return None if result.status else os.fsdecode(result.output).strip()

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def resolve(self, ref: str) -> str:
        """The full name of the commit that `ref` stands for."""
        sha = self.ask("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if sha and sha.isalnum():  # "^main" verifies too, as an exclusion
            return sha
        if self.is_shallow():
            raise DectlError.of(
                "shallow-clone", f'"{ref}" is not in this shallow clone.', hint=FETCH_HISTORY
            )
        raise DectlError.of(
            "unknown-ref",
            f'"{ref}" is not a commit, branch or tag of the repository at {self.top}.',
            hint="Check the spelling, or run `git fetch`.",
        )

    def _execute(self, arguments: Iterable[str], lines: Iterable[str] = ()) -> _Result:
        from git import Git

        # A hook's GIT_DIR would otherwise make Git take `folder` for the top of the work tree.
        command = [Git.GIT_PYTHON_GIT_EXECUTABLE, f"--work-tree={self.top}", "--no-optional-locks"]
        with tempfile.TemporaryFile() as stdin:
            stdin.writelines(f"{line}\n".encode() for line in lines)
            stdin.seek(0)
            result = Git(self.folder).execute(
                [*command, *arguments],
                istream=stdin,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )
        return _Result(*result)


def has_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _git_is_installed() -> bool:
    try:
        import git  # noqa: F401 - importing GitPython is what looks for the binary
    except ImportError:
        return False
    return True
