"""A Jinja sandbox with limits on size and time, which Jinja's own sandbox does not have."""

import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, partial, wraps
from typing import Any

import jinja2
from jinja2 import nodes, utils
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.visitor import NodeTransformer

from dectl.model.quantity import parse_quantity
from dectl.project.documents.merging import merged
from dectl.project.limits import MAX_DIGITS, MAX_RANGE, VALUE_COST, Budget, TooLargeError, size_of
from dectl.project.templates import growth
from dectl.project.templates.values import BadTemplateError

# The budget of the template that is running now.
BUDGET: ContextVar[Budget] = ContextVar("budget")

# `random` would make plans differ, and the cost of the others cannot be limited.
_FORBIDDEN = frozenset({"random", "urlize", "encode", "to_bytes"})
_CHECK = "<check>"  # no template can spell this name
_NOT_NULL = "<not null>"
_SCOPES = ("_loop_vars", "_block_vars")  # Jinja adds these to a call


class MissingNameError(jinja2.UndefinedError):
    """A template used a variable, or an attribute or entry of `owner`, that does not exist."""

    def __init__(self, message: str, *, name: Any, owner: Any) -> None:
        super().__init__(message)
        self.name, self.owner = name, owner

    @property
    def is_variable(self) -> bool:
        return self.owner is utils.missing and isinstance(self.name, str)


class StrictUndefined(jinja2.StrictUndefined):
    """Jinja's `StrictUndefined`, but it fails with an error that carries the missing name."""

    __slots__ = ()

    def __init__(
        self,
        hint: str | None = None,
        obj: Any = utils.missing,
        name: str | None = None,
        exc: Any = jinja2.UndefinedError,
    ) -> None:
        if not hint and exc is jinja2.UndefinedError:
            exc = partial(MissingNameError, name=name, owner=obj)
        super().__init__(hint, obj, name, exc)


def checked(value: Any) -> Any:
    """Charge a value to the budget, check the time, and return the value.

    An iterator is returned as a list, so that it can be measured.
    """
    budget = BUDGET.get()
    budget.check_time()
    if type(value) is str:  # nearly always
        budget.spend_on_value(VALUE_COST + len(value))
        return value
    if hasattr(value, "__next__") and not isinstance(value, LoopContext):
        value = [checked(item) for item in value]
    budget.spend_on_value(size_of(value))
    # Turn Markup into plain text, or it would HTML-escape whatever is added to it.
    return str(value) if isinstance(value, str) and hasattr(value, "__html__") else value


def not_null(value: Any) -> Any:
    """Return `value`, but raise for None, which Jinja would write into a text as "None"."""
    if value is None:
        hint = 'Give the variable a value, or write "" for empty text.'
        raise BadTemplateError("a variable with no value cannot be part of a text", hint)
    return value


def _spend_estimate(estimate: growth.Estimate | None, /, *arguments: Any, **named: Any) -> None:
    """Charge an operation's estimated cost to the budget before the operation runs."""
    if estimate:
        BUDGET.get().spend_on_value(max(0, estimate(*arguments, **named)))


def _with_limits(
    function: Callable[..., Any], estimate: growth.Estimate | None
) -> Callable[..., Any]:
    """Wrap a filter or a test so that its arguments and its result are charged to the budget."""
    first = int(hasattr(function, "jinja_pass_arg"))  # Jinja's context comes before the arguments

    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        for argument in (*arguments[first:], *named.values()):
            checked(argument)
        _spend_estimate(estimate, *arguments[first:], **named)
        return checked(function(*arguments, **named))

    return run


def _range(*bounds: int) -> list[int]:
    if range(*bounds)[MAX_RANGE:]:
        raise TooLargeError(f"a range has over {MAX_RANGE:,} items")
    return list(range(*bounds))


def _quantity(value: Any) -> int | float:
    """The `quantity` filter: an amount such as 500m or 4Gi, as a number."""
    if (amount := _amount(str(value))) is None:
        hint = "Write CPU like 500m or 2, and memory like 512Mi or 4G."
        raise BadTemplateError("quantity was given what is not an amount", hint)
    return amount


@lru_cache(maxsize=256)
def _amount(text: str) -> int | float | None:
    """An amount in cores or bytes. It is a float, not a fraction, so that 100m equals 0.1."""
    if (exact := parse_quantity(text)) is None:
        return None
    return int(exact) if exact.denominator == 1 else float(exact)


def _combine(*maps: Any, **options: Any) -> Any:
    """The `combine` filter, which merges mappings at any depth."""
    if options:
        hint = "It always merges maps deeply, and replaces lists."
        raise BadTemplateError("combine takes no options", hint)
    for mapping in maps:
        if isinstance(mapping, jinja2.Undefined):
            str(mapping)  # raises, and names the variable
        if not isinstance(mapping, dict):
            hint = "For one that may have no value, write `| default({}, true)`."
            raise BadTemplateError("combine merges mappings only", hint)
    combined: Any = {}
    for mapping in maps:
        combined = checked(merged(combined, mapping))
    return combined


class _Namespace(utils.Namespace):
    def __repr__(self) -> str:
        return "namespace"  # its content is not measured, so it must not become text


class _Formatter(SandboxedFormatter):
    """`str.format` that charges each field's width to the budget before padding it."""

    def format_field(self, value: Any, format_spec: str) -> Any:
        widths = re.findall(r"[1-9]\d*", format_spec)
        BUDGET.get().spend_on_value(sum(int(width[:MAX_DIGITS]) for width in widths))
        return checked(super().format_field(value, format_spec))


class CappedEnvironment(ImmutableSandboxedEnvironment):
    """A sandbox that charges each call, filter, operator and loop to `BUDGET`."""

    intercepted_binops = frozenset({"+", "-", "*", "%", "**"})

    def __init__(self, **options: Any) -> None:
        super().__init__(optimized=False, undefined=StrictUndefined, **options)
        # Functions are kept apart from variables, so that a variable may be named `namespace`.
        self.functions = {**self.globals, "range": _range, "namespace": _Namespace}
        del self.functions["lipsum"]
        self.globals.clear()
        self.filters["combine"] = _combine
        tests: dict[str, Any] = self.tests
        self.tests = {
            name: _with_limits(test, growth.TESTS.get(name)) for name, test in tests.items()
        }
        self.filters["quantity"] = _quantity
        self.filters = {
            name: _with_limits(function, growth.FILTERS.get(name))
            for name, function in self.filters.items()
            if name not in _FORBIDDEN
        } | {_CHECK: checked, _NOT_NULL: not_null}

    def capped(self, tree: nodes.Template) -> jinja2.Template:
        """Compile a parsed template with the checks inserted."""
        macros = {macro.name for macro in tree.find_all(nodes.Macro)}
        tree = _CheckInserter(self.functions.keys() - macros).visit(tree)
        return self.from_string(tree.set_lineno(1).set_environment(self))

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        is_forbidden = attr in _FORBIDDEN and callable(value)
        return not is_forbidden and super().is_safe_attribute(obj, attr, value)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if super().wrap_str_format(value) is None:
            return None
        fill, form = _Formatter(self).vformat, value.__self__
        if value.__name__ == "format_map":
            return lambda named: fill(form, (), named)
        return lambda *arguments, **named: fill(form, arguments, named)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return super().getitem(obj, checked(argument))  # limits `sort` and `map` too

    def call(self, context: Context, function: Any, /, *arguments: Any, **named: Any) -> Any:
        own = {key: value for key, value in named.items() if key not in _SCOPES}
        checked((arguments, own))
        if isinstance(text := getattr(function, "__self__", None), str):
            _spend_estimate(growth.METHODS.get(function.__name__), text, *arguments, **own)
        return checked(super().call(context, function, *arguments, **named))

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+" and (isinstance(left, str) or isinstance(right, str)):
            left, right = not_null(left), not_null(right)
        _spend_estimate(growth.OPERATORS.get(operator), left, right)
        return checked(super().call_binop(context, operator, left, right))


class _CheckInserter(NodeTransformer):
    """Inserts a call of `checked` into the syntax for which the sandbox has no hook."""

    def __init__(self, functions: set[str]) -> None:
        self._functions = functions

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        super().generic_visit(node)
        match node:
            case nodes.Concat():
                node.nodes = [_filtered(_filtered(part), _NOT_NULL) for part in node.nodes]
                return _filtered(node)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return _filtered(node)
            case nodes.Getitem(arg=nodes.Slice()):
                return _filtered(node)
            case nodes.Operand():
                node.expr = _filtered(node.expr)
            case nodes.Call(node=nodes.Name(name=name)) if name in self._functions:
                functions = nodes.EnvironmentAttribute("functions")
                node.node = nodes.Getitem(functions, nodes.Const(name), "load")
            case nodes.For() | nodes.Macro() | nodes.CallBlock() | nodes.Block():
                text = "".join(part.data for part in node.find_all(nodes.TemplateData))
                node.body.insert(0, nodes.ExprStmt(_filtered(nodes.Const(text))))
                if isinstance(node, nodes.For) and node.test:
                    node.test = _filtered(node.test)
        return node


def _filtered(node: nodes.Node, name: str = _CHECK) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None)
