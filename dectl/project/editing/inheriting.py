"""Works out what a file must say itself, and what it can leave to the project's defaults."""

from collections.abc import Mapping
from typing import Any

from dectl.model.address import Kind
from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.pipeline import DEPRECATED_FACTORS
from dectl.model.forms.shapes import Keyed, Spec, Struct, Texts, value_at
from dectl.project.checks.schemas import SECTIONS
from dectl.project.defaults import inapplicable_keys
from dectl.project.documents.aliases import as_written
from dectl.project.editing.differences import Edit, shortest, shortest_document

# A new file keeps these keys even if a default has them, since they show the object's kind.
_KIND_KEYS = ("artifact_source", "source_bucket", "cron_schedule", "type")
_SCALING = {"autoscaling", *DEPRECATED_FACTORS}
_ABSENT: Any = object()

Parts = Mapping[str, Document]


def own_document(kind: Kind, spec: Spec, parts: Parts) -> Document:
    """The shortest document that means `spec` once the defaults in `parts` are added."""
    whole = shortest_document(kind, spec)
    document = _own_values(KINDS[kind].fields, whole, spec, parts.get(kind, {}), (kind,))
    if kind is Kind.PIPELINE:
        for section, part in SECTIONS.items():
            if part in parts and (items := spec["manifest"][section].values()):
                document["manifest"][section] = [_own_item(section, item, parts) for item in items]
    kept = {key: whole[key] for key in whole if key in document or key in _KIND_KEYS}
    return kept | document


def own_edit(kind: Kind, edit: Edit, written: Document, spec: Spec, parts: Parts) -> Edit | None:
    """Translate an edit of the document with its defaults into an edit of the file.

    None means that the file needs no change, because a default already gives the value.
    """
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
    path, given = edit.path[:depth], _value_or_absent(written, edit.path[:depth])
    for step in edit.path[depth:]:
        # The metric decides which defaults apply, so `autoscaling` changes as a whole.
        are_maps = isinstance(given, dict) and isinstance(default, dict)
        if not are_maps or path[-1:] == ("autoscaling",):
            break
        if step not in default:
            return edit
        path = (*path, step)
        default, own, given = (
            default[step],
            _value_or_absent(own, (step,)),
            _value_or_absent(written, path),
        )
    if own is _ABSENT:
        return None if given is _ABSENT else Edit(path, edit.field)
    if own and isinstance(given, list) and path != edit.path:
        return edit  # the file has its own list, so only the item changes
    return Edit(path, edit.field, own, writes_null=own is None)


def _value_or_absent(value: Any, path: DocumentPath) -> Any:
    for step in as_written(value, path):
        steps = dict(enumerate(value)) if isinstance(value, list) else value
        value = steps.get(step, _ABSENT) if isinstance(steps, dict) else _ABSENT
    return value


def _own_item(section: str, wanted: Spec, parts: Parts) -> Document:
    """What a file must say for one deployment or link."""
    shape: Any = KINDS[Kind.PIPELINE].fields.fields["manifest"]
    items: Keyed = shape.fields[section]
    part = SECTIONS[section]
    return _own_values(
        items.item, shortest(items.item, wanted), wanted, parts.get(part, {}), (part,)
    )


def _own_values(
    shape: Struct, short: Document, wanted: Spec, default: Document, at: DocumentPath
) -> Document:
    """Drop from `short` the values that the default gives, and override those that differ."""
    own = dict(short)
    for key in [key for key in default if key in shape.fields]:
        if key in inapplicable_keys(at, default, wanted):
            continue
        part, value = shape.fields[key], wanted.get(key)
        if part.canonical(default[key]) == value:
            own.pop(key, None)
        elif not value and isinstance(value, dict | None):
            own[key] = None
        elif isinstance(part, Struct):
            own[key] = _own_values(part, short.get(key, {}), value, default[key], (*at, key))
        elif isinstance(part, Texts) and not part.pair:
            names = default[key] | value
            own[key] = {
                name: value.get(name) for name in names if value.get(name) != default[key].get(name)
            }
        else:
            own[key] = part.document(value)
    if wanted.keys() & DEPRECATED_FACTORS and default.keys() & _SCALING:
        # An `autoscaling` section overrides a deprecated factor, so write it or decline it.
        metric = value_at(wanted, ("autoscaling", "metric"))
        own["autoscaling"] = own.get("autoscaling") or (metric and {"metric": metric})
    return {key: value for key, value in own.items() if value != {}}
