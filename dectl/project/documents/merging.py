"""Merges layers of settings: mappings merge at any depth, and other values are replaced."""

from collections.abc import Sequence
from typing import Any

from dectl.model.files.desired import DocumentPath


def merged(base: Any, over: Any) -> Any:
    """`base` with the values of `over` on top."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merged(base.get(key), value) for key, value in over.items()}


def deciding_layer(layers: Sequence[Any], path: DocumentPath) -> int:
    """The index of the layer that sets the value at `path`. The topmost layer comes first.

    If none sets it, this is the layer that has the longest part of the path.
    """

    def matched_depth(value: Any) -> int:
        for depth, step in enumerate(path):
            if not isinstance(value, dict):
                break
            if step not in value:
                return depth
            value = value[step]
        return len(path)

    return max(range(len(layers)), key=lambda index: matched_depth(layers[index]))
