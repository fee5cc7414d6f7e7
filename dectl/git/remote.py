"""Fetching one branch unattended: no prompt, a time limit, and no credential in any message."""

import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dectl.git.repository import Repository
from dectl.model.diagnostics import DectlError
from dectl.model.masking import MASK, redact

_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
# Keep Git's housekeeping in the foreground. In a container, it would leave zombie processes.
_NO_BACKGROUND_WORK = ("-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")
_LOGIN_OR_QUERY = re.compile(r"(?<=://)\S{1,4096}(?=@)|(?<=\S\?)[^\s'\"]+")
_MAX_ERROR_LENGTH = 2000
_SECONDS_TO_CLEAN_UP = 2
_SECONDS_TO_NOTICE_A_CANCEL = 0.1


@dataclass(frozen=True)
class FollowedRef:
    """The ref that `watch` follows. A remote-tracking one also has its remote and its branch."""

    repository: Repository
    name: str
    remote: str | None = None
    branch: str | None = None

    @classmethod
    def find(cls, root: Path, ref: str | None) -> Self:
        """Look up `ref` or, without one, the upstream of the branch that is checked out."""
        repository = Repository.require(root)
        full_name = ("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options")
        full = repository.ask(*full_name, ref or "@{upstream}") or ref
        if not full:
            message = "the checkout has no upstream branch to follow"
            raise DectlError.of("unknown-ref", message, hint="Name one, as in --ref origin/main.")
        short = full.removeprefix("refs/remotes/")
        for remote in sorted((repository.ask("remote") or "").split(), key=len, reverse=True):
            if short.startswith(f"{remote}/"):
                return cls(repository, short, remote, short.removeprefix(f"{remote}/"))
        repository.resolve(ref or full)
        return cls(repository, ref or full)

    @property
    def ref(self) -> str:
        """The name to give Git: in full for a remote branch, so that no tag is taken for it."""
        return f"refs/remotes/{self.name}" if self.remote else self.name

    def fetch(self, timeout: float, cancel: threading.Event | None = None) -> None:
        """Fetch the branch. Raise if that fails, outlasts `timeout` or is cancelled."""
        from git import Git

        if not self.remote:
            return
        self._prune_refs_in_the_way()
        refspec = f"+refs/heads/{self.branch}:{self.ref}"
        command = [Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *_NO_BACKGROUND_WORK, "fetch", "--quiet"]
        with tempfile.TemporaryFile() as stderr:
            # With a session of its own, ssh has no terminal to ask on, and ends along with Git.
            process = subprocess.Popen(
                [*command, "--no-tags", "--", self.remote, refspec],
                cwd=self.repository.top,
                env=os.environ | _NO_PROMPTS,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                start_new_session=True,
            )
            try:
                if _wait(process, timeout, cancel or threading.Event()) == 0:
                    return
                stderr.seek(0)
                why = self._without_credentials(os.fsdecode(stderr.read()))
            except subprocess.TimeoutExpired:
                why = f"no answer in {timeout:g}s"
            finally:
                _stop(process)
        hint = f"Try `git fetch {self.remote}` in the checkout, as the same user."
        raise DectlError.of("fetch-failed", f"cannot fetch {self.name}: {why}", hint=hint)

    def _prune_refs_in_the_way(self) -> None:
        """Delete a tracking ref such as `origin/release`, if `origin/release/prod` is followed.

        Git cannot keep both, here or on the remote. Its own `--prune` would only look at the one
        branch that is fetched.
        """
        assert self.branch
        top = f"refs/remotes/{self.remote}/{self.branch.partition('/')[0]}"
        for ref in (self.repository.ask("for-each-ref", "--format=%(refname)", top) or "").split():
            if self.ref.startswith(f"{ref}/") or ref.startswith(f"{self.ref}/"):
                self.repository.ask("update-ref", "--no-deref", "-d", ref)

    def _without_credentials(self, stderr: str) -> str:
        url = self.repository.ask("remote", "get-url", "--", str(self.remote)) or ""
        password = url.partition("://")[2].rpartition("@")[0].partition(":")[2]
        masked = _LOGIN_OR_QUERY.sub(MASK, redact(stderr, [password]))
        return " ".join(masked.split())[:_MAX_ERROR_LENGTH]


def _wait(process: subprocess.Popen[bytes], timeout: float, cancel: threading.Event) -> int:
    deadline = time.monotonic() + timeout
    while not cancel.is_set() and (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            return process.wait(min(left, _SECONDS_TO_NOTICE_A_CANCEL))
    return process.wait(0)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Stop Git and its children. SIGTERM comes first, so that Git can remove its lock files."""
    if process.poll() is not None:
        return
    if not hasattr(os, "killpg"):  # Windows
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_CLEAN_UP)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
