"""Finds the handlers in a repository, and the code that they share. It reads, and runs nothing."""

import ast
import posixpath
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePosixPath

from dectl.git import Source
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError, Diagnostic, Location, warning
from dectl.model.files.build import DEFAULT_HANDLER

_NOT_FUNCTION_CODE = re.compile(r"(^|/)(tests?/|site-packages/|node_modules/|test_[^/]*$)")
_DEPENDENCY_LISTS = ("requirements.txt", "customDeps")


@dataclass(frozen=True)
class Handler:
    """A Python file that has both `init` and `handler`, as the platform's builder requires."""

    file: str

    @property
    def folder(self) -> str:
        return str(PurePosixPath(self.file).parent)

    @property
    def source(self) -> str:
        """What a function's `source` names: the folder of a main.py, or else the file."""
        return self.folder if posixpath.basename(self.file) == DEFAULT_HANDLER else self.file


class PythonFiles:
    """The project's Python files. Paths start at the project's root."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.diagnostics: list[Diagnostic] = []
        self._syntax = cache(self._parse)
        paths = source.paths()
        nested = tuple(p.removesuffix(CONFIG_FILE) for p in paths if p.endswith(f"/{CONFIG_FILE}"))
        self._paths = [
            path
            for path in paths
            if path.endswith(".py")
            and not (path.startswith(nested) or _NOT_FUNCTION_CODE.search(path))
        ]

    @cached_property
    def handlers(self) -> list[Handler]:
        """Every handler, except one that a main.py beside it imports as its own."""
        handlers = [Handler(path) for path in self._paths if self._is_handler(path)]
        passed_on = {
            posixpath.normpath(f"{handler.folder}/{module.replace('.', '/')}.py")
            for handler in handlers
            if handler.source == handler.folder
            for module in _modules_giving_handler(self._syntax(handler.file))
        }
        return [handler for handler in handlers if handler.file not in passed_on]

    def syntax_below(self, *places: str) -> Iterator[ast.Module]:
        """The parsed files in these folders, or these files themselves."""
        for path in self._paths:
            if any(map(PurePosixPath(path).is_relative_to, places)):
                yield self._syntax(path)

    def shared_code(self, handler: Handler) -> list[str]:
        """The packages and modules outside a handler's folder that it imports, directly or not."""
        shared: list[str] = []
        seen = {*sys.stdlib_module_names, *self._dependencies(handler)}
        unread = [handler.folder]
        while unread:
            imported = {name for each in self.syntax_below(unread.pop()) for name in _imports(each)}
            for name in sorted(imported - seen):
                seen.add(name)
                places = self._places_of(name, handler)
                if len(places) == 1:
                    shared += places
                    unread += places
                elif places:
                    message = f"this code imports {name}, which may be {' or '.join(places)}"
                    hint = "List the right one under build.include in the function's file."
                    at = Location(handler.file)
                    self.diagnostics.append(warning("ambiguous-import", message, at, hint))
        return sorted(shared)

    def _places_of(self, name: str, handler: Handler) -> list[str]:
        """Where an imported name may be, if that is in the project but not beside the handler.

        The nearest folder above the handler wins. Elsewhere, only a package counts.
        """
        folder, root = PurePosixPath(handler.folder), self._source.root
        if (root / folder / name).exists() or (root / folder / f"{name}.py").exists():
            return []
        files = set(map(PurePosixPath, self._paths))
        own_folders = {PurePosixPath(each.folder) for each in self.handlers}
        for above in folder.parents:
            if above / f"{name}.py" in files:
                return [str(above / f"{name}.py")]
            is_package = any(file.parent == above / name for file in files)
            if is_package and not folder.is_relative_to(above / name):
                return [str(above / name)]
        packages = {file.parent for file in files if file.name == "__init__.py"}
        return sorted(
            str(package)
            for package in packages
            if package.name == name
            and package.parent not in packages | own_folders
            and not folder.is_relative_to(package)
        )

    def _dependencies(self, handler: Handler) -> set[str]:
        """The words in the function's lists of dependencies, spelled as Python imports them."""
        lists = (posixpath.normpath(f"{handler.folder}/{name}") for name in _DEPENDENCY_LISTS)
        text = "\n".join(self._read(path).decode(errors="replace") for path in lists)
        return set(re.findall(r"\w+", re.sub("#.*", "", text).lower().replace("-", "_")))

    def _is_handler(self, path: str) -> bool:
        if b"handler" not in self._read(path):
            return False
        names = {name for node in self._syntax(path).body for name in _defined_names(node)}
        return {"init", "handler"} <= names

    def _read(self, path: str) -> bytes:
        with suppress(DectlError, FileNotFoundError):
            return self._source.read(path)
        return b""

    def _parse(self, path: str) -> ast.Module:
        """A file that does not parse counts as empty, with a warning if it may be a handler."""
        content = self._read(path)
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(content)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as problem:
            if b"def handler" in content:
                reason = getattr(problem, "msg", type(problem).__name__)
                message = f"this may be a handler, but Python cannot read it: {reason}"
                at = Location(path, getattr(problem, "lineno", None))
                hint = "Fix it and run `dectl init` again, or name it as a function's `source`."
                self.diagnostics.append(warning("unreadable-handler", message, at, hint))
            return ast.Module([], [])


def _defined_names(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            return [name]
        case ast.Assign(targets=[ast.Name(id=name)]):
            return [name]
        case ast.ImportFrom(names=aliases):
            return [alias.asname or alias.name for alias in aliases]
    return []


def _modules_giving_handler(syntax: ast.Module) -> Iterator[str]:
    for node in syntax.body:
        if isinstance(node, ast.ImportFrom) and node.module and "handler" in _defined_names(node):
            yield node.module


def _imports(syntax: ast.Module) -> Iterator[str]:
    """The top-level name of each absolute import."""
    for node in ast.walk(syntax):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(module=str(module), level=0):
                yield module.partition(".")[0]
