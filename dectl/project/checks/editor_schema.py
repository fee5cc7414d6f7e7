"""The schemas as an editor needs them: for files as typed, before templates and respelling."""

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
    dialect = schema(kind)["$schema"]
    relaxed = {"$schema": dialect, **_relax(inlined_schema(kind))}
    properties = relaxed["properties"]
    if kind == "dectl":
        for section in (relaxed, properties["environments"]["additionalProperties"]):
            section["properties"][DEFAULTS] = _relax(inlined_schema(DEFAULTS))
    if default := inlined_schema(DEFAULTS)["properties"].get(kind):
        own = relaxed.get("required", ())
        relaxed["required"] = [k for k in own if k == "manifest" or k not in default["properties"]]
    if "tags" in properties:
        properties["tags"]["type"].append("object")
    if aliases := ALIASES.get(kind):  # allowed, but not offered
        keys = sorted({name.partition(".")[0] for names in aliases.values() for name in names})
        relaxed["patternProperties"] = {f"^({'|'.join(keys)})$": {}}
        relaxed["required"] = [key for key in relaxed["required"] if key not in aliases]
    return relaxed


def _relax(part: Schema) -> Schema:
    if part.keys() == {"description"}:  # any data
        return part
    relaxed = part | _accepted_values(part)
    if "enum" in part:  # offered but not enforced, since dectl takes other spellings too
        relaxed["examples"] = relaxed.pop("enum")
    if "properties" in part:
        relaxed["properties"] = {key: _relax(each) for key, each in part["properties"].items()}
    for key in ("items", "additionalProperties", "propertyNames"):
        if isinstance(part.get(key), dict):
            relaxed[key] = _relax(part[key])
    return relaxed


def _accepted_values(part: Schema) -> Schema:
    wanted = preferred_type(part)
    if wanted in ("string", None):
        pattern = _or_template(part["pattern"], part) if "pattern" in part else {}
        return {"type": _SCALARS} | pattern
    if wanted == "array" and preferred_type(part.get("items", {"type": "string"})) == "string":
        return {"type": ["array", *_SCALARS]}  # one value stands for a list of one
    as_text = part.get("pattern") or _TEXT_FOR.get(wanted, "^$")
    return {"type": [wanted, "string", "null"]} | _or_template(as_text, part)


def _or_template(pattern: str, part: Schema) -> Schema:
    expected = f"Expected {preferred_type(part) or 'string'}. {part.get('description', '')}"
    return {"pattern": f"{_TEMPLATE}|{pattern}", "patternErrorMessage": expected.strip()}
