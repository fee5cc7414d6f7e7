"""Finds misspelt names and values in a rule, which would make it pass for every object."""

from collections.abc import Collection, Iterator

from jinja2 import nodes

from dectl.model.diagnostics import close_or_all, did_you_mean
from dectl.project.checks.schemas import SECTIONS, inlined_schema
from dectl.project.checks.spelling import usual_choice
from dectl.project.templates.conditions import dotted_names, parse_expression
from dectl.project.templates.values import BadTemplateError

_EQUALITIES = ("eq", "ne", "equalto", "==", "!=")
_MEMBERSHIPS = ("in", "notin")
_ALLOWING_UNDEFINED = ("defined", "undefined", "default", "d")


def check_spelling(
    expression: str, each: str, variables: Collection[str], environments: Collection[str]
) -> None:
    """Raise for a name or a fixed choice that does not exist, in any branch of the rule.

    `variables` are those of all environments, since a branch may be for only one of them.
    """
    tree = nodes.Output([parse_expression(expression)])
    parts = {each, "pipeline"} if each in SECTIONS.values() else {each}
    known = {*variables, *parts, "environment"}
    optional = {
        test.node.name
        for test in tree.find_all((nodes.Test, nodes.Filter))
        if test.name in _ALLOWING_UNDEFINED and isinstance(test.node, nodes.Name)
    }
    functions = {
        call.node.name for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)
    }
    for name, _ in dotted_names(tree):
        if name not in known | optional | functions:
            hint = did_you_mean(name, known) or f"Set it under vars. This rule sees the {each}."
            raise BadTemplateError(f"{name} is defined in no environment", hint)
    for field, comparison, other in _comparisons(tree):
        choices, is_list = _choices(field, parts, environments)
        if isinstance(other, nodes.Const) and comparison in _MEMBERSHIPS and not is_list:
            continue  # `in` looks for a part of a text
        for item in other.items if isinstance(other, nodes.List | nodes.Tuple) else [other]:
            text = item.value if isinstance(item, nodes.Const) else None
            if choices and text and isinstance(text, str) and text not in choices:
                usual = usual_choice(text, choices)
                hint = f'Write "{usual}".' if usual in choices else close_or_all(text, choices)
                raise BadTemplateError(f'it looks for "{text}", which never occurs there', hint)


def _comparisons(tree: nodes.Node) -> Iterator[tuple[nodes.Node, str, nodes.Node]]:
    """The two sides of each test for equality or membership, both ways round."""
    pairs: list[tuple[nodes.Node, str, nodes.Node]] = [
        (test.node, test.name, test.args[0]) for test in tree.find_all(nodes.Test) if test.args
    ]
    for chain in tree.find_all(nodes.Compare):
        lefts = [chain.expr, *(operand.expr for operand in chain.ops)]
        pairs += [(left, o.op, o.expr) for left, o in zip(lefts, chain.ops, strict=False)]
    for left, comparison, right in pairs:
        if comparison in (*_EQUALITIES, *_MEMBERSHIPS):
            yield from ((left, comparison, right), (right, comparison, left))


def _choices(
    field: nodes.Node, parts: Collection[str], environments: Collection[str]
) -> tuple[list[str], bool]:
    """The values that a field is limited to, if any, and whether it holds a list of them."""
    while isinstance(field, nodes.Filter) and field.name in _ALLOWING_UNDEFINED and field.node:
        if any(argument != nodes.List([]) for argument in field.args):
            return [], False  # the default is one more value
        field = field.node
    root = field
    while isinstance(root, nodes.Getattr | nodes.Getitem):
        root = root.node
    if not isinstance(root, nodes.Name):
        return [], False
    name, path = next(dotted_names(field))
    if field is root and name == "environment":
        return list(environments), False
    if name not in parts:
        return [], False
    lists = inlined_schema("pipeline")["properties"]["manifest"]["properties"]
    items = {part: lists[section]["items"] for section, part in SECTIONS.items()}
    schema = items.get(name) or inlined_schema(name)
    for key in path:
        schema = schema.get("properties", {}).get(key, {})
    return schema.get("items", schema).get("enum", []), "items" in schema
