"""The `dectl` program."""

import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # Importing and parsing make many objects and few cycles to collect, so this comes first.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    from dectl.cli import run

    run()


if __name__ == "__main__":
    main()
