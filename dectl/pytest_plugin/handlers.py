"""The `dectl_load` fixture: imports several handlers, even if each is called main.py."""

import functools
import pkgutil
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from types import ModuleType
from typing import Any

from dectl.simulator.host.loading import load


class Handlers:
    """Loads handlers. Only the folder of the one last loaded or called is on `sys.path`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._current: _Folder | None = None

    def load(self, source: str | Path) -> ModuleType:
        path = (self._root / source).resolve()
        file = path / "main.py" if path.is_dir() else path
        if not file.is_file():
            raise FileNotFoundError(
                f"There is no handler at {file}. Give its folder or file, from {self._root}."
            )
        folder = _Folder(file)
        self._switch_to(folder)
        module = load(file)
        for name in ("init", "handler"):
            setattr(module, name, self._in_folder(folder, getattr(module, name)))
        return module

    def close(self) -> None:
        self._switch_to(None)

    def _in_folder(self, folder: "_Folder", function: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a function so that each call switches to its folder, for imports inside the call."""

        @functools.wraps(function)
        def call(*args: Any, **options: Any) -> Any:
            self._switch_to(folder)
            return function(*args, **options)

        return call

    def _switch_to(self, folder: "_Folder | None") -> None:
        if folder is self._current:
            return
        if self._current:
            self._current.leave()
        self._current = folder
        if folder:
            folder.enter()


class _Folder:
    """A function's folder, and the modules that were imported from it."""

    def __init__(self, handler: Path) -> None:
        self._path, self._handler = handler.parent, handler.stem
        self._own: dict[str, ModuleType] = {}
        self._hidden: dict[str, ModuleType] = {}
        self._imported_before: set[str] = set()

    def enter(self) -> None:
        """Put the folder first on the path, and hide other modules that have its modules' names."""
        names = {module.name for module in pkgutil.iter_modules([str(self._path)])}
        clashing = {name for name in names - sys.stdlib_module_names if not self._holds(name)}
        self._hidden = _take_modules({self._handler, *clashing})
        self._imported_before = set(sys.modules)
        sys.modules.update(self._own)
        sys.path.insert(0, str(self._path))

    def leave(self) -> None:
        new = sys.modules.keys() - self._imported_before
        self._own = _take_modules({name for name in new if self._holds(name)})
        sys.modules.update(self._hidden)
        if str(self._path) in sys.path:
            sys.path.remove(str(self._path))

    def _holds(self, name: str) -> bool:
        """Whether the imported module or package of that name lies directly in the folder."""
        spec = getattr(sys.modules.get(name), "__spec__", None)
        if spec is None or "." in name:
            return False
        places = spec.submodule_search_locations or [spec.origin or ""]
        return any(Path(place).parent == self._path for place in places)


def _take_modules(top_level: Collection[str]) -> dict[str, ModuleType]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] in top_level]
    return {name: sys.modules.pop(name) for name in names}
