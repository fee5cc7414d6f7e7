"""Estimates the cost of the template operations whose work can far exceed their input.

Python cannot interrupt such an operation, so its cost in characters is estimated beforehand. Each
estimate takes the same arguments, under the same names, as the filter, test, operator or string
method that the tables at the end map to it.
"""

import re
from collections.abc import Callable
from typing import Any

from dectl.project.limits import MAX_DIGITS, VALUE_COST, TooLargeError, size_of

_STEPS_PER_CHARACTER = 1_000
_FIELD = re.compile(r"%(?>(?:\([^()]*+\))?)([-+ #.*\d]*+)")


def _padded(value: Any, width: int = 0, *_: Any) -> int:
    return width


def _batched(value: Any, linecount: int, fill_with: Any = None) -> int:
    return 0 if fill_with is None else VALUE_COST * linecount


def _indented(s: Any, width: int | str = 4, *_: Any, **__: Any) -> int:
    return (len(str(s).splitlines()) + 1) * (len(width) if isinstance(width, str) else width)


def _json(value: Any, indent: int | str | None = None) -> int:
    return _indented("", indent or 0) * (size_of(value) // VALUE_COST)


def _joined(value: Any, d: Any = "", attribute: Any = None) -> int:
    return len(value) * len(str(d))


def _replaced(s: Any, old: Any, new: Any, count: int | None = None) -> int:
    return str(s).count(str(old)) * len(str(new))


def _searched(value: Any, chars: Any = None, *_: Any, **named: Any) -> int:
    return size_of(value) * size_of(chars or named) // _STEPS_PER_CHARACTER


def _quadratic(value: Any) -> int:
    return _searched(value, value)


def _wrapped(s: str, *options: Any, **named: Any) -> int:
    breaks = [len(option) for option in (*options, *named.values()) if isinstance(option, str)]
    return _quadratic(s) + len(s) * sum(breaks)


def _summed(iterable: Any, attribute: Any = None, start: Any = 0) -> int:
    return _quadratic(iterable) // VALUE_COST if isinstance(start, list | tuple) else 0


def _repeated(left: Any, right: Any) -> int:
    for items, times in (left, right), (right, left):
        if isinstance(items, str | list | tuple) and isinstance(times, int):
            return (size_of(items) - VALUE_COST) * times
    return 0


def _percent(form: Any, values: Any = ()) -> int:
    """The cost of `form % values`: its field widths, and the values that it may repeat."""
    if not isinstance(form, str):
        return 0
    if re.search(r"%\([^()]*+\(", form):
        raise ValueError("a key in a format cannot hold brackets")
    fields = "  ".join(_FIELD.findall(form))
    widths = [int(digits[:MAX_DIGITS]) for digits in re.findall(r"[1-9]\d*", fields)]
    if "*" in fields and isinstance(values, tuple):
        widths += [abs(value) for value in values if isinstance(value, int)]
    return sum(widths) + form.count("%(") * size_of(values)


def _power(base: Any, exponent: Any) -> int:
    """Raise if the result would have too many digits. Otherwise it costs nothing."""
    if abs(base) > 1 and exponent > 4 * MAX_DIGITS:
        raise TooLargeError(f"a number has over {MAX_DIGITS} digits")
    return 0


def _rounded(value: Any, precision: int = 0, method: str = "") -> int:
    return _power(10, abs(precision)) + _repeated(value, 10 ** abs(precision))


Estimate = Callable[..., int]

OPERATORS: dict[str, Estimate] = {"*": _repeated, "%": _percent, "**": _power}
TESTS: dict[str, Estimate] = dict.fromkeys(
    ("odd", "even", "divisibleby"), lambda value, num=2: _percent(value, num)
)
FILTERS: dict[str, Estimate] = {
    "batch": _batched,
    "center": _padded,
    "format": lambda value, /, *values, **named: _percent(str(value), named or values),
    "groupby": lambda value, *options, **named: len(value) * len(str((options, named))),
    "indent": _indented,
    "join": _joined,
    "pprint": _quadratic,
    "replace": _replaced,
    "round": _rounded,
    "slice": lambda value, slices, fill_with=None: VALUE_COST * slices,
    "striptags": _quadratic,
    "sum": _summed,
    "tojson": _json,
    "trim": _searched,
    "wordwrap": _wrapped,
}
METHODS: dict[str, Estimate] = {
    **dict.fromkeys(("center", "ljust", "rjust", "zfill"), _padded),
    **dict.fromkeys(("strip", "lstrip", "rstrip"), _searched),
    **dict.fromkeys(("rfind", "rindex", "rpartition", "rsplit"), _searched),
    "expandtabs": lambda text, tabsize=8: text.count("\t") * tabsize,
    "join": lambda text, items: _joined(items, text),
    "replace": _replaced,
    "translate": lambda text, table: len(text) * size_of(table) // VALUE_COST,
}
