"""Writes values as tidy YAML that every YAML reader understands in the same way."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

# PyYAML quotes what it would misread itself; other readers also misread 1e3, 0o7, 089, y and n.
_MISREAD_ELSEWHERE = re.compile(r"[-+]?(?=[\d._])[\d_]*+\.?[\d_]*+([eE][-+]?\d+)?|0o[0-7]+|[yYnN]")
# Line breaks that few readers know, and marks that turn the direction of text on a screen.
_NEEDS_ESCAPING = re.compile("[\x85\u2028-\u202e\u2066-\u2069]")


class _TidyDumper(yaml.SafeDumper):
    """Writes no anchors, indents lists, and quotes text that could be misread."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = self.default_style
        if "\n" in text:
            style = '"' if self.default_flow_style else "|"
        if _MISREAD_ELSEWHERE.fullmatch(text):
            style = style or "'"
        if _NEEDS_ESCAPING.search(text):
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style)


_TidyDumper.add_representer(str, _TidyDumper.represent_text)
_TidyDumper.add_multi_representer(str, _TidyDumper.represent_text)


def dump(documents: Iterable[Any], **style: Any) -> str:
    """The documents as YAML, with their keys in the given order."""
    text: str = yaml.dump_all(
        documents, Dumper=_TidyDumper, sort_keys=False, allow_unicode=True, width=1_000_000, **style
    )
    return text


def dump_inline(value: Any, quote: str = "") -> str:
    """A value as one line that is valid anywhere in a file. Text uses `quote` if possible."""
    style = quote if quote and isinstance(value, str) else None
    return dump([[value]], default_flow_style=True, default_style=style).strip()[1:-1]
