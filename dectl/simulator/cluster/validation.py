"""Checks a body against its schema, and words the failures as the platform does."""

from collections.abc import Iterator
from typing import Any

from dectl.simulator.errors import invalid
from dectl.simulator.state.store import Json

_TYPE_NAMES = {"object": "dictionary", "array": "list"}
_MESSAGES = {
    "minimum": "Input should be greater than or equal to {}",
    "maximum": "Input should be less than or equal to {}",
    "minLength": "String should have at least {} character",
    "minItems": "List should have at least {} item",
    "pattern": "String should match pattern '{}'",
}


def validate(body: Any, schema: Json) -> None:
    """Refuse the body with a 422 that names every faulty field."""
    from jsonschema import Draft202012Validator

    problems = {
        ".".join(map(str, [*error.absolute_path, *below])) or "body": message
        for error in Draft202012Validator(schema).iter_errors(body)
        for below, message in _explain(error)
    }
    if problems:
        raise invalid(problems)


def _explain(error: Any) -> Iterator[tuple[list[str], str]]:
    rule = error.validator_value
    match error.validator:
        case "required":
            yield from (([name], "Field required") for name in rule if name not in error.instance)
        case "additionalProperties":
            extra = [name for name in error.instance if name not in error.schema["properties"]]
            yield from (([name], "Extra inputs are not permitted") for name in extra)
        case "type":
            expected = rule if isinstance(rule, str) else rule[0]
            yield [], f"Input should be a valid {_TYPE_NAMES.get(expected, expected)}"
        case "enum":
            *others, last = (repr(choice) for choice in rule if choice is not None)
            yield [], f"Input should be {', '.join(others)}{' or ' if others else ''}{last}"
        case keyword:
            yield [], _MESSAGES[keyword].format(rule)
