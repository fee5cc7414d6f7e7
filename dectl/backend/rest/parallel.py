"""Reading side by side."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor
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


def in_background(read: Callable[[], Answer]) -> Future[Answer]:
    """Unlike a pool's thread, this one does not keep the program from ending."""
    answer: Future[Answer] = Future()
    threading.Thread(target=settle, args=(answer, read), daemon=True).start()
    return answer


def settle(answer: Future[Answer], read: Callable[[], Answer]) -> None:
    try:
        answer.set_result(read())
    except BaseException as failure:
        answer.set_exception(failure)
