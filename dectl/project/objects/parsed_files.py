"""Parses each of a project's files once, and limits what YAML aliases add to all of them."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from dectl.git import Source
from dectl.model.diagnostics import DectlError, Diagnostic, Location, error
from dectl.project.documents.files import EXCLUDE_HINT
from dectl.project.limits import MAX_ALIASED
from dectl.project.objects.discovery import Classified, read_classified

if TYPE_CHECKING:
    from dectl.project.objects.memo import Memo


class ParsedFiles:
    def __init__(self, source: Source, memo: "Memo | None") -> None:
        self._source = source
        self._read = memo.read_classified if memo else read_classified
        self._parsed: dict[str, Classified] = {}
        self._aliased = 0
        self._counted: set[str] = set()
        self._alias_error: Diagnostic | None = None

    @property
    def so_far(self) -> Mapping[str, Classified]:
        return self._parsed

    def documents(self, path: str) -> Classified:
        if path not in self._parsed:
            if self._alias_error:
                raise DectlError([self._alias_error])
            self._parsed[path] = self._read(self._source, path, partial(self._count_aliased, path))
        return self._parsed[path]

    def _count_aliased(self, path: str, values: int) -> None:
        """Add up what aliases add to the files. Over the limit, no further file is parsed."""
        if path not in self._counted:
            self._counted.add(path)
            self._aliased += values
        if self._aliased > MAX_ALIASED:
            message = f"aliases add over {MAX_ALIASED:,} values to the files up to this one"
            self._alias_error = error("too-many-aliases", message, Location(path), EXCLUDE_HINT)
