"""The part of Jinja whose cost is known: each step pays for the size of what it handles."""

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

import jinja2
from jinja2 import filters, nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from dectl.project.limits import MAX_DIGITS, VALUE_COST, Budget, TooLargeError, size_of

BUDGET: ContextVar[Budget] = ContextVar("budget")

_STATEMENTS = (nodes.Output, nodes.If, nodes.For, nodes.Assign)
# None of these gives much more than it takes, or differs from one run to the next.
_FILTERS = {
    *("default", "d", "string", "int", "float", "abs", "list", "items", "length", "count"),
    *("upper", "lower", "capitalize", "title", "truncate", "urlencode"),
    *("first", "last", "min", "max", "sort", "dictsort", "reverse", "unique"),
    *("map", "select", "reject", "selectattr", "rejectattr"),
}
_METHODS = {"items", "keys", "values", "get", "split", "startswith", "endswith", "upper", "lower"}
_METER = "<meter>"  # no template can spell this name


class UnsupportedError(Exception):
    """A template uses a part of Jinja that is left out."""


class MeteredEnvironment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "%", "**"})

    def __init__(self, **options: Any) -> None:
        super().__init__(optimized=False, **options)
        self.globals.clear()  # else an unset `namespace` would find a built-in
        self.filters = {name: self.filters[name] for name in _FILTERS} | {
            "join": _join,
            "replace": _replace,
            "round": _round,
            "tojson": _tojson,
            "trim": _trim,
            _METER: _meter,
        }

    def metered(self, tree: nodes.Template) -> jinja2.Template:
        return self.from_string(_Metering(self).visit(tree).set_environment(self))

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, LoopContext):
            return not (attr.startswith("_") or callable(value))
        if isinstance(obj, str):
            _paid(obj)
        return attr in _METHODS

    def wrap_str_format(self, value: Any) -> None:
        """Jinja would hand out `format` without asking whether it is a safe attribute."""

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if any(isinstance(side, str | list | tuple) for side in (left, right)):
            raise UnsupportedError(f"{operator} on anything but numbers")
        if operator == "**" and abs(left) > 1 and right > 4 * MAX_DIGITS:
            raise TooLargeError(f"a number has over {MAX_DIGITS} digits")
        return super().call_binop(context, operator, left, right)

    # Filters such as `map` and `selectattr` take these three steps once for each item.

    def getitem(self, obj: Any, argument: Any) -> Any:
        return super().getitem(obj, _paid(argument))

    def call_filter(self, name: str, value: Any, *arguments: Any, **options: Any) -> Any:
        _paid(arguments)
        return _paid(super().call_filter(name, value, *arguments, **options))

    def call_test(self, name: str, value: Any, *arguments: Any, **options: Any) -> Any:
        _paid((value, arguments))
        return super().call_test(name, value, *arguments, **options)


class _Metering(NodeTransformer):
    """Refuses what is left out, and passes the value of each expression through the meter."""

    def __init__(self, environment: jinja2.Environment) -> None:
        self._filters = environment.filters

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        if isinstance(node, nodes.Stmt) and not isinstance(node, _STATEMENTS):
            raise UnsupportedError("statements other than if, for, set and raw")
        if isinstance(node, nodes.For) and node.recursive:
            raise UnsupportedError("recursive loops")
        if isinstance(node, nodes.Filter) and node.name not in self._filters:
            raise UnsupportedError(f"the filter {node.name}")
        lookups = (nodes.Getattr, nodes.Getitem)
        subject = node.node if isinstance(node, lookups) else None
        super().generic_visit(node)
        if isinstance(node, lookups) and isinstance(subject, nodes.Name | nodes.Getattr):
            node.node = subject  # picking from a large variable costs only what is picked
        is_target = getattr(node, "ctx", "load") != "load"
        if not isinstance(node, nodes.Expr) or isinstance(node, nodes.Slice) or is_target:
            return node
        return nodes.Filter(node, _METER, [], [], None, None, lineno=node.lineno)


def _paid(value: Any) -> Any:
    if isinstance(value, Iterator) and not isinstance(value, LoopContext):
        value = list(value)
    BUDGET.get().spend_on_value(size_of(value))
    return value


@jinja2.pass_context  # keeps Jinja from working out constants as it compiles
def _meter(_: Context, value: Any) -> Any:
    return _paid(value)


@jinja2.pass_eval_context
def _join(context: nodes.EvalContext, value: Any, d: str = "", attribute: Any = None) -> str:
    BUDGET.get().spend_on_value(len(value) * (len(str(d)) + VALUE_COST))
    return filters.sync_do_join(context, value, d, attribute)


def _replace(value: Any, old: Any, new: Any, count: int = -1) -> str:
    BUDGET.get().spend_on_value(str(value).count(str(old)) * len(str(new)))
    return str(value).replace(str(old), str(new), count)


def _round(value: float, precision: int = 0, method: Any = "common") -> float:
    if abs(precision) > MAX_DIGITS:
        raise TooLargeError(f"a number has over {MAX_DIGITS} digits")
    if isinstance(value, str | list | tuple):
        raise UnsupportedError("round on anything but numbers")
    return filters.do_round(value, precision, method)


@jinja2.pass_eval_context
def _tojson(context: nodes.EvalContext, value: Any) -> str:
    return str(filters.do_tojson(context, value))


def _trim(value: Any) -> str:
    return str(value).strip()
