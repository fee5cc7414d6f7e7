"""The `dectl` program."""

import gc
import sys

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # Importing and parsing make many objects and few cycles to collect, so this comes first.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    # httpx does without its own command line, which would import click, rich and pygments.
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
    from dectl.cli import run

    run()


if __name__ == "__main__":
    main()
