"""Looser schemas for editors, which see a file before templates and respelling are applied."""

from dectl.project.checks.schemas import DEFAULTS, Schema, inlined_schema, preferred_type, schema
from dectl.project.documents.aliases import ALIASES

_TEMPLATE = r"\{[{%]"
_SCALARS = ["string", "number", "boolean", "null"]
_TEXT_FOR = {
    "integer": r"^-?[0-9]+(\.0)?$",
    "number": r"^-?[0-9]+(\.[0-9]+)?$",
    "boolean": "^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$",
}


def editor_schema(kind: str) -> Schema:
    """The schema of a kind, allowing templates, aliases and keys that defaults may supply."""
    dialect = schema(kind)["$schema"]
    relaxed = {"$schema": dialect, **_relax(inlined_schema(kind))}
    properties = relaxed["properties"]
    if kind == "dectl":
        for section in (relaxed, properties["environments"]["additionalProperties"]):
            section["properties"][DEFAULTS] = _relax(inlined_schema(DEFAULTS))
    if default := inlined_schema(DEFAULTS)["properties"].get(kind):
        required = relaxed.get("required", ())
        relaxed["required"] = [
            key for key in required if key == "manifest" or key not in default["properties"]
        ]
    if "tags" in properties:
        properties["tags"]["type"].append("object")
    if aliases := ALIASES.get(kind):  # an editor accepts these, but does not suggest them
        keys = sorted({name.partition(".")[0] for names in aliases.values() for name in names})
        relaxed["patternProperties"] = {f"^({'|'.join(keys)})$": {}}
        relaxed["required"] = [key for key in relaxed["required"] if key not in aliases]
    return relaxed


def _relax(part: Schema) -> Schema:
    """Loosen a schema and everything below it."""
    if part.keys() == {"description"}:  # it already allows any value
        return part
    relaxed = part | _accepted_values(part)
    if "enum" in part:  # only suggest the choices, since dectl takes other spellings too
        relaxed["examples"] = relaxed.pop("enum")
    if "properties" in part:
        relaxed["properties"] = {key: _relax(child) for key, child in part["properties"].items()}
    for key in ("items", "additionalProperties", "propertyNames"):
        if isinstance(part.get(key), dict):
            relaxed[key] = _relax(part[key])
    return relaxed


def _accepted_values(part: Schema) -> Schema:
    """The `type` and `pattern` that allow each way of typing this value, templates included."""
    wanted = preferred_type(part)
    if wanted in ("string", None):
        pattern = _or_template(part["pattern"], part) if "pattern" in part else {}
        return {"type": _SCALARS} | pattern
    if wanted == "array" and preferred_type(part.get("items", {"type": "string"})) == "string":
        return {"type": ["array", *_SCALARS]}  # one value stands for a list of one
    as_text = part.get("pattern") or _TEXT_FOR.get(wanted, "^$")
    types = ["object", "array"] if wanted == "object" and "items" in part else [wanted]
    return {"type": [*types, "string", "null"]} | _or_template(as_text, part)


def _or_template(pattern: str, part: Schema) -> Schema:
    expected = f"Expected {preferred_type(part) or 'string'}. {part.get('description', '')}"
    return {"pattern": f"{_TEMPLATE}|{pattern}", "patternErrorMessage": expected.strip()}
