"""Matches handlers to the functions that pipelines name, by their names alone."""

import operator
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from dectl.commands.init.handlers import Handler

# File and folder names that do not say which function this is.
_GENERIC = frozenset({"main", "handler", "app", "src", "code", "function", "index"})


def candidates(
    functions: Collection[str], handlers: Collection[Handler], root_name: str
) -> dict[str, list[Handler]]:
    """The handlers that fit each function best. Equal names go before names that only overlap."""
    fitting: dict[str, list[Handler]] = {function: [] for function in functions}
    for fits in (operator.eq, _one_holds_the_other):
        taken = {handler for chosen in fitting.values() for handler in chosen}
        names = {each: _words(_name(each, root_name)) for each in handlers if each not in taken}
        for function in functions:
            if not fitting[function]:
                fitting[function] = [h for h, name in names.items() if fits(_words(function), name)]
    return fitting


def certain(fitting: dict[str, list[Handler]]) -> dict[str, Handler]:
    """The functions that only one handler fits, where it fits no other function."""
    claimed = [handler for handlers in fitting.values() for handler in handlers]
    return {
        function: handlers[0]
        for function, handlers in fitting.items()
        if len(handlers) == 1 and claimed.count(handlers[0]) == 1
    }


def _name(handler: Handler, root_name: str) -> str:
    """The last part of the handler's path that is not generic: ocr, for ocr/src/main.py."""
    parts = PurePosixPath(handler.file).with_suffix("").parts
    return next((part for part in reversed(parts) if part not in _GENERIC), root_name)


def _words(name: str) -> str:
    """A name in lower case, with a space on each side of every word."""
    return " ".join(["", *re.findall(r"[^\W_]+", name.lower()), ""])


def _one_holds_the_other(one: str, other: str) -> bool:
    return bool(one.strip() and other.strip()) and (one in other or other in one)
