"""Reading side by side."""

from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

READERS = 24

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def in_parallel(read: Callable[[Item], Answer], items: Collection[Item]) -> list[Answer]:
    if len(items) <= 1:
        return [read(item) for item in items]
    pool = ThreadPoolExecutor(READERS)
    try:
        return list(pool.map(read, items))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
