"""What users see. `pytest tests/acceptance --update-transcripts` rewrites the files."""

from pathlib import Path

import pytest
from support.depth import DEPTH
from support.transcript import play

ACCEPTANCE = Path(__file__).parent
CASES = sorted(
    script.parent.relative_to(ACCEPTANCE).as_posix() for script in ACCEPTANCE.glob("*/*/commands")
)
OVER_HTTP = [case for case in CASES if DEPTH > 1 or case.startswith("stories/")]


@pytest.mark.parametrize(
    ("each_world", "case"),
    [*(("embedded", case) for case in CASES), *(("http", case) for case in OVER_HTTP)],
    indirect=["each_world"],
)
def test_transcript(case, each_world, pytestconfig):
    # Only the embedded run rewrites, so that the run over HTTP must still agree with it.
    update = pytestconfig.getoption("--update-transcripts") and not each_world.url
    for name, text in play(ACCEPTANCE / case, each_world).items():
        if update:
            (ACCEPTANCE / case / name).write_text(text, encoding="utf-8")
        assert text == (ACCEPTANCE / case / name).read_text(encoding="utf-8")
