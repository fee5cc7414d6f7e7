"""How a value differs from the expected one, in few words and without a secret."""

import json
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from dectl.local.journal import clipped
from dectl.report.lines import counted
from dectl.simulator.events.masking import Mask

_MOST_LISTED = 10
_EXCERPT = 160
_BEFORE_A_DIFFERENCE = 40


def shown(value: Any, mask: Mask) -> str:
    """A value as short, masked JSON. The text is masked too, as a number may be a secret."""
    return clipped(mask(json.dumps(mask(value), ensure_ascii=False)))


def first_lines(lines: Iterator[str]) -> list[str]:
    first = list(islice(lines, _MOST_LISTED))
    more = sum(1 for _ in lines)
    return [*first, f"... and {more} more"] if more else first


def has_pairs(actual: Mapping[str, str], expected: Mapping[str, str]) -> bool:
    """Whether the expected pairs are among the actual ones. To expect none means none at all."""
    return expected.items() <= actual.items() if expected else not actual


def data_differences(
    expected: Any, actual: Any, mask: Mask, at: str = "$", *, inside_text: bool = False
) -> Iterator[str]:
    """Maps match as subsets, and lists entry by entry.

    With `inside_text`, a text is read as JSON where a map or a list is expected.
    """
    if inside_text and isinstance(expected, dict | list) and isinstance(actual, str):
        with suppress(ValueError, RecursionError):
            actual = json.loads(actual)
    match expected, actual:
        case dict(), dict():
            for key, value in expected.items():
                place = f"{at}.{mask(key)}"
                if key in actual:
                    yield from data_differences(
                        value, actual[key], mask, place, inside_text=inside_text
                    )
                else:
                    yield f"{place} is missing; the keys are {shown(list(actual), mask)}"
        case list(), list() if len(expected) == len(actual):
            for index, (wanted, found) in enumerate(zip(expected, actual, strict=True)):
                yield from data_differences(
                    wanted, found, mask, f"{at}[{index}]", inside_text=inside_text
                )
        # To Python, True is 1.
        case _ if expected != actual or isinstance(expected, bool) != isinstance(actual, bool):
            yield f"{at}: expected {shown(expected, mask)}, got {shown(actual, mask)}"


def content_problem(
    check: str, expected: Any, content: bytes, mask: Mask, *, inside_text: bool = False
) -> list[str]:
    """Why content fails a `text`, `contains` or `json` check: a message and its details."""
    if check == "text":
        if expected.encode() == content:
            return []
        where, *excerpts = content_difference(expected.encode(), content, mask)
        return [f"the text {where}", *excerpts]
    if check == "contains":
        missing = " or ".join(
            shown(text, mask) for text in expected if text.encode() not in content
        )
        return [f"it does not contain {missing}", beginning(content, mask)] if missing else []
    try:
        actual = json.loads(content)
    except (ValueError, RecursionError):
        return ["it is not JSON", beginning(content, mask)]
    # Content that was encoded twice as a whole is a fault in the code, and must not match.
    inside_text = inside_text and not isinstance(actual, str)
    differences = first_lines(data_differences(expected, actual, mask, inside_text=inside_text))
    return ["the JSON differs", *differences] if differences else []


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
    """A part of a text, quoted so that spaces and line ends can be seen."""
    end = start + _EXCERPT
    return f"{'...' * (start > 0)}{text[start:end]!r}{'...' * (end < len(text))}"


def _same_until(one: Sequence[object], other: Sequence[object]) -> int:
    """The length of the common start. Bisecting is far quicker than a loop on large objects."""
    ends = range(1, min(len(one), len(other)) + 1)
    return bisect(ends, False, key=lambda end: one[:end] != other[:end])
