import threading

import pytest

from dectl.backend.parallel import READERS, in_parallel

ITEMS = range(READERS * 4)


def test_a_slow_read_of_the_caller_holds_up_no_other():
    caller = threading.current_thread()
    caller_reads, last_is_read = threading.Event(), threading.Event()

    def read(item):
        if item == ITEMS[-1]:
            last_is_read.set()
        if threading.current_thread() is caller:
            caller_reads.set()
            assert last_is_read.wait(10)
        assert caller_reads.wait(10)
        return -item

    assert in_parallel(read, ITEMS) == [-item for item in ITEMS]


def test_no_reader_goes_on_after_a_failure():
    started = []

    def read(item):
        started.append(item)
        raise ValueError(item)

    with pytest.raises(ValueError, match=r"^\d+$"):
        in_parallel(read, ITEMS)
    assert len(started) <= READERS
