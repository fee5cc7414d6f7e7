"""Runs the cases and prints a Markdown table. The programs that it measures come from PATH."""

import argparse
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path

from bench.applying import apply, change
from bench.building import build
from bench.developing import dev, develop
from bench.measuring import Row
from bench.past import history, rollback
from bench.planning import crowd, peer, revisions, scale
from bench.recovering import letters
from bench.releasing import health, release
from bench.validating import validate
from bench.watching import watch

CASES = {
    case.__name__: case
    for case in (
        peer,
        scale,
        revisions,
        crowd,
        apply,
        change,
        release,
        health,
        build,
        history,
        rollback,
        letters,
        validate,
        develop,
        dev,
        watch,
    )
}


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
        for row in _rows(name, arguments.work.absolute()):
            target = row.target if row.met else f"**missed:** {row.target}"
            cells = [row.case, row.measured, row.against, row.result, target]
            print(f"| {' | '.join(cells)} |", flush=True)
            missed |= not row.met
    return int(missed)


def _rows(name: str, work: Path) -> Iterator[Row]:
    """A case that fails becomes a row, so that the other cases still run."""
    began = time.monotonic()
    try:
        yield from CASES[name](work)
    except (Exception, SystemExit):
        traceback.print_exc()
        yield Row(f"`{name}`", "", "", "failed", "runs to its end", met=False)
    print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
