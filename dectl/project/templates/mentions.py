"""Finds the variables that templates read, without running them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import jinja2

from dectl.project.findings import texts
from dectl.project.templates.rendering import is_template
from dectl.project.templates.values import Variables

_LEXER = jinja2.Environment()
_ITERATING = ("items", "keys", "values")


class Mention(NamedTuple):
    name: str
    is_whole: bool
    """False if the template only looks up one entry of the variable."""


def mentions(values: Iterable[object], variables: Variables) -> set[Mention]:
    """The variables that the templates under `values` read, directly or through `variables`."""
    mentioned: set[Mention] = set()
    waiting, unread = list(values), dict(variables)
    while waiting:
        for template in {text for _, text in texts(waiting.pop()) if is_template(text)}:
            for mention in _mentions_in(template):
                mentioned.add(mention)
                if mention.name in unread:
                    waiting.append(unread.pop(mention.name))
    return mentioned


def _mentions_in(template: str) -> Iterator[Mention]:
    tokens = [("", "")]
    with suppress(jinja2.TemplateSyntaxError):  # rendering reports it
        for _, kind, text in _LEXER.lex(template):
            if kind != "whitespace":
                tokens.append((kind, text))
    words = [text for _, text in tokens] + ["", ""]
    for index, (kind, name) in enumerate(tokens):
        if kind == "name" and words[index - 1] not in (".", "|"):
            sign, entry = words[index + 1 : index + 3]
            yield Mention(name, sign not in (".", "[") or entry in _ITERATING)
