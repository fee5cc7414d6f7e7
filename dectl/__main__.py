"""The `dectl` program."""

import sys

from dectl.tuning import tune


def main() -> None:
    tune(*sys.argv[1:2])  # before the imports, which it speeds up
    from dectl.cli import run

    run()


if __name__ == "__main__":
    main()
