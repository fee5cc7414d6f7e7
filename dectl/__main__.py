"""The `dectl` program."""

import gc

_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def main() -> None:
    # Collect garbage rarely: importing and parsing make many objects and few cycles.
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    from dectl.cli import run

    try:
        run()
    finally:
        gc.freeze()  # spare the exit a search for garbage among everything that was loaded


if __name__ == "__main__":
    main()
