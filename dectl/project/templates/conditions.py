"""Evaluates a rule's condition. It is stricter than a template, so a mistake never passes."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, wraps
from typing import Any

import jinja2
from jinja2 import nodes, tests
from jinja2.filters import make_attrgetter
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.visitor import NodeTransformer

from dectl.model.diagnostics import did_you_mean
from dectl.model.forms.fields import Fields, NoItems, UnknownFieldError, is_unset
from dectl.model.quantity import parse_quantity
from dectl.project.limits import MAX_TEMPLATE, VALUE_COST, Budget, TooLargeError
from dectl.project.templates.capped import BUDGET, CappedEnvironment, MissingNameError, checked
from dectl.project.templates.values import BadTemplateError, DottedName, Variables

_COMPARE = "<compare>"  # no expression can spell this name
_ORDERINGS = {"lt": operator.lt, "lteq": operator.le, "gt": operator.gt, "gteq": operator.ge}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    **_ORDERINGS,
    "eq": operator.eq,
    "ne": operator.ne,
    "in": lambda item, items: item in items,
    "notin": lambda item, items: item not in items,
}
_PARTS = ("pipeline", "deployment", "link", "function", "trigger")
_METHODS = ("get", "items", "keys", "values")
_DECIMALS = 9  # as fine as a quantity gets


class Condition:
    """A compiled condition. It raises only `BadTemplateError` or `TooLargeError`."""

    def __init__(self, expression: str, variables: Variables, budget: Budget) -> None:
        with budget.timing():
            self._template, self.paths = _compile(expression)
        self._variables, self._budget = variables, budget

    def holds(self, parts: Mapping[str, Fields]) -> bool:
        """Whether the condition is true of these parts, such as a deployment and its pipeline."""
        names = {**self._variables, **parts}
        try:
            with self._budget.timing():
                self._check_fields(parts)
                return self._evaluate(names)
        except (BadTemplateError, TooLargeError):
            raise
        except Exception as problem:  # an expression can raise whatever Python can
            raise _explain(problem, names) from None

    def _check_fields(self, parts: Mapping[str, Fields]) -> None:
        """Read every dotted name, so that a misspelt field fails even in a branch not taken."""
        for name, path in self.paths:
            self._budget.spend(VALUE_COST)
            self._budget.check_time()
            value: Any = parts.get(name)
            for field in path:
                if type(value) is not Fields or field in _METHODS:
                    break
                try:
                    value = value[field]
                except KeyError:  # the field exists, but is not set
                    break

    def _evaluate(self, names: dict[str, Any]) -> bool:
        BUDGET.set(self._budget)
        context = Context(_JINJA, names, None, {})
        list(self._template.root_render_func(context))
        if not isinstance(result := _defined(context.vars["result"]), bool):
            hint = "End it in a comparison or a test, such as `| length > 0` or `is defined`."
            raise BadTemplateError("it gives neither true nor false", hint)
        return result


@lru_cache(maxsize=1024)
def _compile(expression: str) -> tuple[jinja2.Template, list[DottedName]]:
    """The template that evaluates an expression, and the dotted names that the expression reads."""
    if len(expression) > MAX_TEMPLATE:
        raise TooLargeError(f"a rule is over {MAX_TEMPLATE:,} characters long")
    if "{{" in expression or "{%" in expression:
        raise BadTemplateError("it holds a template", "Write the expression without {{ }}.")
    try:
        condition = _Comparisons().visit(parse_expression(expression))
        tree = nodes.Template([nodes.Assign(nodes.Name("result", "store"), condition)])
        paths = list(dict.fromkeys(dotted_names(tree)))
        return _JINJA.capped(tree), paths
    except (jinja2.TemplateSyntaxError, SyntaxError, RecursionError, ValueError) as problem:
        raise BadTemplateError(f'"{problem.args[0]}"', "Write one Jinja expression.") from None


def dotted_names(node: nodes.Node, path: tuple[str, ...] = ()) -> Iterator[DottedName]:
    match node:
        case nodes.Name(ctx="load"):
            yield node.name, path
        case nodes.Getattr(attr=field) | nodes.Getitem(arg=nodes.Const(value=str(field))):
            yield from dotted_names(node.node, (field, *path))
        case _:
            for child in node.iter_child_nodes():
                yield from dotted_names(child)


def parse_expression(expression: str) -> nodes.Expr:
    parser = Parser(_JINJA, expression, state="variable")
    condition = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail(f"unexpected {parser.stream.current}")
    return condition


def _explain(problem: Exception, names: Mapping[str, Any]) -> BadTemplateError:
    """Turn any error from a condition into a message and a hint."""
    if isinstance(problem, UnknownFieldError):
        name, known = problem.args
        hint = did_you_mean(name, known) or f"The fields there: {', '.join(known)}."
        return BadTemplateError(f'there is no field "{name}"', hint)
    if isinstance(problem, jinja2.UndefinedError):
        typo = None
        if isinstance(problem, MissingNameError) and problem.is_variable:
            if problem.name in _PARTS:
                return BadTemplateError(str(problem), f"To see it, write `each: {problem.name}`.")
            typo = did_you_mean(problem.name, names)
        hint = typo or "If it may be missing, test it with `is defined`, or add `| default(...)`."
        return BadTemplateError(str(problem), hint)
    return BadTemplateError(f'"{problem}"', None)


def _defined(value: Any) -> Any:
    """Return `value`, but raise if it is undefined."""
    if isinstance(value, jinja2.Undefined):
        value._fail_with_undefined_error()
    return value


def _compare(left: Any, *chain: Any) -> bool:
    """Evaluate a chain such as `a < b <= c`. `chain` alternates operator names and operands."""
    for name, right in zip(chain[::2], chain[1::2], strict=True):
        _defined(left), _defined(checked(right))
        if name not in ("in", "notin"):
            _check_comparable(name, left, [right])
        elif isinstance(right, list | tuple) and right:
            _check_comparable(name, left, right)
        if not _COMPARISONS[name](left, right):
            return False
        left = right
    return True


def _check_comparable(comparison: str, left: Any, others: Sequence[Any]) -> None:
    """Raise for a comparison whose answer would mislead.

    Python would put "16Gi" below "4Gi", and find any number unequal to any text.
    """
    is_text = isinstance(left, str)
    if left is not None and all(
        other is not None and isinstance(other, str) != is_text for other in others
    ):
        if any(isinstance(side, list) for side in (left, *others)):
            raise BadTemplateError("it compares text with a list", "Use `in` or `not in`.")
        hint = "For an amount, put `| quantity` on both sides."
        raise BadTemplateError("it compares text with what is not text", hint)
    if not is_text or (amount := parse_quantity(left)) is None:
        return
    for other in (other for other in others if isinstance(other, str)):
        if comparison in _ORDERINGS and parse_quantity(other) is not None:
            raise BadTemplateError("it orders amounts as text", "Add `| quantity` to both.")
        if other != left and parse_quantity(other) == amount and _are_amounts([left, other]):
            message = f"it compares two spellings of one amount, {left} and {other}, as text"
            raise BadTemplateError(message, "Add `| quantity` to both.")


def _are_amounts(values: Sequence[Any]) -> bool:
    """Whether all values are amounts and one has a unit. Without one, they may be versions."""
    all_parse = all(
        isinstance(value, str) and parse_quantity(value) is not None for value in values
    )
    return all_parse and any(value[-1].isalpha() for value in values)


def _refusing_amounts(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter so that it raises for amounts.

    `int` and `float` would turn "16Gi" into 0, and `min`, `max` and `sort` would order it as text.
    """

    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        values = arguments[:1] if name in ("int", "float") else arguments[1]
        if _are_amounts(list(map(make_attrgetter(_JINJA, named.get("attribute")), values))):
            hint = "Use `| quantity`, or for a list `| map('quantity')`."
            raise BadTemplateError(f"{name} would take an amount for text", hint)
        return function(*arguments, **named)

    return run


class _Comparisons(NodeTransformer):
    """Rewrites each comparison into a call of `_compare`."""

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        chain = [part for operand in node.ops for part in (nodes.Const(operand.op), operand.expr)]
        return nodes.Filter(node.expr, _COMPARE, chain, [], None, None)


def _refusing_undefined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter or a test to raise for an undefined value, as in `typo is not none`."""

    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        for argument in (*arguments, *named.values()):
            _defined(argument)
        return function(*arguments, **named)

    return run


def _with_unset_as_undefined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `default` or `defined` to see an unset list or section as undefined, not as empty."""
    return lambda value, *arguments, **named: function(
        jinja2.Undefined() if is_unset(value) else value, *arguments, **named
    )


class _ConditionEnvironment(CappedEnvironment):
    """The sandbox for conditions, in which an unknown field or a doubtful comparison raises."""

    intercepted_binops = CappedEnvironment.intercepted_binops | {"/"}

    def __init__(self) -> None:
        super().__init__()
        for test, function in tests.TESTS.items():
            for name in (name for name in _COMPARISONS if _COMPARISONS[name] is function):
                self.tests[test] = lambda left, right, name=name: _compare(
                    checked(left), name, right
                )
        for name in ("int", "float", "min", "max", "sort"):
            self.filters[name] = _refusing_amounts(name, self.filters[name])
        self.filters["attr"] = self.getitem  # Jinja's own `attr` would silently find no field
        self.policies["json.dumps_kwargs"] = {"sort_keys": True, "default": dict}
        tables: tuple[dict[str, Any], ...] = (self.filters, self.tests)
        for table in tables:
            for name, function in table.items():
                takes_undefined = name in ("default", "d", "defined", "undefined")
                wrap = _with_unset_as_undefined if takes_undefined else _refusing_undefined
                table[name] = wrap(function)
        self.filters[_COMPARE] = _compare

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is Fields and attribute not in _METHODS:
            return self._field(obj, attribute)
        if isinstance(obj, list) and not hasattr(obj, attribute):
            hint = f"Find an item with `| selectattr('name', 'eq', '{attribute}')`."
            raise BadTemplateError(f'a list has no field "{attribute}"', hint)
        value = super().getattr(obj, attribute)
        return value if isinstance(obj, dict) else _defined(value)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is Fields:
            return self._field(obj, checked(argument))
        if type(obj) is NoItems:
            return self.undefined("the list is empty")
        return super().getitem(obj, _defined(argument))

    def _field(self, fields: Fields, name: str) -> Any:
        try:
            return fields[name]
        except KeyError:
            return self.undefined(f"{name} is not set")

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Round the result of arithmetic, so that three times 100m equals 300m."""
        result = super().call_binop(context, operator, left, right)
        return round(result, _DECIMALS) if isinstance(result, float) else result


_JINJA = _ConditionEnvironment()
