"""Laying one value over another: maps merge deeply, and everything else is replaced."""

from collections.abc import Sequence
from typing import Any

from dectl.model.desired import DocumentPath


def merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: merged(base.get(key), value) for key, value in over.items()}


def deciding_layer(layers: Sequence[Any], path: DocumentPath) -> int:
    """Which layer, the topmost first, gives the value at `path`, or else comes nearest to it."""

    def reach(value: Any) -> int:
        for depth, step in enumerate(path):
            if not isinstance(value, dict):
                break
            if step not in value:
                return depth
            value = value[step]
        return len(path)

    return max(range(len(layers)), key=lambda index: reach(layers[index]))
