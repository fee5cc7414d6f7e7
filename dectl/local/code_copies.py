"""Runs a function that has `build.include` from a copy, laid out as its image will be."""

import os
import posixpath
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dectl.git import WorkingTree
from dectl.model.files.desired import Declared
from dectl.project.code.context import BuildContexts
from dectl.simulator.events.code import Attempt, Event, Instance
from dectl.simulator.events.processes import Interpreter, Subprocesses


class CodeCopy:
    """A function's files and its includes, in a temporary folder.

    Links would not do: code finds its data by `Path(__file__).resolve()`, which follows them.
    """

    def __init__(self, root: Path, function: Declared) -> None:
        assert function.code
        code = function.code
        contexts = BuildContexts(WorkingTree(root).stored, lambda _: False)
        self.folder = Path(tempfile.mkdtemp(prefix="dectl-code-")).resolve()
        self.own_folder = root / code.folder
        self.handler = self.folder / code.handler
        self._origins = {f"{self.folder}/{posixpath.basename(p)}": root / p for p in code.include}
        self._origins[str(self.folder)] = self.own_folder
        try:
            for file in contexts.files(function):
                (place := self.folder / file.path).parent.mkdir(parents=True, exist_ok=True)
                place.write_bytes(file.content)
                place.chmod(0o755 if file.is_executable else 0o644)
        except BaseException:
            self.remove()
            raise

    def with_real_paths(self, text: str) -> str:
        """Make a traceback name the files that the user edits."""
        for copied, origin in self._origins.items():
            for ending in '/"':
                text = text.replace(copied + ending, os.path.normpath(origin) + ending)
        return text

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


class ProjectCode(Subprocesses):
    """Starts each function in its own folder or, if it has includes, in a copy."""

    def __init__(
        self,
        root: Path,
        find: Callable[[str], tuple[Declared | None, Path | None]],
        interpreters: Callable[[str, Path, Path], Interpreter],
        *,
        pdb: bool,
    ) -> None:
        """`find` gives a function's declaration, and its folder or its handler's file.

        `interpreters` is given its name, the folder that it runs in, and its own folder.
        """
        super().__init__(self._source, self._interpreter, pdb=pdb)
        self._root, self._find, self._interpreter_for = root, find, interpreters
        self._copies: dict[str, CodeCopy] = {}

    def start(self, instance: Instance) -> Attempt | None:
        attempt = super().start(instance)
        return attempt and self._with_real_paths(instance, attempt)

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        return self._with_real_paths(instance, super().call(instance, events, trace_id))

    def reload(self, function: str | None = None) -> None:
        super().reload(function)
        for name in [name for name in self._copies if function in (None, name)]:
            self._copies.pop(name).remove()

    def _source(self, function: str) -> Path | None:
        declared, source = self._find(function)
        if not (source and declared and declared.code and declared.code.include):
            return source
        if function not in self._copies:
            self._copies[function] = CodeCopy(self._root, declared)
        return self._copies[function].handler

    def _interpreter(self, function: str, folder: Path) -> Interpreter:
        copy = self._copies.get(function)
        return self._interpreter_for(function, folder, copy.own_folder if copy else folder)

    def _with_real_paths(self, instance: Instance, attempt: Attempt) -> Attempt:
        if (copy := self._copies.get(instance.function)) is None:
            return attempt
        return replace(
            attempt,
            error=attempt.error and copy.with_real_paths(attempt.error),
            traceback=copy.with_real_paths(attempt.traceback),
        )
