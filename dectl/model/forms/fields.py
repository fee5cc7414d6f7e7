"""An object, or a part of one, as the cluster will hold it: with the platform's defaults."""

from collections.abc import Iterator, Mapping
from typing import Any

from dectl.model.files.desired import Document
from dectl.model.forms.shapes import SET, Keyed, Struct, Texts, Value


class UnknownFieldError(Exception):
    """A field does not exist. The arguments are its name, and the names that do exist.

    This is not a `KeyError`, because `get` would hide that.
    """


class NoItems(list[Any]):
    """A list that is not set."""


class NoEntries(dict[str, str]):
    """A map that is not set."""


def is_unset(value: object) -> bool:
    """Whether a value is an empty stand-in, which lets a rule look inside a field that is unset."""
    return isinstance(value, NoItems | NoEntries | Fields) and not value


class Fields(Mapping[str, Any]):
    """An object's fields with their defaults. Reading one that does not exist is an error."""

    def __init__(self, shape: Struct, given: Document) -> None:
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
            case Struct() if not is_ruled_out:
                return Fields(shape, given or {})
            case Keyed():
                return [Fields(shape.item, item) for item in given or ()] or NoItems()
            case Texts(pair=tuple(keys)):
                pair = Struct(dict.fromkeys(keys, Value(default="")))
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
