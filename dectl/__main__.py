"""The `dectl` program."""

from dectl.tuning import tune


def main() -> None:
    tune()  # before the imports, which it speeds up
    from dectl.cli import run

    run()


if __name__ == "__main__":
    main()
