"""How to write a value that YAML mistakes for its own syntax."""

import json
import re

from dectl.project.documents.placeholders import as_template

_ENTRY = re.compile(r"[ -]*+(?P<key>[\w-]+: )?(?P<value>.*?)(?: #.*)?", re.DOTALL)
_MISTAKES = (
    (re.compile(r"\*[/ ].*"), 'cron_schedule: "*/5 * * * *"'),
    (re.compile(r"\{[{%].*"), 'key: "{{ name }}"'),
    (re.compile(r"\A\[(?=.*[${]\{)[^\"']*\]"), 'key: ["{{ name }}-a"]'),
)


def quoting_hint(line: str, *, may_quote: bool) -> str | None:
    """The line mended, or an example like it if the line could hold a secret."""
    entry = _ENTRY.fullmatch(" ".join(line.split()))
    for mistake, example in _MISTAKES:
        if entry and mistake.fullmatch(entry["value"]):
            mended = (entry["key"] or "- ") + _quoted(entry["value"]) if may_quote else example
            then = " Set the variable under vars." if "${" in entry["value"] else ""
            return f"Put it in quotes: `{mended}`.{then}"
    return None


def _quoted(value: str) -> str:
    if value.startswith("["):
        items = [as_template(item.strip()) for item in value[1:-1].split(",")]
        return json.dumps(items, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False)
