"""Field changes as lines: `~ path: before -> after`."""

import json
from collections.abc import Iterator
from typing import Any

from dectl.model.forms.shapes import leaves
from dectl.model.masking import MASK
from dectl.model.results import FieldChange
from dectl.plan.compare.diff import NEW_FINGERPRINT, OLD_FINGERPRINT, PENDING
from dectl.report.lines import Line, Style

_PLACEHOLDERS = (MASK, PENDING, OLD_FINGERPRINT, NEW_FINGERPRINT)
_HOLD_STARTS = "its hold starts, so that no apply redoes what this rollback undoes"
_HOLD_ENDS = "its hold ends, so that it follows Git again"


def field_lines(field: FieldChange, indent: str = "    ") -> Iterator[Line]:
    if field.path == ("stamp", "hold"):
        yield Line(f"{indent}~ {_HOLD_STARTS if field.after else _HOLD_ENDS}", Style.YELLOW)
        return
    name = short_path(field.path)
    before, after = shown(field.before, field.before_note), shown(field.after, field.after_note)
    if field.before is not None and field.after is not None:
        yield Line(f"{indent}~ {name}: {before} -> {after}", Style.YELLOW)
        return
    added = field.before is None
    symbol, style = ("+", Style.GREEN) if added else ("-", Style.RED)
    value = field.after if added else field.before
    if isinstance(value, dict):
        yield Line(f"{indent}{symbol} {name}", style)
        for path, part in leaves(value).items():
            yield Line(f"{indent}    {path}: {shown(part)}")
    else:
        yield Line(f"{indent}{symbol} {name}: {after if added else before}", style)


def field_json(field: FieldChange) -> dict[str, Any]:
    notes = {"before_image_tag": field.before_note, "after_image_tag": field.after_note}
    return {"path": ".".join(field.path), "before": field.before, "after": field.after} | {
        key: note for key, note in notes.items() if note
    }


def short_path(path: tuple[str, ...]) -> str:
    if path[:2] == ("manifest", "links") and len(path) > 2:
        return ".".join((f"links[{path[2]}]", *path[3:]))
    return ".".join(path[1:] if path[0] == "manifest" else path)


def shown(value: Any, note: str | None = None) -> str:
    text = value if value in _PLACEHOLDERS else json.dumps(value, ensure_ascii=False)
    if note:
        return f"{'next' if value == PENDING else text} (image {note})"
    return text
