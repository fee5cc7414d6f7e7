"""No regular expression or pattern takes time that grows faster than its input."""

import random
import re
from timeit import timeit

import pytest
from support.expressions import expressions, straining

from dectl.git.patterns import ignore_spec, pattern_fault

# A linear match of this length takes milliseconds, and a quadratic one about a minute or more.
LENGTH = 300_000


def matching(pattern, method, parts, length):
    start, unit, end = parts
    text = start + unit * (length // len(unit)) + end
    text = text if isinstance(pattern.pattern, str) else text.encode()
    return lambda: getattr(pattern, "findall" if method == "search" else method)(text)


def worst_input(pattern, method):
    """The clock only picks the input; it never fails a test."""
    return max(
        set(straining(pattern, 40)),
        key=lambda parts: timeit(matching(pattern, method, parts, 2_000), number=1),
    )


def test_every_regular_expression_gets_through_long_near_matches(guard):
    found = {(pattern, method): where for where, pattern, method in expressions()}
    assert len(found) > 80
    for use, where in found.items():
        parts = worst_input(*use)
        assert guard(matching(*use, parts, LENGTH)), (where, parts)


def test_no_expression_repeats_a_group_possessively():
    """Python 3.11.2, which Debian 12 ships, matches those wrongly. `(?>...)` means the same."""
    possessive = re.compile(r"(?<!\\)\)[*+?]\+")
    assert not [where for where, found, _ in expressions() if possessive.search(str(found.pattern))]


def test_a_quadratic_expression_would_be_caught(guard):
    use = re.compile(r"(\w+):\S"), "search"
    assert not guard(matching(*use, worst_input(*use), LENGTH), seconds=0.2)


@pytest.mark.parametrize("part", ["*a", "*?", "*[ab]", "**a", "*a*a/"])
def test_a_pattern_with_many_stars_is_refused(part):
    assert "too many stars" in pattern_fault(part * 15 + "*b")


@pytest.mark.parametrize("pattern", ["*a*a*b", "*a*/*a*/b", "*/" * 15 + "*b", "**/*a*/**/*a*b"])
def test_a_pattern_with_as_many_stars_as_allowed_gets_through_a_near_match(guard, pattern):
    assert pattern_fault(pattern) is None
    spec, path = ignore_spec([pattern]), "/".join(["a" * 100] * 16)
    assert guard(lambda: spec.match_file(path))
    assert not spec.match_file(path)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_any_pattern_is_compiled_or_refused():
    chance = random.Random(0)
    signs = [*"***aab//?!.(\\[]", "**", "[ab]", "[]a]", "[b-a]", "\\*"]
    matches = 0
    for _ in range(1500):
        pattern = "".join(chance.choices(signs, k=chance.randint(1, 7)))
        if pattern_fault(pattern):
            continue
        spec = ignore_spec([pattern])
        for _ in range(10):
            matches += spec.match_file("".join(chance.choices("aaab/.*", k=chance.randint(1, 7))))
    assert matches > 300
