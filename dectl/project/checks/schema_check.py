"""Checks a document against its schema with jsonschema, and words the errors for users."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from dectl.model.address import Kind
from dectl.model.diagnostics import closest_name, did_you_mean
from dectl.model.files.desired import Document, DocumentPath
from dectl.project.checks.schemas import Schema, inlined_schema, preferred_type
from dectl.project.findings import Finding, label

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TYPE_NAMES = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "a mapping",
}


def check_schema(kind: str, document: Document) -> list[Finding]:
    errors = _validator(kind).iter_errors(document)
    findings = [finding for error in errors for finding in _explain(error)]
    if kind == Kind.PIPELINE:
        findings = [*_misplaced_in_pipeline(document, findings), *findings]
    elif kind == "dectl":
        findings = [_with_level_hint(finding) for finding in findings]
    # A misspelt key comes before the missing key that it explains.
    return sorted(findings, key=lambda finding: finding.meant is None)


def _misplaced_in_pipeline(document: Document, findings: list[Finding]) -> Iterator[Finding]:
    """Findings with better hints for keys that are at the wrong level of a pipeline.

    They go before the general findings for the same keys, which `root_causes` then drops.
    """
    schema = inlined_schema(Kind.PIPELINE)
    sections = schema["properties"]["manifest"]["properties"]
    resources = sections["function_deployments"]["items"]["properties"]["resources"]["properties"]
    if "function_deployments" in document and not document.keys() & set(schema["required"]):
        message = "this is a bare manifest, as `vastde pipelines get --manifest` prints it"
        header = (f"`{key}: {_example(schema, key)}`" for key in schema["required"][:-1])
        hint = f"Indent it under `manifest:`, and above that add {', '.join(header)}."
        yield Finding((), "bare-manifest", message, hint, meant=("manifest",))
    for finding in findings:
        match finding.path if finding.code == "unknown-key" else None:
            case (str(key),) if key in sections:
                hint = f'It belongs under "manifest". Indent `{key}:` below a line `manifest:`.'
                meant = ("manifest", key) if "manifest" in document else ("manifest",)
                yield replace(finding, hint=hint, meant=meant)
            case (*_, "config", str(key)) if key == "resources" or key in resources:
                text = "resources:" if key == "resources" else f"resources: {{{key}: ...}}"
                hint = f"Write `{text}` on the deployment, beside its `config:` and not under it."
                yield replace(finding, hint=hint, meant=finding.path)


def _with_level_hint(finding: Finding) -> Finding:
    """If an unknown key of dectl.yaml is a setting of another level, say where it belongs."""
    project_keys = inlined_schema("dectl")["properties"]
    environment_keys = project_keys["environments"]["additionalProperties"]["properties"]
    match finding.path if finding.code == "unknown-key" else None:
        case ("environments", _, key) if key in project_keys:
            hint = "It belongs at the top of the file, and holds for all environments."
        case (key,) if key in environment_keys:
            hint = 'It belongs to one environment: write it below a name under "environments".'
        case _:
            return finding
    return replace(finding, hint=hint, meant=None)


def _example(schema: Schema, key: str) -> str:
    return str(schema["properties"][key].get("examples", ["..."])[0])


@cache
def _validator(kind: str) -> Any:
    """The validator of one kind, built once."""
    import jsonschema  # slow to import

    def pattern(_validator: Any, regex: str, value: Any, _: Schema) -> Iterator[Any]:
        """Match the whole value, since Python's `$` would accept a newline at its end."""
        if isinstance(value, str) and not re.fullmatch(regex, value):
            yield jsonschema.ValidationError("does not match")

    extend: Any = jsonschema.validators.extend
    return extend(jsonschema.Draft202012Validator, {"pattern": pattern})(inlined_schema(kind))


def _explain(error: "ValidationError") -> Iterator[Finding]:
    """Turn one of jsonschema's errors into findings."""
    path: DocumentPath = tuple(error.absolute_path)
    schema: Any = error.schema
    value: Any = error.instance
    name, description = label(path), schema.get("description")
    match str(error.validator):
        case "additionalProperties" if "patternProperties" not in schema:
            unknown = (key for key in value if key not in schema["properties"])
            yield from (_unknown_key(path, key, schema["properties"]) for key in unknown)
        case "required":
            for key in schema["required"]:
                if key not in value:
                    description = schema["properties"][key]["description"]
                    hint = f"Add `{key}: {_example(schema, key)}`. {description}"
                    yield Finding((*path, key), "missing-key", f"{key} is missing", hint)
        case "type":
            wanted = _TYPE_NAMES[str(preferred_type(schema))]
            yield Finding(path, "wrong-type", f"{name} must be {wanted}", description)
        case "enum" if isinstance(value, str):
            choices = schema["enum"]
            hint = did_you_mean(value, choices) or f"Use one of {', '.join(choices)}."
            yield Finding(path, "bad-value", f'{name} cannot be "{value}"', hint)
        case "pattern" if "propertyNames" in error.schema_path:
            yield Finding(
                (*path, value), "bad-key", f'"{value}" cannot be a key of {name}', description
            )
        case "pattern":
            yield Finding(path, "bad-value", f'{name} cannot be "{value}"', description)
        case "minimum" | "maximum" as bound:
            limit = f"{'at least' if bound == 'minimum' else 'at most'} {schema[bound]}"
            yield Finding(path, "out-of-range", f"{name} must be {limit}, not {value}", description)
        case "minItems" | "minLength" | "minProperties" if not value:
            yield Finding(path, "empty-value", f"{name} cannot be empty", description)
        case keyword:
            # jsonschema's own message would quote the value, which may be a credential.
            rule = f"{keyword}: {json.dumps(error.validator_value)}"
            yield Finding(path, "bad-value", f"{name} breaks the rule `{rule}`", description)


def _unknown_key(path: DocumentPath, key: str, known: Schema) -> Finding:
    """Report an unknown key, with its right parent or spelling if there is one."""
    message = f'unknown key "{key}"'
    for parent, part in known.items():
        if key in part.get("properties", ()):
            hint = f'It belongs under "{parent}".'
            return Finding((*path, key), "unknown-key", message, hint, meant=(*path, parent, key))
    if close := closest_name(key.lower(), known) or closest_name(key, known):
        hint = f'Did you mean "{close}"?'
        return Finding((*path, key), "unknown-key", message, hint, meant=(*path, close))
    return Finding((*path, key), "unknown-key", message, f"The keys here: {', '.join(known)}.")
