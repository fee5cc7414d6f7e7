"""Works out the fewest edits that make a document mean the same as a canonical form."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dectl.model.address import Kind
from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.pipeline import AUTOSCALING, RESOURCES
from dectl.model.forms.shapes import Keyed, Shape, Spec, Struct, Texts


class Edit(NamedTuple):
    """One value to set or remove in a document."""

    path: DocumentPath = ()
    field: tuple[str, ...] = ()
    """The same place, with list items by name instead of by index."""
    value: Any = None
    """The new value. None removes the key, unless `writes_null` is set."""
    writes_null: bool = False
    """Whether to write None as an explicit null, which declines a default."""

    @property
    def removes(self) -> bool:
        return self.value is None and not self.writes_null

    def at(self, step: str | int, name: str | None = None, value: Any = None) -> "Edit":
        """An edit one step further down. `name` is the item's name if `step` is an index."""
        return Edit((*self.path, step), (*self.field, str(name or step)), value)


def shortest_document(kind: Kind, spec: Spec) -> Document:
    """The document for a canonical form, without the values that are the platform's defaults."""
    document: Document = shortest(KINDS[kind].fields, spec)
    return document


def edits(kind: Kind, document: Document, wanted: Spec) -> list[Edit]:
    """The edits that turn `document` into `wanted`, in an order that keeps their indexes valid."""
    return _edits(KINDS[kind].fields, document, wanted, Edit())


def _edits(shape: Shape, given: Any, wanted: Any, place: Edit) -> list[Edit]:
    """The edits for one value. `place` is an edit without a value, which says where it is."""
    if shape.canonical(given) == wanted:
        return []
    if wanted is None:
        return [place]
    if not given and isinstance(wanted, dict):
        added = shortest(shape, wanted)
        return [place._replace(value=added)] if added else []
    if isinstance(shape, Struct):
        changes = list(_record_edits(shape, given, wanted, place))
    elif isinstance(shape, Keyed):
        changes = list(_keyed_edits(shape, given, wanted, place))
    elif isinstance(shape, Texts):
        changes = list(_text_edits(shape, given, wanted, place))
    elif isinstance(wanted, tuple) and given:
        changes = list(_set_edits(given, wanted, place))
    else:
        return [place._replace(value=shape.document(wanted))]
    removes_everything = len(changes) == len(given) and all(
        edit.value is None and edit.path[:-1] == place.path for edit in changes
    )
    return [place] if removes_everything and isinstance(place.path[-1], str) else changes


def shortest(shape: Shape, value: Any) -> Any:
    """Like `shortest_document`, for a value of any shape."""
    return shape.document(_without_defaults(shape, value))


def _without_defaults(shape: Shape, value: Any) -> Any:
    """Drop the platform's defaults, except that an `autoscaling` section keeps its metric."""
    short = shape.without_defaults(value)
    if shape is AUTOSCALING:
        return short and short | {"metric": value["metric"]}
    if shape is RESOURCES and "autoscaling" in value.keys() - RESOURCES.canonical(short).keys():
        # Next to a deprecated factor, even a default section matters: it overrides the factor.
        return short | {"autoscaling": {"metric": value["autoscaling"]["metric"]}}
    if isinstance(shape, Keyed):
        return {key: _without_defaults(shape.item, item) for key, item in value.items()}
    if isinstance(shape, Struct):
        parts = shape.fields.items()
        return {name: _without_defaults(part, value[name]) for name, part in parts if name in short}
    return short


def _record_edits(shape: Struct, given: Document, wanted: Spec, place: Edit) -> Iterator[Edit]:
    current = shape.canonical(given)
    changes = [
        edit
        for name, part in shape.fields.items()
        if current.get(name) != wanted.get(name)
        for edit in _edits(part, given.get(name), wanted.get(name), place.at(name))
    ]
    # Remove keys last, since a mapping that is empty for a moment would be rewritten as `{}`.
    yield from sorted(changes, key=lambda edit: edit.value is None and edit.path[:-1] == place.path)


def _keyed_edits(shape: Keyed, given: Sequence[Any], wanted: Spec, place: Edit) -> Iterator[Edit]:
    """The edits for a list whose items are matched by a key, such as deployments."""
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


def _text_edits(shape: Texts, given: Any, wanted: Spec, place: Edit) -> Iterator[Edit]:
    """The edits for named texts, written as a mapping or as a list of name and value."""
    current = shape.canonical(given)
    names = list(current | wanted)
    for index, name in enumerate(names):
        if name not in wanted or current.get(name) == wanted[name]:
            continue
        if not shape.pair:
            yield place.at(name, value=wanted[name])
        elif name in current:
            item = place.at(index, name, wanted[name])
            yield item._replace(path=(*item.path, shape.pair[1]))
        else:
            yield place.at(index, name, shape.document({name: wanted[name]})[0])
    for index, name in reversed(list(enumerate(names))):
        if name not in wanted:
            yield place.at(index if shape.pair else name, name)


def _set_edits(given: Sequence[str], wanted: Sequence[str], place: Edit) -> Iterator[Edit]:
    """The edits for a list that is a set. A new member takes the place of a removed one."""
    gone = [index for index, member in enumerate(given) if member not in wanted]
    new = [member for member in wanted if member not in given]
    free_indexes = [*gone, *range(len(given), len(given) + len(new))]
    for index, member in zip(free_indexes, new, strict=False):
        yield Edit((*place.path, index), place.field, member)
    for index in reversed(gone[len(new) :]):
        yield Edit((*place.path, index), place.field)
