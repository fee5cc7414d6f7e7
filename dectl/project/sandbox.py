"""Evaluates one template in Jinja's sandbox, which sees the variables and nothing else."""

import math
import re
from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from functools import cache
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from dectl.model.diagnostics import did_you_mean
from dectl.project.templates import Variables, as_text

_LONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\}\}).)*?)-?\}\}", re.DOTALL)
_UNSET = re.compile(r"'(\w+)' is undefined")


class UnsetVariableError(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(f"the variable {name} is not defined")
        self.name = name

    def hint(self, variables: Variables) -> str:
        setting = f"Set it under vars in dectl.yaml, or pass --var {self.name}=VALUE."
        return did_you_mean(self.name, variables) or setting


def evaluate(template: str, variables: Variables) -> Any:
    """Return text, or the value itself when the template is one expression."""
    try:
        return _plain(_compile(template)(variables))
    except jinja2.UndefinedError as problem:
        if unset := _UNSET.fullmatch(str(problem)):
            raise UnsetVariableError(unset[1]) from None
        raise


@cache
def _compile(template: str) -> Callable[[Variables], Any]:
    if lone := _LONE_EXPRESSION.fullmatch(template):
        return _JINJA.compile_expression(lone[1], undefined_to_none=False)
    return _JINJA.from_string(template).render


def _plain(value: Any) -> Any:
    if isinstance(value, jinja2.Undefined):
        return str(value)  # raises, but for an `if` with no `else`, which is empty
    if isinstance(value, dict):
        return {as_text(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator | KeysView | ValuesView | ItemsView):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise TypeError(f"it gives a {type(value).__name__}, not data")


def _inside_text(value: Any) -> str:
    value = _plain(value)
    if value is None:
        raise TypeError("a variable with no value cannot be part of a text")
    if isinstance(value, list | dict):
        raise TypeError("a list or mapping cannot be part of a text without join or tojson")
    return as_text(value)


_JINJA = ImmutableSandboxedEnvironment(
    undefined=jinja2.StrictUndefined, finalize=_inside_text, keep_trailing_newline=True
)
_JINJA.globals.clear()  # else an unset `namespace` would find a built-in
del _JINJA.filters["random"]  # a commit must always render the same
