"""Markdown that fits one GitHub comment, and shows users' text only as code."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

from dectl.report.actions import inert
from dectl.report.lines import Line, counted, printable

LIMIT_BYTES = 65_000
"""GitHub takes 65,536 characters; the rest is left for a workflow to add a link."""

_LONGEST_LINE = 1000
_RESERVED = 200  # for the title of the details, and the notice that ends them
_SEE_THE_REST = "`-o text` and `-o json` show everything."


@dataclass(frozen=True)
class Section:
    """Lines in a code block. The title is dectl's own words; the rest may be anyone's."""

    title: str
    lines: Sequence[str] = ()
    brief: Sequence[str] = ()
    """Shorter lines to show instead, if `lines` do not all fit."""
    subject: str = ""
    graph: Sequence[str] = ()
    language: str = "text"
    folded: bool = False
    count: int | None = None
    """How many things it lists, shown after the title."""

    def within(self, room: int) -> str:
        """Render as much as `room` bytes hold, and say what was cut."""
        if size(whole := self._render()) <= room:
            return whole
        lines = self.brief or self.lines
        dropped = ["the graph"] if self.graph else []
        if self.brief:
            dropped.append("the reasons")

        def first(count: int) -> str:
            more = [counted(len(lines) - count, "more line")] if count < len(lines) else []
            notice = f"_Cut to fit: {' and '.join(dropped + more)}._ {_SEE_THE_REST}"
            return replace(self, lines=lines[:count], graph=())._render(notice)

        counts = range(1, min(len(lines), room) + 1)
        return first(bisect_right(counts, room, key=lambda count: size(first(count))))

    def _render(self, notice: str = "") -> str:
        code = _fence(map(_clipped, self.lines), self.language) if self.lines else ""
        graph = _fence(self.graph, "mermaid") if self.graph else ""
        title = self.title if self.count is None else f"{self.title} ({self.count})"
        if not self.folded:
            return _blocks(title and f"#### {title}", code, graph, notice)
        subject = self.subject and f"<code>{html.escape(_clipped(self.subject))}</code>: "
        opening = f"<details><summary>{subject}{title}</summary>"
        return _blocks(opening, code, graph, notice, "</details>")


@dataclass(frozen=True)
class Page:
    """One comment.

    The totals always show, the sections share the room, and details get the rest.
    """

    totals: str = ""
    sections: Sequence[Section] = ()
    details: Sequence[Section] = ()

    def render(self, heading: str) -> str:
        top = _blocks(heading, self.totals and f"**{self.totals}**")
        room = LIMIT_BYTES - _RESERVED - size(top)
        sections = _sharing(
            [section for section in self.sections if section.lines or section.graph], room
        )
        details = _as_many_as_fit(self.details, room - size(sections))
        title = _blocks("#### Detail") if sections and details else ""
        return (top + sections + title + details).rstrip() + "\n"


@runtime_checkable
class HasPage(Protocol):
    """A view with Markdown of its own."""

    def page(self) -> Page: ...


def texts(lines: Iterable[Line]) -> list[str]:
    return [line.text for line in lines]


def code_span(text: str) -> str:
    text = _clipped(text)
    ticks = _ticks_around(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def size(text: str) -> int:
    return len(text.encode())


def _sharing(sections: Sequence[Section], room: int) -> str:
    """Render the sections in equal shares of `room`. What a small one leaves goes to the rest."""
    rendered = [section.within(room) for section in sections]
    by_size = sorted(range(len(sections)), key=lambda index: size(rendered[index]))
    for served, index in enumerate(by_size):
        rendered[index] = sections[index].within(room // (len(sections) - served))
        room -= size(rendered[index])
    return "".join(rendered)


def _as_many_as_fit(details: Sequence[Section], room: int) -> str:
    most = LIMIT_BYTES // min(len(details) or 1, 4)  # one large object must not hide all others
    shown = ""
    for count, detail in enumerate(details):
        longer = shown + detail.within(min(most, room) if count == 0 else most)
        if size(longer) > room:
            rest = counted(len(details) - count, "more object")
            return f"{shown}_Cut to fit: the detail of {rest}._ {_SEE_THE_REST}"
        shown = longer
    return shown


def _blocks(*blocks: str) -> str:
    return "".join(f"{block}\n\n" for block in blocks if block)


def _fence(lines: Iterable[str], language: str) -> str:
    body = "\n".join(lines).rstrip("\n")
    ticks = _ticks_around(body, 3)
    return f"{ticks}{language}\n{body}\n{ticks}"


def _ticks_around(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _clipped(text: str) -> str:
    """Make a line safe to show, and cut the middle out of a long one, as both its ends matter."""
    # Parsers cap the length of a fence, so a long run of backticks could not be enclosed.
    text = re.sub("`{20}(?=`)", r"\g<0> ", inert(printable(text)))
    excess, half = len(text) - _LONGEST_LINE, _LONGEST_LINE // 2
    if excess <= 0:
        return text
    return f"{text[:half]} [{counted(excess, 'character')} cut] {text[-half:]}"
