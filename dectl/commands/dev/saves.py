"""Noticing that someone saved a file, and telling that from what running code writes."""

import math
import os
import re
import stat
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Self

import watchfiles

from dectl.git import WorkingTree
from dectl.git.source import in_dot_folder, is_document
from dectl.local.requirements_file import REQUIREMENTS
from dectl.model.diagnostics import DectlError
from dectl.project.documents.files import is_case_file

_QUIET_MS = 80
"""Changes that follow each other more closely are one save."""
_PATIENCE_SECONDS = 0.5
"""How long a call may hold up a save."""
_MOST_ECHOES = 3
"""An echo is a change to a file while code runs. With more, the code must be writing it."""
_FILE_CLOCK_LAG = 0.02
_BY_PRODUCT = re.compile(r"(^|/)(\.|#|__pycache__/)|\.egg-info/|(~|\.log|\.out)$")
"""What editors, Python and a redirected terminal leave beside the files that people save."""


class Saves:
    """Paths are relative to `root`. `interrupt` must end the call that is running."""

    def __init__(self, root: Path, interrupt: Callable[[], None]) -> None:
        self._root, self._interrupt = root, interrupt
        self.code_folders: Collection[Path] = ()
        """In these, a file of any kind may be one that a function reads."""
        self._known = set(WorkingTree(root).paths())
        self._saved: dict[str, bool] = {}
        self._digests = {path: self._digest(path) for path in self._known if _is_code(path)}
        self._echoes: Counter[str] = Counter()
        self._calls: deque[list[float]] = deque([[0.0, 0.0]], maxlen=1000)
        self._failure: Exception | None = None
        self._is_cut_short = False
        self._lock = threading.Lock()
        self._watching, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self._watching.wait()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def take(self) -> dict[str, bool]:
        """Return the paths that were saved since the last call.

        A path maps to False if it may be a program's output. It then counts as a save only if
        the project loads differently.
        """
        if self._failure:
            hint = "Set WATCHFILES_FORCE_POLLING=1 to look for changes without the system's help."
            raise DectlError.of("system", f"cannot watch {self._root}: {self._failure}", hint=hint)
        with self._lock:
            saved, self._saved = self._saved, {}
        return dict(sorted(saved.items()))

    @contextmanager
    def while_code_runs(self) -> Iterator[None]:
        """Raises `SupersededError` if a save has cut the code short."""
        with self._lock:
            self._is_cut_short = False
            self._calls.append([time.time(), math.inf])
        try:
            yield
        finally:
            with self._lock:
                self._calls[-1][1] = time.time()
        if self._is_cut_short:
            raise SupersededError

    def absolute(self, path: str) -> Path:
        return Path(os.path.normpath(self._root / path))

    def _watch(self) -> None:
        try:
            while not self._stop.is_set():
                self._watch_while_includes_stay()
        except (OSError, RuntimeError) as failure:
            self._failure = failure
        finally:
            self._watching.set()

    def _watch_while_includes_stay(self) -> None:
        outside = self._folders_outside()
        for folder in outside:
            self._known.update(map(self._relative, folder.rglob("*")))
        for changes in watchfiles.watch(
            self._root,
            *outside,
            step=_QUIET_MS,
            rust_timeout=2 * _QUIET_MS,
            yield_on_timeout=True,
            stop_event=self._stop,
            ignore_permission_denied=True,
            watch_filter=None,
        ):
            self._watching.set()
            paths = {self._relative(path) for _, path in changes}
            with self._lock:
                for path in filter(self._matters, self._with_files(paths)):
                    self._note(path)
                self._end_a_long_call()
            if self._folders_outside() != outside:
                return

    def _folders_outside(self) -> set[Path]:
        """The folders of includes and local packages that lie outside the project."""
        outside = (path for path in self.code_folders if not path.is_relative_to(self._root))
        return {path if path.is_dir() else path.parent for path in outside if path.exists()}

    def _relative(self, path: Path | str) -> str:
        return Path(os.path.relpath(path, self._root)).as_posix()

    def _with_files(self, paths: set[str]) -> set[str]:
        """Add the files of each folder, since a folder that was moved is reported without them."""
        folders = tuple(
            f"{path}/" for path in paths if not in_dot_folder(f"{path}/".replace("../", ""))
        )
        gone = (path for path in self._known if folders and path.startswith(folders))
        arrived = (file for folder in folders for file in (self._root / folder).rglob("*"))
        return {
            *paths,
            *(path for path in gone if not (self._root / path).exists()),
            *({self._relative(file) for file in arrived} - self._known),
        }

    def _matters(self, path: str) -> bool:
        if _BY_PRODUCT.search(path.replace("../", "")) or is_case_file(path):
            return False
        if path.startswith("../"):
            return self._is_beside_code(path)
        return _is_code(path) or is_document(path) or self._is_beside_code(path)

    def _is_beside_code(self, path: str) -> bool:
        return any(map(self.absolute(path).is_relative_to, self.code_folders))

    def _note(self, path: str) -> None:
        is_data = self._is_beside_code(path) and not _is_code(path)
        # Elsewhere, JSON is as often some program's output as it is a part of the project.
        is_sure = is_data or not path.lower().endswith(".json")
        try:
            status = (self._root / path).stat()
        except OSError:
            if path in self._known:
                self._known.discard(path)
                self._digests.pop(path, None)
                self._saved[path] = is_sure and not (is_data and path in self._echoes)
            return
        if stat.S_ISDIR(status.st_mode):
            return
        written = status.st_ctime
        # An empty file is most likely halfway through being written.
        is_changed = not _is_code(path) or (status.st_size and self._is_changed(path))
        if not any(start - _FILE_CLOCK_LAG <= written <= end for start, end in self._calls):
            self._known.add(path)
            del self._echoes[path]
            self._saved[path] = is_sure
            return
        # Code made the file, or rewrites it whenever it runs: playing again would never end.
        if not is_changed:
            return
        self._echoes[path] += 1
        is_for_people = PurePosixPath(path).name in ("main.py", REQUIREMENTS)
        if is_data:
            if is_document(path) and path in self._known:
                self._saved.setdefault(path, False)
        elif is_for_people or (path in self._known and self._echoes[path] <= _MOST_ECHOES):
            self._saved[path] = is_sure

    def _is_changed(self, path: str) -> bool:
        before, self._digests[path] = self._digests.get(path), self._digest(path)
        return before != self._digests[path]

    def _digest(self, path: str) -> int | None:
        with suppress(OSError):
            return hash((self._root / path).read_bytes())
        return None

    def _end_a_long_call(self) -> None:
        start, end = self._calls[-1]
        is_long = end == math.inf and time.time() - start > _PATIENCE_SECONDS
        if is_long and any(self._saved.values()):
            self._is_cut_short = True
            self._echoes.clear()
            self._interrupt()


class SupersededError(Exception):
    """The code was ended because there is a newer version of it, or of its settings."""


def _is_code(path: str) -> bool:
    return path.endswith(".py") or PurePosixPath(path).name == REQUIREMENTS
