"""The reader who follows the guides."""

import pytest
from support.guide import Reader


@pytest.fixture
def reader(pytestconfig):
    with Reader(update=pytestconfig.getoption("--update-transcripts")) as reader:
        yield reader
