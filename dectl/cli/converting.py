"""typer imports pydantic to convert its first value, which would be a fifth of a small plan."""

from functools import partial
from typing import Any, get_args


def convert_only_if_needed(command: Any, ctx: Any) -> None:
    """A default is final, and so is text for an option that takes any text."""
    annotations = getattr(command.callback, "__annotations__", {})
    for each in command.get_params(ctx):
        if not each.required:
            takes_text = get_args(annotations.get(each.name))[:1] == (str | None,)
            each.process_value = partial(_process, each, takes_text)


def _process(parameter: Any, takes_text: bool, ctx: Any, value: Any) -> Any:
    is_final = takes_text if type(value) is str else value is parameter.default
    if not is_final:
        return type(parameter).process_value(parameter, ctx, value)
    return parameter.callback(ctx, parameter, value) if parameter.callback else value
