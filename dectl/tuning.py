"""What the `dectl` program, and never the library, changes in its interpreter to be fast."""

import dataclasses
import gc
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_ALLOCATIONS_IN_ONE_READING = 1_000_000
_READING_ONCE = frozenset({"plan", "drift"})


def tune(command: str = "") -> None:
    # Importing and parsing make many objects and few cycles to collect.
    # A command that reads once keeps nearly all of them until it ends.
    is_brief = command in _READING_ONCE
    gc.set_threshold(_ALLOCATIONS_IN_ONE_READING if is_brief else _ALLOCATIONS_BETWEEN_COLLECTIONS)
    # httpx does without its own command line, which would import click, rich and pygments.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    # Until 3.13, Python compiles six methods for each dataclass: a tenth of a small plan.
    if create := getattr(dataclasses, "_create_fn", None):
        vars(dataclasses)["_create_fn"] = partial(_compiled_on_first_call, create)


def _compiled_on_first_call(
    create: Callable[..., Any], name: str, *parts: Any, **scope: Any
) -> Any:
    """Only for our own classes, whose signatures nothing inspects."""
    if not (scope.get("globals") or {}).get("__name__", "").startswith("dectl."):
        return create(name, *parts, **scope)
    compiled = cache(partial(create, name, *parts, **scope))

    def stand_in(self: object, /, *args: Any, **keywords: Any) -> Any:
        for cls in type(self).__mro__:
            if vars(cls).get(name) is stand_in:
                setattr(cls, name, compiled())
        return compiled()(self, *args, **keywords)

    stand_in.__name__ = name
    return stand_in
