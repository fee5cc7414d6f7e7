"""The `dectl` program."""

import gc
import sys
import threading

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000
_THREAD_STACK_BYTES = 2 * 2**20
_M_ARENA_MAX = -8  # from glibc's malloc.h


def main() -> None:
    # Collect garbage rarely: importing and parsing make many objects and few cycles.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    if sys.platform == "linux":
        _make_threads_small()
    from dectl.cli import run

    try:
        run()
    finally:
        gc.freeze()  # spare the exit a search for garbage among everything that was loaded


def _make_threads_small() -> None:
    """Keep threads from using up a limited address space, as under `ulimit -v`.

    By default each reserves 8 MiB for its stack, and glibc reserves 64 MiB more for its own heap.
    """
    import resource

    if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
        return
    import ctypes

    threading.stack_size(_THREAD_STACK_BYTES)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_ARENA_MAX, 1)


if __name__ == "__main__":
    main()
