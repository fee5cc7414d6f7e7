"""Objects as tidy YAML."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import yaml

# PyYAML quotes what it would misread itself; other readers also misread 1e3, 0o7, 089, y and n.
_MISREAD_ELSEWHERE = re.compile(r"[-+]?(?=[\d._])[\d_]*+\.?[\d_]*+([eE][-+]?\d+)?|0o[0-7]+|[yYnN]")
# Line breaks that few readers know, and marks that turn the direction of text on a screen.
_NEEDS_ESCAPING = re.compile("[\x85\u2028-\u202e\u2066-\u2069]")

# Text that PyYAML leaves as it is, unless it reads as another type. A longer key it would mark.
_PLAIN = re.compile(r"(?=.{1,100}\Z)\.?\w[\w./*-]*+(?>([ :][\w./*-]++)*)", re.ASCII)
_RESOLVER: Any = yaml.resolver.Resolver()


class _UnusualError(Exception):
    """A value that only PyYAML knows how to spell."""


class _TidyDumper(yaml.SafeDumper):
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
    text: str = yaml.dump_all(
        documents, Dumper=_TidyDumper, sort_keys=False, allow_unicode=True, width=1_000_000, **style
    )
    return text


def dump_object(document: dict[str, Any]) -> str:
    """The same as `dump([document])`. PyYAML's emitter would be a quarter of a large import."""
    try:
        return "".join(f"{line}\n" for line in _block(document))
    except _UnusualError:
        return dump([document])


def _block(value: dict[str, Any] | list[Any]) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            first, *rest = _block(item) if _is_block(item) else [_scalar(item)]
            yield f"- {first}"
            yield from (f"  {line}" for line in rest)
        return
    for key, item in value.items():
        if not _is_plain(key):
            raise _UnusualError
        if _is_block(item):
            yield f"{key}:"
            yield from (f"  {line}" for line in _block(item))
        else:
            yield f"{key}: {_scalar(item)}"


def _is_block(value: Any) -> bool:
    return bool(value) and isinstance(value, dict | list)


def _scalar(value: Any) -> str:
    if type(value) is int or _is_plain(value):
        return str(value)
    line, *rest = dump([[value]]).splitlines()
    if rest or isinstance(value, tuple) or len(line) > 1_000:
        raise _UnusualError
    return line.removeprefix("- ")


def _is_plain(text: Any) -> bool:
    return type(text) is str and _needs_no_quotes(text)


@lru_cache(maxsize=1024)  # keys and most values recur
def _needs_no_quotes(text: str) -> bool:
    return bool(
        _PLAIN.fullmatch(text)
        and not _MISREAD_ELSEWHERE.fullmatch(text)
        and _RESOLVER.resolve(yaml.ScalarNode, text, (True, False)) == _RESOLVER.DEFAULT_SCALAR_TAG
    )


def dump_inline(value: Any, quote: str = "") -> str:
    """Spell a value on one line that is safe in any context; text gets `quote` if it can."""
    style = quote if quote and isinstance(value, str) else None
    return dump([[value]], default_flow_style=True, default_style=style).strip()[1:-1]
