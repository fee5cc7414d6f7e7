"""How a value differs from the expected one, in few words and without a secret."""

import json
from bisect import bisect
from collections.abc import Iterator, Sequence
from typing import Any

from dectl.local.journal import clipped
from dectl.report.lines import counted
from dectl.simulator.events.masking import Mask

_EXCERPT = 160
_BEFORE_A_DIFFERENCE = 40


def shown(value: Any, mask: Mask) -> str:
    """Masked again once written out, since a number may spell a secret."""
    return clipped(mask(json.dumps(mask(value), ensure_ascii=False)))


def data_differences(expected: Any, actual: Any, mask: Mask, at: str = "$") -> Iterator[str]:
    """Maps match as subsets, and lists entry by entry."""
    match expected, actual:
        case dict(), dict():
            for key, value in expected.items():
                if key in actual:
                    yield from data_differences(value, actual[key], mask, f"{at}.{mask(key)}")
                else:
                    yield f"{at}.{mask(key)} is missing; the keys are {shown(list(actual), mask)}"
        case list(), list() if len(expected) == len(actual):
            for index, (wanted, found) in enumerate(zip(expected, actual, strict=True)):
                yield from data_differences(wanted, found, mask, f"{at}[{index}]")
        # To Python, True is 1.
        case _ if expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
            yield f"{at}: expected {shown(expected, mask)}, got {shown(actual, mask)}"


def content_difference(expected: bytes, actual: bytes, mask: Mask) -> list[str]:
    """Where they first differ; for text, also what each has there."""
    try:
        wanted, found = mask(expected.decode()), mask(actual.decode())
    except UnicodeDecodeError:
        place = f"differs from byte {_same_until(expected, actual) + 1} on"
        return [f"{place}; expected {counted(len(expected), 'byte')}, got {len(actual)}"]
    if wanted == found:
        return ["differs in the value of a secret"]
    same = _same_until(wanted, found)
    line, line_start = found.count("\n", 0, same) + 1, found.rfind("\n", 0, same) + 1
    start = max(line_start, same - _BEFORE_A_DIFFERENCE)
    return [
        f"differs at line {line}, column {same - line_start + 1}",
        f"expected {_excerpt(wanted, start)}",
        f"got      {_excerpt(found, start)}",
    ]


def beginning(content: bytes, mask: Mask) -> str:
    try:
        return f"it holds {_excerpt(mask(content.decode()), 0)}"
    except UnicodeDecodeError:
        return f"it holds {len(content)} bytes that are not UTF-8 text"


def _excerpt(text: str, start: int) -> str:
    """Quoted, so that spaces and line ends can be seen."""
    end = start + _EXCERPT
    return f"{'...' * (start > 0)}{text[start:end]!r}{'...' * (end < len(text))}"


def _same_until(one: Sequence[object], other: Sequence[object]) -> int:
    """By halving: comparing slices is far quicker than a loop over a large object."""
    ends = range(1, min(len(one), len(other)) + 1)
    return bisect(ends, False, key=lambda end: one[:end] != other[:end])
