"""Runs the cases and prints a Markdown table. The programs that it measures come from PATH."""

import argparse
import sys
from pathlib import Path

from bench.cases import CASES


def main() -> int:
    parser = argparse.ArgumentParser("bench", description=__doc__)
    parser.add_argument("work", type=Path, help="a new folder for projects and simulator states")
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(CASES)}; by default all")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")

    print("| Case | dectl | Against | Result | Target |\n|---|---|---|---|---|")
    missed = False
    for name in arguments.cases or CASES:
        for row in CASES[name](arguments.work.absolute()):
            target = row.target if row.met else f"**missed:** {row.target}"
            cells = [row.case, row.measured, row.against, row.result, target]
            print(f"| {' | '.join(cells)} |", flush=True)
            missed |= not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
