"""Reading side by side."""

import threading
from collections.abc import Callable, Collection
from concurrent.futures import Future
from functools import partial
from typing import TypeVar

READERS = 24

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_free_threads = threading.Semaphore(READERS - 1)  # the caller reads too


def in_parallel(read: Callable[[Item], Answer], items: Collection[Item]) -> list[Answer]:
    """Read each item, and return the answers in order. No read starts after one has failed.

    All calls share one stock of threads. When none is free the caller does the read itself, so
    nested calls neither multiply threads nor wait for each other.
    """
    answers: list[Future[Answer]] = []
    failed = threading.Event()

    def read_in_thread(item: Item) -> Answer:
        try:
            return read(item)
        except BaseException:
            failed.set()
            raise
        finally:
            _free_threads.release()

    for item in items:
        if failed.is_set():
            break
        if len(items) > 1 and _free_threads.acquire(blocking=False):
            answers.append(in_background(partial(read_in_thread, item)))
        else:
            answers.append(Future())
            answers[-1].set_result(read(item))
    return [answer.result() for answer in answers]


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
