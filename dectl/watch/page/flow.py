"""A pipeline laid out from left to right, in pixels.

Nodes take the even columns, and the labels of links the odd ones. A link has a slot of its own in
each column that it crosses, so it never runs through a node. A loop returns below everything.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean
from textwrap import wrap

from dectl.model.address import Kind
from dectl.report.flow import FlowGraph, Link, Node

_LETTER_WIDTH = 7  # at least the width of a letter in the style sheet's monospace font
_LONGEST, _LONGEST_TAG = 34, 48
_NODE_HEIGHT = 40
_NODE_LINE = 14
_LINE = 16
_GAP = 28
_SPACE = 8
_ARROW = 6


@dataclass(eq=False)
class Box:
    """A node or a label. A box without lines only reserves room for a link to pass."""

    lines: Sequence[str] = ()
    kind: str = "label"
    title: str = ""
    is_canary: bool = False
    x: int = 0
    y: int = 0
    """The box's vertical middle."""
    sources: list["Box"] = field(default_factory=list)
    width: int = field(init=False)
    height: int = field(init=False)

    def __post_init__(self) -> None:
        is_label = self.kind == "label"
        letters = max(map(len, self.lines), default=0)
        self.width = letters and letters * _LETTER_WIDTH + (8 if is_label else 28)
        self.height = (
            _LINE * len(self.lines) + 2
            if is_label
            else _NODE_HEIGHT + _NODE_LINE * (len(self.lines) - 2)
        )

    @property
    def right(self) -> int:
        return self.x + self.width


@dataclass(frozen=True)
class Drawing:
    width: int
    height: int
    nodes: Sequence[Box]
    labels: Sequence[Box]
    paths: Sequence[str]
    description: str


def draw(flow: FlowGraph) -> Drawing | None:
    nodes = {each.name: _node(each) for each in flow.nodes}
    if not nodes:
        return None
    links = flow.links
    triggers_first = sorted(nodes, key=lambda name: nodes[name].kind != Kind.TRIGGER)
    loops = _loops(triggers_first, links)
    forward = [each for each in links if (each.source, each.destination) not in loops]
    column = _columns(triggers_first, forward)

    columns: list[list[Box]] = [[] for _ in range(max(column.values()) + 1)]
    for name, node in nodes.items():
        columns[column[name]].append(node)
    routes = []
    for link in forward:
        crossed = range(column[link.source] + 1, column[link.destination])
        slots = [_label(link) if index == crossed[0] else Box() for index in crossed]
        for index, slot in zip(crossed, slots, strict=True):
            columns[index].append(slot)
        routes.append([nodes[link.source], *slots, nodes[link.destination]])
        for start, end in pairwise(routes[-1]):
            end.sources.append(start)
    width, height = _place(columns, margin=_GAP // 2 + 1 if loops else 1)

    paths = list(map(_path, routes))
    labels = [route[1] for route in routes]
    for link in links:
        if (link.source, link.destination) in loops:
            start, end, label = nodes[link.source], nodes[link.destination], _label(link)
            label.x = max((end.x + start.right - label.width) // 2, 0)
            label.y = height + _SPACE + label.height // 2
            width, height = max(width, label.right), height + _SPACE + label.height + 1
            paths.append(_loop_path(start, end, label.y))
            labels.append(label)
    sentences = [*(node.title for node in nodes.values()), *map(_sentence, links)]
    shown = [label for label in labels if label.lines]
    return Drawing(width, height, [*nodes.values()], shown, paths, ". ".join(sentences))


def _node(node: Node) -> Box:
    source = node.image or str(node.address)
    title = f"{node.name}: {source}"
    if node.is_canary:
        source += " · canary"
        title += ", a canary"
    lines = [_shorten(node.name), *_image_lines(source)]
    return Box(lines, node.address.kind, title, node.is_canary)


def _label(link: Link) -> Box:
    return Box(list(map(_shorten, _conditions(link))), title=_sentence(link))


def _conditions(link: Link) -> list[str]:
    return [f"{key} = {value}" for key, value in link.when.items()]


def _sentence(link: Link) -> str:
    when = " and ".join(_conditions(link))
    return f"{link.source} to {link.destination}" + (when and f" when {when}")


def _image_lines(image: str) -> list[str]:
    """Split an image's name into lines. A long name is shortened, but its tag never is."""
    repository, colon, tag = image.rpartition(":")
    if len(image) <= _LONGEST or not colon:
        return [_shorten(image)]
    return [_shorten(repository + colon), *wrap(tag, _LONGEST_TAG, break_on_hyphens=False)]


def _shorten(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:12]}…{text[13 - _LONGEST :]}"


def _loops(names: Sequence[str], links: Sequence[Link]) -> set[tuple[str, str]]:
    """The links that close a cycle, found by a depth-first search from the triggers."""
    targets = defaultdict(list)
    for link in links:
        targets[link.source].append(link.destination)
    seen: set[str] = set()
    loops: set[tuple[str, str]] = set()
    path: dict[str, Iterator[str]] = {"": iter(names)}
    while path:
        here = next(reversed(path))
        target = next(path[here], None)
        if target is None:
            del path[here]
        elif target in path:
            loops.add((here, target))
        elif target not in seen:
            seen.add(target)
            path[target] = iter(targets[target])
    return loops


def _columns(names: Sequence[str], links: Sequence[Link]) -> dict[str, int]:
    sources: dict[str, list[str]] = {name: [] for name in names}
    for link in links:
        sources[link.destination].append(link.source)
    column: dict[str, int] = {}
    for name in TopologicalSorter(sources).static_order():
        column[name] = max((column[source] + 2 for source in sources[name]), default=0)
    return column


def _place(columns: Sequence[list[Box]], margin: int) -> tuple[int, int]:
    """Set the position of each box, and return the width and height of the drawing.

    A box is placed as close to the height of its sources as its neighbours allow.
    """
    x = margin
    for boxes in columns:
        wanted = {box: fmean([each.y for each in box.sources] or [0]) for box in boxes}
        width = max(box.width for box in boxes)
        floor = float("-inf")
        for box in sorted(boxes, key=wanted.__getitem__):
            box.x, box.width = x, width
            box.y = round(max(wanted[box], floor + box.height / 2))
            floor = box.y + box.height / 2 + _SPACE
        pushed = round(fmean(box.y - wanted[box] for box in boxes))
        for box in boxes:
            box.y -= pushed
        x += width + _GAP
    everything = [box for boxes in columns for box in boxes]
    top = min(box.y - box.height // 2 for box in everything) - 1
    for box in everything:
        box.y -= top
    return x - _GAP + margin, max(box.y + box.height // 2 for box in everything) + 1


def _path(route: Sequence[Box]) -> str:
    steps = [f"M{route[0].right} {route[0].y}"]
    for start, end in pairwise(route):
        x = end.x - _ARROW if end is route[-1] else end.x
        bend = (start.right + x) // 2
        steps.append(f"H{start.right}C{bend} {start.y} {bend} {end.y} {x} {end.y}")
    return "".join(steps) + "h1"


def _loop_path(start: Box, end: Box, lane: int) -> str:
    """The SVG path of a loop. It goes down and up between the columns, where no box is."""
    return (
        f"M{start.right} {start.y + 10}h2q6 0 6 6V{lane - 6}q0 6 -6 6"
        f"H{end.x - 8}q-6 0 -6 -6V{end.y + 16}q0 -6 6 -6h{9 - _ARROW}"
    )
