"""Runs reads in parallel, on a limited number of threads."""

import threading
from collections import deque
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

    All calls share one limit on threads. When none is free the caller does the read itself, so
    nested calls neither multiply threads nor wait for each other.
    """
    answers: list[Future[Answer]] = [Future() for _ in items]
    waiting, lock = deque(zip(answers, items, strict=True)), threading.Lock()

    def take_next() -> tuple[Future[Answer], Item] | None:
        with lock:
            return waiting.popleft() if waiting else None

    def start_no_more() -> None:
        with lock:
            waiting.clear()

    def read_in_thread(job: tuple[Future[Answer], Item] | None) -> None:
        """Go on to the next item, since the caller may be busy with a read of its own."""
        while job:
            answer, item = job
            settle(answer, partial(read, item))
            if answer.exception():
                start_no_more()
            job = take_next()
        _free_threads.release()

    try:
        while job := take_next():
            answer, item = job
            if len(items) > 1 and _free_threads.acquire(blocking=False):
                in_background(partial(read_in_thread, job))
            else:
                answer.set_result(read(item))
    finally:
        start_no_more()
    # Items start in order, so a failed one is met before any that never started.
    return [answer.result() for answer in answers]


def in_background(read: Callable[[], Answer]) -> Future[Answer]:
    """Run a read in a daemon thread. A pool's thread would keep the program from ending."""
    answer: Future[Answer] = Future()
    threading.Thread(target=settle, args=(answer, read), daemon=True).start()
    return answer


def settle(answer: Future[Answer], read: Callable[[], Answer]) -> None:
    """Run a read, and store its result or its exception in `answer`."""
    try:
        answer.set_result(read())
    except BaseException as failure:
        answer.set_exception(failure)
