"""Options that several commands share, declared once.

A parameter annotated `Annotated[T, Group(build)]` is replaced by the parameters of `build`, and
receives what `build` returns.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_args


@dataclass(frozen=True)
class Group:
    build: Callable[..., Any]


def with_groups(function: Callable[..., Any]) -> Callable[..., Any]:
    own = inspect.signature(function).parameters
    groups = {
        name: with_groups(marker.build)
        for name, parameter in own.items()
        for marker in get_args(parameter.annotation)
        if isinstance(marker, Group)
    }
    members = {name: inspect.signature(build).parameters for name, build in groups.items()}

    @functools.wraps(function)
    def expanded(**given: Any) -> Any:
        built = {
            name: groups[name](**{key: given[key] for key in members[name]}) for name in groups
        }
        return function(**{name: built[name] if name in built else given[name] for name in own})

    flat = [parameter for name, parameter in own.items() if name not in groups]
    flat += [parameter for group in reversed(members.values()) for parameter in group.values()]
    parameters = [member.replace(kind=inspect.Parameter.KEYWORD_ONLY) for member in flat]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {member.name: member.annotation for member in parameters}
    return expanded
