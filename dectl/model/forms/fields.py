"""An object, or a part of one, as the cluster will hold it: with the platform's defaults."""

from collections.abc import Iterator, Mapping
from typing import Any

from dectl.model.files.desired import Document
from dectl.model.forms.shapes import SET, Keyed, Record, Texts, Value


class UnknownFieldError(Exception):
    """Its arguments are the name, and the names that there are. No KeyError, which `get` hides."""


class NoItems(list[Any]):
    """A list that is not set."""


class NoEntries(dict[str, str]):
    """A map that is not set."""


def is_unset(value: object) -> bool:
    """Whether it only stands in, so that a rule can look inside without asking first."""
    return isinstance(value, NoItems | NoEntries | Fields) and not value


class Fields(Mapping[str, Any]):
    """Filled in as it is read. It tells a field that is not set from one that does not exist."""

    def __init__(self, shape: Record, given: Document) -> None:
        self._shape = shape
        self.given = given

    def __getitem__(self, name: str) -> Any:
        if (shape := self._shape.fields.get(name)) is None:
            raise UnknownFieldError(str(name), list(self._shape.fields))
        given, is_ruled_out = self.given.get(name), name in self._shape.absent(self.given)
        match shape:
            case Value():
                value = None if is_ruled_out else shape.document(shape.canonical(given))
                if value is not None:
                    return value
                if shape.spell is SET.spell:
                    return NoItems()
                if shape.implied is not None:
                    return shape.implied
            case Record() if not is_ruled_out:
                return Fields(shape, given or {})
            case Keyed():
                return [Fields(shape.item, item) for item in given or ()] or NoItems()
            case Texts(pair=tuple(keys)):
                pair = Record(dict.fromkeys(keys, Value(default="")))
                items = shape.document(shape.canonical(given))
                return [Fields(pair, item) for item in items] or NoItems()
            case Texts():
                return shape.canonical(given) or NoEntries()
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in self._shape.fields if name in self)

    def __contains__(self, name: object) -> bool:
        return not is_unset(self.get(str(name), NoItems()))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
