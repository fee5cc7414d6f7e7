"""Lines of text whose colour is optional and whose content cannot drive a terminal."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Style(StrEnum):
    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    CYAN = "36"


class Line(NamedTuple):
    text: str = ""
    style: Style = Style.PLAIN

    def render(self, *, colour: bool) -> str:
        text = printable(self.text)
        return f"\x1b[{self.style}m{text}\x1b[0m" if colour and self.style else text


class View(Protocol):
    """One result, told the same way in each output format."""

    def text(self) -> Iterable[Line]: ...

    def json(self) -> dict[str, Any]: ...


@dataclass
class PlainView:
    """A result with no Markdown of its own. `lines` is not read unless text is asked for."""

    lines: Iterable[Line]
    data: dict[str, Any]

    def text(self) -> list[Line]:
        self.lines = list(self.lines)  # a job summary reads them too
        return self.lines

    def json(self) -> dict[str, Any]:
        return self.data


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def table(header: Sequence[str], rows: Iterable[tuple[Sequence[str], Style]]) -> Iterator[Line]:
    every = [(header, Style.BOLD), *rows]
    widths = [max(len(cells[column]) for cells, _ in every) for column in range(len(header))]
    for cells, style in every:
        yield Line("  ".join(map(str.ljust, cells, widths)).rstrip(), style)
