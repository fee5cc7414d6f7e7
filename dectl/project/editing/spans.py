"""Finds where each value of a YAML or JSON text starts and ends."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from dectl.project.documents.parsing import LOADER

_SURROGATE = re.compile(r"\\ud[89a-f]", re.IGNORECASE)
_UP_TO_DASH = re.compile(r"(?>(?:#.*|[&!]\S*|\s)*)-")


class Entry(NamedTuple):
    """One key of a mapping, or one item of a list."""

    step: str | int
    start: int
    """The offset of the key, or of the dash of a block list's item."""
    value: "Span"


@dataclass(frozen=True)
class Span:
    """The stretch of text that one value takes.

    Unlike a PyYAML node, an alias has its own span, and a span ends at its last character and not
    at the next token.
    """

    event: Any
    end: int
    entries: tuple[Entry, ...] = ()

    @property
    def start(self) -> int:
        return int(self.event.start_mark.index)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_collection(self) -> bool:
        return isinstance(self.event, yaml.CollectionStartEvent)

    @property
    def is_flow(self) -> bool:
        return self.is_collection and bool(self.event.flow_style)

    @property
    def style(self) -> str:
        """A scalar's quote or block indicator (`|`, `>`), or "" for a plain one."""
        return getattr(self.event, "style", None) or ""

    def entry(self, step: str | int) -> Entry | None:
        return next((entry for entry in self.entries if entry.step == step), None)


class Outline(NamedTuple):
    root: Span
    aliased: dict[str, Span]
    """The span of each anchor that some alias refers to, by name."""


def outline(text: str, document: int) -> Outline:
    """The spans of the document at this index in `text`."""
    # libyaml refuses JSON's escaped surrogates, so swap in an escape of the same length.
    events = yaml.parse(_SURROGATE.sub(r"\\u00", text), Loader=LOADER)
    starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
    root = [_span(next(events), events, text) for _ in starts][document]
    spans = list(_descendants(root))
    aliases = [span for span in spans if isinstance(span.event, yaml.AliasEvent)]
    used = {span.event.anchor for span in aliases}
    anchored = (span for span in spans if span.event.anchor in used and span not in aliases)
    return Outline(root, {span.event.anchor: span for span in anchored})


def _span(event: Any, events: Iterator[Any], text: str) -> Span:
    """The span that starts with `event`. It consumes the events of everything inside."""
    start = event.start_mark.index
    if not isinstance(event, yaml.CollectionStartEvent):
        return Span(event, start + len(text[start : event.end_mark.index].rstrip(" \t\r\n")))
    entries: list[Entry] = []
    end = start
    while not isinstance(following := next(events), yaml.CollectionEndEvent):
        child = _span(following, events, text)
        if isinstance(event, yaml.MappingStartEvent):
            key = getattr(following, "value", "")
            entries.append(Entry(key, child.start, _span(next(events), events, text)))
        else:
            dash = None if event.flow_style else _UP_TO_DASH.match(text, end)
            entries.append(Entry(len(entries), dash.end() - 1 if dash else child.start, child))
        end = entries[-1].value.end
    closing: Any = following.end_mark
    return Span(event, closing.index if event.flow_style else end, tuple(entries))


def _descendants(span: Span) -> Iterator[Span]:
    yield span
    for entry in span.entries:
        yield from _descendants(entry.value)
