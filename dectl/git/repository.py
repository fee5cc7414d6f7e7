"""Finds the repository of a project's folder, and runs Git's commands for trees and files in it.

Every command has ended by the time its call returns.
"""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import BinaryIO, Self

from dectl.model.diagnostics import DectlError

HASH = re.compile(r"[0-9a-f]{4,64}")
SHA1_LENGTH = 40
FILE_MODE = "100644"
EXECUTABLE_MODE = "100755"
LINK_MODE = "120000"
SUBMODULE_MODE = "160000"
MAX_LINKS = 40
"""How many links one path may pass through, as in Linux."""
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
        """The folder's repository; None if it has none, is ignored there, or Git is missing."""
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
        """The folder's repository, or an error that says why there is none."""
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
        """The path from `top` to `folder`: empty, or ending in a slash."""
        return "".join(f"{part}/" for part in self.folder.relative_to(self.top).parts)

    def from_top(self) -> Self:
        """The same repository, for commands whose paths start at its top."""
        return replace(self, folder=self.top)

    def records(self, *arguments: str, environ: Mapping[str, str] | None = None) -> list[str]:
        """The NUL-terminated records that a command prints."""
        return os.fsdecode(self.run(*arguments, environ=environ)).split("\0")[:-1]

    def run(
        self,
        *arguments: str,
        lines: Iterable[str] = (),
        environ: Mapping[str, str] | None = None,
        config: Iterable[str] = (),
    ) -> bytes:
        """Return what a command prints when given `lines` as input; raise if it fails.

        `environ` adds to its environment, and `config` holds Git settings as NAME=VALUE.
        """
        settings = [word for setting in config for word in ("-c", setting)]
        status, output, stderr = self._execute([*settings, *arguments], lines, environ)
        if status:
            raise DectlError.of(
                "git-failed", f"`git {arguments[0]}` failed in {self.folder}: {stderr}"
            )
        return output

    def ask(self, *arguments: str) -> str | None:
        """What a command prints, as trimmed text; None if it fails."""
        status, output, _ = self._execute(arguments)
        return None if status else os.fsdecode(output).strip()

    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == b"true"

    def look_up(self, names: Iterable[str], kind: str) -> dict[str, str]:
        """The full hash of each name that stands for a "commit" or a "tree", in one command."""
        asked = [name for name in names if "\n" not in name]
        lines = (f"{name}^{{{kind}}}" for name in asked)
        answers = os.fsdecode(self.run("cat-file", "--batch-check=%(objectname)", lines=lines))
        pairs = zip(asked, answers.split("\n")[:-1], strict=True)
        return {name: answer for name, answer in pairs if HASH.fullmatch(answer)}

    def resolve(self, ref: str) -> str:
        """The full hash of the commit that `ref` stands for, in any notation that Git knows."""
        name = re.split(r"[~^]|@\{", ref)[0]
        sha = self._only_meaning(name, ref)
        if name != ref or sha is None:
            sha = self.ask("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        if sha and HASH.fullmatch(sha):  # "^main" verifies too, as an exclusion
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

    def _only_meaning(self, name: str, ref: str) -> str | None:
        """The commit of the name that `ref` starts with, if Git knows that name.

        Refuse a name that fits different commits, as a tag and a branch may. Git would pick one.
        """
        refs = [place.format(name) for place in _REF_PLACES]
        hashes = []
        if HASH.fullmatch(name.lower()) and len(name) < SHA1_LENGTH:
            hashes = (self.ask("rev-parse", f"--disambiguate={name}") or "").split()
        meanings = self.look_up([name, *refs, *hashes], "commit")
        if len(set(meanings.values())) > 1:
            choices = [f"{full} ({meanings[full][:12]})" for full in refs if full in meanings]
            hint = f"Write {' or '.join([*choices, 'the full hash of the commit'])}."
            raise DectlError.of("ambiguous-ref", f'"{ref}" has more than one meaning.', hint=hint)
        return meanings.get(name)

    def _execute(
        self,
        arguments: Iterable[str],
        lines: Iterable[str] = (),
        environ: Mapping[str, str] | None = None,
    ) -> tuple[int, bytes, str]:
        """Return the command's exit status, standard output and standard error."""
        from git import Git  # the import fails where Git is not installed

        # A hook's GIT_DIR would otherwise make Git take `folder` for the top of the work tree.
        place = ("-C", str(self.folder), f"--work-tree={self.top}")
        command = [_git(), *place, "--no-optional-locks", *arguments]
        with _input_file(lines) as stdin:
            return Git().execute(
                command,
                istream=stdin,
                env=environ,
                with_extended_output=True,
                with_exceptions=False,
                stdout_as_string=False,
                strip_newline_in_stdout=False,
            )


def literal(path: str) -> str:
    """Write a path so that Git takes none of its characters for a wildcard."""
    return f":(literal)./{path}"


def has_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def refuse_missing_git(folder: Path) -> None:
    """Raise if the folder is in a repository but Git is not installed."""
    if _top_of(folder) is not None and not _git_is_installed():
        message = (
            "git is not on PATH, so dectl cannot tell whether this clone is behind the cluster,"
            " or lacks files that would then look deleted"
        )
        raise DectlError.of("no-git", message, hint="Install Git.")


@contextmanager
def _input_file(lines: Iterable[str]) -> Iterator[BinaryIO | None]:
    """A file that holds the lines, or None if there are none."""
    if not (text := "".join(f"{line}\n" for line in lines)):
        yield None
        return
    with tempfile.TemporaryFile() as file:
        file.write(os.fsencode(text))
        file.seek(0)
        yield file


def _top_of(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if has_repository(above)), None)


def _git() -> str:
    return os.environ.get("GIT_PYTHON_GIT_EXECUTABLE", "git")


def _git_is_installed() -> bool:
    path = shutil.which(_git())
    return path is not None and _runs(path)


@cache
def _runs(git: str) -> bool:
    """Whether this program works. A Mac without the developer tools has a git that only fails."""
    return subprocess.run([git, "version"], capture_output=True).returncode == 0
