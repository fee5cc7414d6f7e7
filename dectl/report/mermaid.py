"""Pipelines as Mermaid flowcharts, with what changed marked in words and in colour."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import count, product
from typing import Any

from dectl.model.address import Address
from dectl.model.forms.pipeline import function_of, trigger_of
from dectl.model.forms.shapes import Spec
from dectl.report.lines import Line, printable
from dectl.report.markdown import Page, Section

_COLOURS = {"added": "#2da44e", "changed": "#bf8700", "removed": "#cf222e"}
_NODES = {
    "triggers": (trigger_of, '(["{}"])'),
    "function_deployments": (function_of, '["{}"]'),
}
_LONGEST_LABEL = 80
# Whatever Mermaid, or the Markdown and HTML that it reads in labels, could take for syntax.
# It finds `direction TB` even inside quotes.
_SYNTAX = re.compile(r"[^\w /-]|_|^[ -]|(?<=direction) ")


@dataclass(frozen=True)
class Flow:
    """Two versions of a pipeline; None where it does not exist."""

    before: Spec | None
    after: Spec | None
    edited: Collection[tuple[str, ...]] = ()
    """The entries of the manifest that differ, as (section, key)."""
    changed_inputs: Collection[Address] = ()
    """The functions and triggers that change along with it."""

    def entries(self, section: str) -> Iterator[tuple[str, Spec, str | None]]:
        """Yield the key, content and mark of each entry that either version has."""
        old: Spec = self.before["manifest"][section] if self.before else {}
        new: Spec = self.after["manifest"][section] if self.after else {}
        for key, entry in (old | new).items():
            if key not in old or key not in new:
                yield key, entry, "added" if key in new else "removed"
            else:
                follows = section in _NODES and _NODES[section][0](entry) in self.changed_inputs
                yield key, entry, "changed" if follows or (section, key) in self.edited else None


@dataclass(frozen=True)
class GraphView:
    pipelines: Mapping[Address, Spec]

    def text(self) -> Iterator[Line]:
        return map(Line, self._lines())

    def json(self) -> dict[str, Any]:
        return {"pipelines": list(map(str, self.pipelines)), "mermaid": "\n".join(self._lines())}

    def page(self) -> Page:
        graphs = [
            Section("flow", subject=str(address), graph=flowchart(Flow(spec, spec)), folded=True)
            for address, spec in self.pipelines.items()
        ]
        return Page("" if graphs else "No pipelines.", details=graphs)

    def _lines(self) -> Iterator[str]:
        yield "flowchart LR"
        numbers = count()
        for index, (address, spec) in enumerate(self.pipelines.items()):
            yield f'  subgraph p{index}["{_label(str(address))}"]'
            yield "    direction LR"
            yield from (f"    {line}" for line in _statements(Flow(spec, spec), numbers))
            yield "  end"


def flowchart(flow: Flow) -> list[str]:
    statements = list(_statements(flow, count()))
    statements += [
        f"classDef {mark} stroke:{colour},stroke-width:3px"
        for mark, colour in _COLOURS.items()
        if any(statement.endswith(f":::{mark}") for statement in statements)
    ]
    return ["flowchart LR", *(f"  {statement}" for statement in statements)] if statements else []


def _statements(flow: Flow, numbers: Iterator[int]) -> Iterator[str]:
    """Yield the nodes and the links. Node ids are numbers, so that no name can act as syntax."""
    ids: dict[str, str] = {}
    for section, (source_of, shape) in _NODES.items():
        for name, entry, mark in flow.entries(section):
            ids[name] = f"n{next(numbers)}"
            source = source_of(entry)
            texts = [name] if source.name == name else [name, str(source)]
            if "image_tag" in entry:
                texts.append(f"image {entry['image_tag']}")
            yield ids[name] + shape.format(_caption(texts, mark)) + (f":::{mark}" if mark else "")
    for _, link, mark in flow.entries("links"):
        conditions = link.get("conditional_trigger_labels", {})
        label = _caption([f"{key} is {value}" for key, value in conditions.items()], mark)
        arrow = {None: "-->", "removed": "-.->"}.get(mark, "==>") + (label and f'|"{label}"|')
        for start, end in product(link.get("source", ()), link.get("destination", ())):
            if start in ids and end in ids:  # a pipeline saved in the UI may have loose ends
                yield f"{ids[start]} {arrow} {ids[end]}"


def _caption(texts: list[str], mark: str | None) -> str:
    lines = [_label(text) for text in texts]
    if mark:
        lines.append(f"({mark})")
    return "<br>".join(lines)


def _label(text: str) -> str:
    text = printable(text)
    if len(text) > _LONGEST_LABEL:
        text = text[:_LONGEST_LABEL] + "..."
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", text)
