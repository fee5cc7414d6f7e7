"""Evaluates one template in Jinja's sandbox, which sees the variables and nothing else."""

import math
from collections.abc import Callable, ItemsView, KeysView, ValuesView
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import nodes

from dectl.model.diagnostics import did_you_mean
from dectl.project.limits import MAX_TEMPLATE, Budget, TooLargeError
from dectl.project.templates import source_tag
from dectl.project.templates.capped import (
    BUDGET,
    CappedEnvironment,
    MissingNameError,
    checked,
    not_null,
)
from dectl.project.templates.values import BadTemplateError, Variables, as_text


class UnsetVariableError(Exception):
    """A template used a variable that is not defined. The arguments are a message and a hint."""


def evaluate(template: str, variables: Variables, budget: Budget) -> Any:
    """Return text, or the value itself when the template is one expression."""
    if len(template) > MAX_TEMPLATE:
        raise TooLargeError(f"a template is over {MAX_TEMPLATE:,} characters long")
    BUDGET.set(budget)
    try:
        with budget.timing():
            return _plain(checked(_compile(template)(variables)))
    except MissingNameError as problem:
        name = problem.name
        if problem.is_variable:
            setting = f"Set it under vars in dectl.yaml, or pass --var {name}=VALUE."
            hint = did_you_mean(name, [*variables, source_tag.NAME]) or setting
            raise UnsetVariableError(f"the variable {name} is not defined", hint) from None
        if type(problem.owner) is dict and isinstance(name, str):
            hint = "Check the spelling, add the entry, or write `| default(...)`."
            escaped_name = repr(name)[1:-1]
            raise BadTemplateError(f"the map has no entry {escaped_name}", hint) from None
        raise


@lru_cache(maxsize=4096)
def _compile(template: str) -> Callable[[Variables], Any]:
    """A function from variables to the template's result. A lone `{{ x }}` keeps its type."""
    tree = _JINJA.parse(template)
    match tree.body:
        case [nodes.Output(nodes=[expression])] if template[:2] + template[-2:] == "{{}}":
            tree.body = [nodes.Assign(nodes.Name("result", "store"), expression).set_lineno(1)]
            module = _JINJA.capped(tree).make_module
            return lambda variables: vars(module(dict(variables)))["result"]
    return _JINJA.capped(tree).render


def _plain(value: Any) -> Any:
    """Convert a template's result to plain data, and raise if it is anything else."""
    if isinstance(value, jinja2.Undefined):
        return str(value)  # raises, except that an `if` without `else` gives ""
    if isinstance(value, dict):
        return {as_text(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | KeysView | ValuesView | ItemsView):
        return [_plain(item) for item in value]
    if isinstance(value, str):
        value.encode()  # raises for a lone surrogate, such as '\ud800'
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise TypeError(f"it gives a {type(value).__name__}, not data")


@jinja2.pass_context  # keeps Jinja from working out constants as it compiles
def _inside_text(_: object, value: Any) -> str:
    """Format the value of a `{{ }}` that is part of a longer text."""
    value = not_null(_plain(checked(value)))
    if isinstance(value, list | dict):
        message = "a list or mapping cannot be part of a text without join or tojson"
        raise BadTemplateError(message, "Add `| join(',')` or `| tojson`.")
    return as_text(value)


_JINJA = CappedEnvironment(finalize=_inside_text, keep_trailing_newline=True)
_JINJA.globals[source_tag.NAME] = source_tag.PENDING_TAG  # a variable of that name hides it
