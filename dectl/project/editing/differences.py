"""The fewest edits that make a document mean what a canonical form says."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dectl.model.address import Kind
from dectl.model.canonical import Spec
from dectl.model.desired import Document, DocumentPath
from dectl.model.kinds import KINDS
from dectl.model.kinds.pipeline import AUTOSCALING, RESOURCES
from dectl.model.shapes import Keyed, Record, Shape, Texts


class Edit(NamedTuple):
    path: DocumentPath = ()
    field: tuple[str, ...] = ()
    """The same place by names, which stay true as items come and go."""
    value: Any = None
    """None removes what is there."""
    writes_null: bool = False
    """Or else None is written, which declines a default."""

    @property
    def removes(self) -> bool:
        return self.value is None and not self.writes_null

    def at(self, step: str | int, name: str | None = None, value: Any = None) -> "Edit":
        return Edit((*self.path, step), (*self.field, str(name or step)), value)


def shortest_document(kind: Kind, spec: Spec) -> Document:
    document: Document = shortest(KINDS[kind].fields, spec)
    return document


def edits(kind: Kind, document: Document, wanted: Spec) -> list[Edit]:
    """Made in this order, no edit moves a place that a later one names."""
    return _edits(KINDS[kind].fields, document, wanted, Edit())


def _edits(shape: Shape, given: Any, wanted: Any, place: Edit) -> list[Edit]:
    if shape.canonical(given) == wanted:
        return []
    if wanted is None:
        return [place]
    if not given and isinstance(wanted, dict):
        added = shortest(shape, wanted)
        return [place._replace(value=added)] if added else []
    if isinstance(shape, Record):
        found = list(_record(shape, given, wanted, place))
    elif isinstance(shape, Keyed):
        found = list(_keyed(shape, given, wanted, place))
    elif isinstance(shape, Texts):
        found = list(_texts(shape, given, wanted, place))
    elif isinstance(wanted, tuple) and given:
        found = list(_members(given, wanted, place))
    else:
        return [place._replace(value=shape.document(wanted))]
    empties = len(found) == len(given) and all(
        edit.value is None and edit.path[:-1] == place.path for edit in found
    )
    return [place] if empties and isinstance(place.path[-1], str) else found


def shortest(shape: Shape, value: Any) -> Any:
    return shape.document(_trimmed(shape, value))


def _trimmed(shape: Shape, value: Any) -> Any:
    """Without defaults, except that an `autoscaling` section must name its metric."""
    short = shape.without_defaults(value)
    if shape is AUTOSCALING:
        return short and short | {"metric": value["metric"]}
    if shape is RESOURCES and "autoscaling" in value.keys() - RESOURCES.canonical(short).keys():
        # Beside a deprecated factor, even the default says something: it overrides the factor.
        return short | {"autoscaling": {"metric": value["autoscaling"]["metric"]}}
    if isinstance(shape, Keyed):
        return {key: _trimmed(shape.item, item) for key, item in value.items()}
    if isinstance(shape, Record):
        parts = shape.fields.items()
        return {name: _trimmed(part, value[name]) for name, part in parts if name in short}
    return short


def _record(shape: Record, given: Document, wanted: Spec, place: Edit) -> Iterator[Edit]:
    meant = shape.canonical(given)
    found = [
        edit
        for name, part in shape.fields.items()
        if meant.get(name) != wanted.get(name)
        for edit in _edits(part, given.get(name), wanted.get(name), place.at(name))
    ]
    # Keys go last: a mapping that is emptied on the way would turn into flow style.
    yield from sorted(found, key=lambda edit: edit.value is None and edit.path[:-1] == place.path)


def _keyed(shape: Keyed, given: Sequence[Any], wanted: Spec, place: Edit) -> Iterator[Edit]:
    unmatched, changed = list(wanted.values()), {}
    for index, item in enumerate(map(shape.item.canonical, given)):
        if item in unmatched:
            unmatched.remove(item)
        else:
            changed[index] = shape.key(item)
    removals = []
    for index, key in changed.items():
        if match := next((item for item in unmatched if shape.key(item) == key), None):
            unmatched.remove(match)
            yield from _edits(shape.item, given[index], match, place.at(index, key))
        else:
            removals.append(place.at(index, key))
    for index, item in enumerate(unmatched, len(given)):
        yield place.at(index, shape.key(item), shortest(shape.item, item))
    yield from reversed(removals)


def _texts(shape: Texts, given: Any, wanted: Spec, place: Edit) -> Iterator[Edit]:
    meant = shape.canonical(given)
    names = list(meant | wanted)
    for index, name in enumerate(names):
        if name not in wanted or meant.get(name) == wanted[name]:
            continue
        if not shape.pair:
            yield place.at(name, value=wanted[name])
        elif name in meant:
            item = place.at(index, name, wanted[name])
            yield item._replace(path=(*item.path, shape.pair[1]))
        else:
            yield place.at(index, name, shape.document({name: wanted[name]})[0])
    for index, name in reversed(list(enumerate(names))):
        if name not in wanted:
            yield place.at(index if shape.pair else name, name)


def _members(given: Sequence[str], wanted: Sequence[str], place: Edit) -> Iterator[Edit]:
    gone = [index for index, member in enumerate(given) if member not in wanted]
    new = [member for member in wanted if member not in given]
    free = [*gone, *range(len(given), len(given) + len(new))]
    for index, member in zip(free, new, strict=False):
        yield Edit((*place.path, index), place.field, member)
    for index in reversed(gone[len(new) :]):
        yield Edit((*place.path, index), place.field)
