"""What a file must say itself, given the defaults that lie under it."""

from collections.abc import Mapping
from typing import Any

from dectl.model.address import Kind
from dectl.model.canonical import Spec
from dectl.model.desired import Document, DocumentPath
from dectl.model.kinds import KINDS
from dectl.model.kinds.pipeline import DEPRECATED_FACTORS
from dectl.model.shapes import Keyed, Record, Texts, value_at
from dectl.project.checks.schemas import SECTIONS
from dectl.project.defaults import ruled_out
from dectl.project.documents.aliases import as_written
from dectl.project.editing.differences import Edit, shortest, shortest_document

# These stay in a new file, as its kind is told from them.
_TELLTALE = ("artifact_source", "source_bucket", "cron_schedule", "type")
_SCALING = {"autoscaling", *DEPRECATED_FACTORS}
_ABSENT: Any = object()

Parts = Mapping[str, Document]


def own_document(kind: Kind, spec: Spec, parts: Parts) -> Document:
    """The shortest document that means `spec` once the defaults lie under it."""
    whole = shortest_document(kind, spec)
    document = _own(KINDS[kind].fields, whole, spec, parts.get(kind, {}), (kind,))
    for section in SECTIONS if kind is Kind.PIPELINE else ():
        if SECTIONS[section] in parts and (items := spec["manifest"][section].values()):
            document["manifest"][section] = [_own_item(section, each, parts) for each in items]
    kept = {key: whole[key] for key in whole if key in document or key in _TELLTALE}
    return kept | document


def own_edit(kind: Kind, edit: Edit, written: Document, spec: Spec, parts: Parts) -> Edit | None:
    """The edit to a file that has the effect of `edit` on its completed document, if any."""
    match edit.path:
        case ("manifest", str(section), int(), *_) if section in SECTIONS:
            depth, default = 3, parts.get(SECTIONS[section], {})
            wanted = value_at(spec, edit.field[:depth])
            if not default or wanted is None or (len(edit.path) == depth and edit.value is None):
                return edit
            own: Any = _own_item(section, wanted, parts)
        case ("manifest", "triggers" | "function_deployments" | "links", *_):
            return edit
        case _ if kind in parts:
            depth, default, own = 0, parts[kind], own_document(kind, spec, parts)
        case _:
            return edit
    path, given = edit.path[:depth], _at(written, edit.path[:depth])
    for step in edit.path[depth:]:
        # The metric decides which defaults suit, so `autoscaling` changes as a whole.
        are_maps = isinstance(given, dict) and isinstance(default, dict)
        if not are_maps or path[-1:] == ("autoscaling",):
            break
        if step not in default:
            return edit
        path = (*path, step)
        default, own, given = default[step], _at(own, (step,)), _at(written, path)
    if own is _ABSENT:
        return None if given is _ABSENT else Edit(path, edit.field)
    if own and isinstance(given, list) and path != edit.path:
        return edit  # the file's own list
    return Edit(path, edit.field, own, writes_null=own is None)


def _at(value: Any, path: DocumentPath) -> Any:
    for step in as_written(value, path):
        steps = dict(enumerate(value)) if isinstance(value, list) else value
        value = steps.get(step, _ABSENT) if isinstance(steps, dict) else _ABSENT
    return value


def _own_item(section: str, wanted: Spec, parts: Parts) -> Document:
    shape: Any = KINDS[Kind.PIPELINE].fields.fields["manifest"]
    items: Keyed = shape.fields[section]
    part = SECTIONS[section]
    return _own(items.item, shortest(items.item, wanted), wanted, parts.get(part, {}), (part,))


def _own(
    shape: Record, short: Document, wanted: Spec, default: Document, at: DocumentPath
) -> Document:
    """Take from `short` what the default says, and add what it would otherwise get wrong."""
    own = dict(short)
    for key in [key for key in default if key in shape.fields]:
        if key in ruled_out(at, default, wanted):
            continue
        part, value = shape.fields[key], wanted.get(key)
        if part.canonical(default[key]) == value:
            own.pop(key, None)
        elif not value and isinstance(value, dict | None):
            own[key] = None
        elif isinstance(part, Record):
            own[key] = _own(part, short.get(key, {}), value, default[key], (*at, key))
        elif isinstance(part, Texts) and not part.pair:
            names = default[key] | value
            own[key] = {n: value.get(n) for n in names if value.get(n) != default[key].get(n)}
        else:
            own[key] = part.document(value)
    if wanted.keys() & DEPRECATED_FACTORS and default.keys() & _SCALING:
        # Beside a deprecated factor, it matters whether there is such a section at all.
        metric = value_at(wanted, ("autoscaling", "metric"))
        own["autoscaling"] = own.get("autoscaling") or (metric and {"metric": metric})
    return {key: value for key, value in own.items() if value != {}}
