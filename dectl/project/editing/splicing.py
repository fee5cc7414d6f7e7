"""Sets, adds or removes one value in a file's text, and leaves every other character alone."""

import codecs
import json
import re
from dataclasses import dataclass, replace
from typing import Any, Self

from dectl.model.files.desired import DocumentPath
from dectl.project.documents.parsing import MERGE_KEY
from dectl.project.editing.spans import Entry, Outline, Span, outline
from dectl.project.editing.writing import dump, dump_inline

_BLOCK_SCALARS = ("|", ">")
_LINE_BREAK = re.compile(r"\r?\n")
_COMMA = re.compile(r"(?>(?:\s|#.*)*),")
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class SharedValueError(Exception):
    """The value is shared through an anchor, alias or merge, so other places would change too."""


@dataclass(frozen=True)
class Editable:
    """The text of a valid YAML or JSON file. Each edit returns a new `Editable`.

    A `document` argument is an index among the file's documents, empty ones included.
    """

    text: str
    is_json: bool = False
    encoding: str = "utf-8"
    byte_order_mark: bytes = b""

    @classmethod
    def decode(cls, path: str, data: bytes) -> Self:
        mark = next(filter(data.startswith, _BYTE_ORDER_MARKS), b"")
        encoding = _BYTE_ORDER_MARKS.get(mark) or json.detect_encoding(data)
        text = data.removeprefix(mark).decode(encoding)
        return cls(text, path.lower().endswith(".json"), encoding, mark)

    def encode(self) -> bytes:
        return self.byte_order_mark + self.text.encode(self.encoding)

    def put(self, path: DocumentPath, value: Any, document: int = 0) -> Self:
        """Set a value, adding the keys that are missing; an index past a list's end appends."""
        trail = _entries_along(outline(self.text, document), path)
        deepest, missing = trail[-1].value, path[len(trail) - 1 :]
        for step in reversed(missing[1:] if deepest.is_collection else missing):
            value = [value] if isinstance(step, int) else {step: value}
        if missing and deepest.is_collection:
            return self._add(deepest, missing[0], value)
        return self._set(trail[-2].value, trail[-1], value)

    def with_first_key(self, key: str, value: Any) -> Self:
        """Write the first key of a file that holds only comments."""
        gap = "\n" if self.text.strip(" ")[-1:] not in ("", "\n") else ""
        entry = self._inline({key: value}) if self.is_json else self._block(key, value, 0)
        return self._splice(len(self.text), len(self.text), f"{gap}{entry}\n")

    def remove(self, path: DocumentPath, document: int = 0) -> Self:
        """Remove a key or a list's item, if it is there."""
        trail = _entries_along(outline(self.text, document), path)
        if len(trail) <= len(path):
            return self
        parent, entry = trail[-2].value, trail[-1]
        if len(parent.entries) == 1:
            grandparent = trail[-3].value if len(trail) > 2 else parent
            return self._set(grandparent, trail[-2], {} if parent.is_mapping else [])
        at = parent.entries.index(entry)
        is_last = entry is parent.entries[-1]
        start, end = entry.start, entry.value.end
        comma = _COMMA.match(self.text, end) if parent.is_flow else None
        end = comma.end() if comma else end
        rest = self.text[end : self._line_end(end)].strip()
        if self._starts_line(start) and rest[:1] in ("", "#"):
            above = self.text[: start - self._column(start)].removesuffix("\n").removesuffix("\r")
            if above:
                shorter = self._splice(len(above), self._line_end(end), "")
            else:
                shorter = self._splice(0, self.text.index("\n", end) + 1, "")
        elif is_last:
            return self._splice(parent.entries[at - 1].value.end, entry.value.end, "")
        else:
            return self._splice(start, parent.entries[at + 1].start, "")
        if parent.is_flow and not comma:
            return shorter._without_comma_after(parent.entries[at - 1].value.end)
        return shorter

    def _set(self, parent: Span, entry: Entry, value: Any) -> Self:
        """Replace the value of an existing entry, and keep the comment after it."""
        old = entry.value
        is_block = old.style in _BLOCK_SCALARS or (old.is_collection and not old.is_flow)
        is_empty = old.start == old.end
        gains_block = is_empty and not parent.is_flow and isinstance(value, dict | list)
        if not (is_block or gains_block):
            gap = " " if is_empty else ""
            return self._splice(old.start, old.end, gap + self._inline(value, old.style))
        block = self._block(entry.step, value, self._column(entry.start))
        head, newline, body = block.partition("\n")
        line_end = self._line_end(old.end)
        comment = self.text[old.end : line_end]
        return self._splice(entry.start, line_end, head + comment + newline + body)

    def _add(self, parent: Span, step: str | int, value: Any) -> Self:
        """Add an entry at the end of a mapping or a list, in that collection's style."""
        item = self._inline(value)
        if parent.is_mapping:
            item = f"{self._inline(step)}: {item}"
        if not parent.entries:
            return self._splice(parent.end - 1, parent.end - 1, item)
        last = parent.entries[-1]
        column, end = self._column(last.start), last.value.end
        line_end = self._line_end(end)
        margin = "\n" + self.text[last.start - column : last.start]
        if not parent.is_flow:
            block = self._block(step, value, column)
            return self._splice(line_end, line_end, "\n" + " " * column + block)
        if not self._starts_line(last.start):
            return self._splice(end, end, f", {item}")
        rest = self.text[end:line_end]
        if rest.lstrip().startswith("#"):
            return self._splice(end, line_end, f",{rest}{margin}{item}")
        return self._splice(end, end, f",{margin}{item}")

    def _inline(self, value: Any, quote: str = "") -> str:
        return json.dumps(value, ensure_ascii=False) if self.is_json else dump_inline(value, quote)

    def _block(self, step: str | int, value: Any, column: int) -> str:
        """The text of one entry of a block collection, indented to start at `column`."""
        text = dump([[value] if isinstance(step, int) else {step: value}])
        if "|+" in text or "|2+" in text:  # such a scalar would absorb the blank lines after it
            lead = "-" if isinstance(step, int) else f"{self._inline(step)}:"
            return f"{lead} {self._inline(value)}"
        return re.sub(r"\n(?=.)", "\n" + " " * column, text.removesuffix("\n"))

    def _without_comma_after(self, offset: int) -> Self:
        comma = _COMMA.match(self.text, offset)
        return self._splice(comma.end() - 1, comma.end(), "") if comma else self

    def _splice(self, start: int, end: int, new: str) -> Self:
        """Replace a stretch of the text, using the file's own line endings."""
        new = new.replace("\n", "\r\n") if "\r\n" in self.text else new
        return replace(self, text=self.text[:start] + new + self.text[end:])

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1

    def _starts_line(self, offset: int) -> bool:
        return not self.text[offset - self._column(offset) : offset].strip()

    def _line_end(self, offset: int) -> int:
        line_break = _LINE_BREAK.search(self.text, offset)
        return line_break.start() if line_break else len(self.text)


def _entries_along(document: Outline, path: DocumentPath) -> list[Entry]:
    """The root, and the entries along `path` as far as the file has them.

    Raises `SharedValueError` if an edit there would also change another place.
    """
    trail = [Entry("", document.root.start, document.root)]
    for step in path:
        entry = trail[-1].value.entry(step)
        if entry is None:
            if _inherits(trail[-1].value, step, document):
                raise SharedValueError
            return trail
        if entry.value.event.anchor in document.aliased:
            raise SharedValueError
        trail.append(entry)
    last = trail[-1].value
    if any(last.start <= span.start < last.end for span in document.aliased.values()):
        raise SharedValueError
    return trail


def _inherits(mapping: Span, key: str | int, document: Outline) -> bool:
    """Whether a mapping gets `key` from a `<<` merge."""
    merge = mapping.entry(MERGE_KEY)
    if merge is None:
        return False
    is_list = merge.value.is_collection and not merge.value.is_mapping
    written = [entry.value for entry in merge.value.entries] if is_list else [merge.value]
    bases = (document.aliased.get(span.event.anchor, span) for span in written)
    return any(base.entry(key) or _inherits(base, key, document) for base in bases)
