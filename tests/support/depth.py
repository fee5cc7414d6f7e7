"""How much the tests try. CI has ten minutes; DECTL_TEST_DEPTH=20 tries twenty times as much."""

import os

from hypothesis import strategies as st

from dectl.simulator import Switch

DEPTH = int(os.environ.get("DECTL_TEST_DEPTH", "1"))

_SETS = len(Switch) if DEPTH > 1 else 7
SWITCH_SETS = [[], *(list(Switch)[first::_SETS] for first in range(_SETS))]
"""Every switch is in one set: with a few from other areas or, in depth, by itself."""

CHARACTERS = st.characters(exclude_categories=["Cs"])
"""Those of `st.text()`, which takes seconds to find them."""
