"""What templates see as `source_tag`.

The tag depends on the function that it is written in, and so is known only once that function's
templates and defaults are filled in. Until then, each of its digits is a mark: a character that
Unicode reserves for a program's own use. Marks pass through variables, defaults and slices.
"""

import re
from typing import Any

from dectl.model.masking import map_leaves
from dectl.project.findings import Finding, texts

NAME = "source_tag"
DIGITS = 12

_MARKS = "".join(chr(0xFDD0 + place) for place in range(DIGITS))
_ANY_MARK = re.compile(f"[{_MARKS}]")

PENDING_TAG = f"src-{_MARKS}"


def awaits_source_tag(value: Any) -> bool:
    """Whether any text under `value` holds a part of a tag that is not known yet."""
    return any(not text.isascii() and _ANY_MARK.search(text) for _, text in texts(value))


def with_source_tag(value: Any, digits: str) -> Any:
    """Put a tag's digits in place of their marks, in every text under `value`."""
    table = str.maketrans(_MARKS, digits)

    def fill(_: object, leaf: Any) -> Any:
        return leaf.translate(table) if awaits_source_tag(leaf) else leaf

    return map_leaves(value, fill)


def with_sample_tag(value: Any) -> Any:
    """`value` with a sample tag filled in, for checks. With no tag to fill, the same object."""
    return with_source_tag(value, "0" * DIGITS) if awaits_source_tag(value) else value


def misplaced(path: tuple[str | int, ...]) -> Finding:
    hint = "Use it in a function's image_tag. A pipeline follows its functions' images."
    return Finding(path, "bad-template", f"{NAME} has no value here", hint)
