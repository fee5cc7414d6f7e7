"""Runs Git for one project folder. Every command has ended by the time its call returns."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from dectl.model.diagnostics import DectlError, Diagnostic, warning

LINK_MODE = "120000"
SUBMODULE_MODE = "160000"
FETCH_HISTORY = "Run `git fetch --unshallow`, or set `fetch-depth: 0` on actions/checkout."

_REF_PLACES = (
    "refs/{}",
    "refs/tags/{}",
    "refs/heads/{}",
    "refs/remotes/{}",
    "refs/remotes/{}/HEAD",
)


@dataclass(frozen=True)
class Repository:
    """The repository at `top`, as seen from `folder`."""

    top: Path
    folder: Path

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        """None outside Git, in a folder that Git ignores, or without a git binary."""
        folder = folder.resolve()
        top = _top_of(folder)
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

    @property
    def prefix(self) -> str:
        """The way from `top` to `folder`: empty, or ending in a slash."""
        return "".join(f"{part}/" for part in self.folder.relative_to(self.top).parts)

    def records(self, *arguments: str) -> list[str]:
        """The NUL-terminated records that a command prints."""
        return os.fsdecode(self.run(*arguments)).split("\0")[:-1]

    def run(self, *arguments: str, lines: Iterable[str] = ()) -> bytes:
        status, output, complaint = self._execute(arguments, lines)
        if status:
            raise DectlError.of(
                "git-failed", f"`git {arguments[0]}` failed in {self.folder}: {complaint}"
            )
        return output

    def ask(self, *arguments: str) -> str | None:
        """The one-line answer of a command; None when it has none."""
        status, output, _ = self._execute(arguments)
        return None if status else os.fsdecode(output).strip()

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def resolve(self, ref: str) -> str:
        """The full name of the commit that `ref` stands for."""
        verify = ("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        status, output, complaint = self._execute(("-c", "core.warnAmbiguousRefs=true", *verify))
        if "is ambiguous" in complaint:
            self._require_one_meaning(ref)
        sha = os.fsdecode(output).strip()
        if not status and sha.isalnum():  # "^main" verifies too, as an exclusion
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

    def _require_one_meaning(self, ref: str) -> None:
        """Git would take the tag. Namesakes are harmless only if they agree."""
        name = re.split(r"[~^]|@\{", ref)[0]
        meanings = {
            full: sha
            for full in (place.format(name) for place in _REF_PLACES)
            if (sha := self.ask("rev-parse", "--verify", f"{full}^{{commit}}"))
        }
        if len(meanings) < 2 or len(set(meanings.values())) > 1:
            choices = [f"{full} ({sha[:12]})" for full, sha in meanings.items()]
            hint = f"Write {' or '.join([*choices, 'the full hash of the commit'])}."
            raise DectlError.of("ambiguous-ref", f'"{ref}" has more than one meaning.', hint=hint)

    def _execute(
        self, arguments: Iterable[str], lines: Iterable[str] = ()
    ) -> tuple[int, bytes, str]:
        # A hook's GIT_DIR would otherwise make Git take `folder` for the top of the work tree.
        command = [_git(), f"--work-tree={self.top}", "--no-optional-locks", *arguments]
        return self._spawn(command, "".join(f"{line}\n" for line in lines).encode())

    def _spawn(self, command: list[str], given: bytes) -> tuple[int, bytes, str]:
        from git import Git

        with tempfile.TemporaryFile() as stdin:
            stdin.write(given)
            stdin.seek(0)
            return Git(self.folder).execute(
                command,
                istream=stdin,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )


class Checkout(Repository):
    """For what every plan asks, which takes Git less time than GitPython takes to import."""

    def _spawn(self, command: list[str], given: bytes) -> tuple[int, bytes, str]:
        if os.name == "nt":  # where GitPython keeps a git.exe in the current folder from running
            return super()._spawn(command, given)
        english = os.environ | {"LANGUAGE": "C", "LC_ALL": "C"}
        done = subprocess.run(
            command, input=given, cwd=self.folder, env=english, capture_output=True
        )
        return done.returncode, done.stdout, os.fsdecode(done.stderr).removesuffix("\n")


def has_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def lost_without_git(folder: Path) -> tuple[Diagnostic, ...]:
    """A warning, if the folder is in a repository that cannot be asked."""
    if _top_of(folder) is None or _git_is_installed():
        return ()
    message = (
        "git is not on PATH, so no commit is stamped, `rollback` will have none to return to,"
        " and files that a sparse checkout or a submodule lacks look deleted"
    )
    return (warning("no-git", message, hint="Install Git."),)


def _top_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if has_repository(above)), None)


def _git() -> str:
    return os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git")


def _git_is_installed() -> bool:
    path = shutil.which(_git())
    return path is not None and _runs(path)


@cache
def _runs(git: str) -> bool:
    """A Mac without the developer tools has a git that only says so."""
    return subprocess.run([git, "version"], capture_output=True).returncode == 0
