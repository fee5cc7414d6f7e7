"""The screen spares valid files jsonschema, so it must never pass what jsonschema refuses."""

from contextlib import suppress

import pytest

from dectl.project.checks.schema_check import _validator
from dectl.project.checks.schemas import DEFAULTS, KINDS, inlined_schema
from dectl.project.checks.screen import Screen

SCALARS = [None, True, False, -1, 0, 1, 1.0, 1.5, 101, 10**9, "", "a", "a\n", "A b", "a" * 5000]
ODD = [*SCALARS, [], ["a"], [1], [{}], ["a"] * 1001, {}, {"a": "a"}, {"a b": "a"}, {"a": []}]


def parts(schema):
    yield schema
    below = [schema.get(key) for key in ("items", "additionalProperties", "propertyNames")]
    for part in (*schema.get("properties", {}).values(), *below):
        if isinstance(part, dict):
            yield from parts(part)


def candidates(schema):
    yield from (*ODD, *schema.get("enum", ()), *schema.get("examples", ()))
    yield from (
        schema[bound] + step
        for bound in schema.keys() & {"minimum", "maximum"}
        for step in (-1, 0, 1)
    )
    least = {}
    with suppress(StopIteration):
        least = {
            key: next(accepted(schema["properties"][key])) for key in schema.get("required", ())
        }
    yield from (least, least | {"unknown": 1})
    yield from (least | {key: odd} for key in schema.get("properties", ()) for odd in ("a", [None]))


def accepted(schema):
    return filter(Screen(schema).passes, candidates(schema))


@pytest.mark.parametrize("kind", [*KINDS, DEFAULTS])
def test_it_agrees_with_jsonschema_on_every_part_of_a_schema(kind):
    for part in {repr(part): part for part in parts(inlined_schema(kind))}.values():
        screen, judge = Screen(part), _validator(kind).evolve(schema=part)
        for value in candidates(part):
            if screen.passes(value):
                assert judge.is_valid(value), (part, value)
            elif not isinstance(value, float):
                assert not judge.is_valid(value), (part, value)
