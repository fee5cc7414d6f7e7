"""What a file or a cluster says is either used or refused."""

import pytest

from dectl.backend.rest import wire
from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.shapes import Keyed, Struct, Texts
from dectl.project.checks import schema_check
from dectl.project.checks.schemas import inlined_schema, preferred_type

PIPELINE, FILE = "pipeline/thumbnails", "pipelines/thumbnails.yaml"


def schema_paths(schema, path=()):
    schema = schema.get("items", schema)
    if "properties" not in schema:
        return {path}
    parts = schema["properties"].items()
    return {found for name, part in parts for found in schema_paths(part, (*path, name))}


def table_paths(shape, path=()):
    if isinstance(shape, Keyed):
        return table_paths(shape.item, path)
    if isinstance(shape, Struct):
        parts = shape.fields.items()
        return {found for name, part in parts for found in table_paths(part, (*path, name))}
    if isinstance(shape, Texts) and shape.pair:
        return {(*path, key) for key in shape.pair}
    return {path}


@pytest.mark.parametrize("kind", KINDS)
def test_the_schema_and_the_field_table_have_the_same_keys(kind):
    not_compared = {"for_each", "source", "build", *KINDS[kind].write_only}
    in_schema = {path for path in schema_paths(inlined_schema(kind)) if path[0] not in not_compared}
    assert in_schema == table_paths(KINDS[kind].fields)


def sample(schema, path, variant):
    """A document that has the key at `path`, with one of two values, and what that key needs."""
    if preferred_type(schema) == "array":
        return [sample(schema["items"], path, variant)]
    if path:
        needed = dict.fromkeys(schema.get("required", ()), "1")
        needed |= {"metric": path[0]} if "metric" in needed else {}
        needed.pop("manifest", None)
        needed.pop("primary_kubernetes_cluster", None)
        return needed | {path[0]: sample(schema["properties"][path[0]], path[1:], variant)}
    values = {"boolean": [True, False], "integer": [7, 8], "object": [{"a": "7"}, {"a": "8"}]}
    return values.get(preferred_type(schema), ["7", "8"])[variant]


@pytest.mark.parametrize("kind", KINDS)
def test_every_key_of_the_schema_changes_the_request(kind):
    def body(path, variant):
        needed = {
            Kind.TRIGGER: {"type": "Element", "broker_name": "b"},
            Kind.REGISTRY: {"auth_type": "secret"},
        }
        document = needed.get(kind, {}) | sample(inlined_schema(kind), path, variant)
        write_only = {key: document[key] for key in KINDS[kind].write_only if key in document}
        return wire.to_body(Address(kind, "a"), canonical(kind, document) | write_only, None, None)

    # A trigger's type is sent as the request's path.
    not_in_body = {"for_each", "source", "build", "type"}
    paths = {path for path in schema_paths(inlined_schema(kind)) if path[0] not in not_in_body}
    assert [path for path in paths if body(path, 0) == body(path, 1)] == []


@pytest.mark.parametrize(
    "rule", [{"maxLength": 3}, {"const": "a"}, {"not": {}}, {"anyOf": [{"minLength": 99}]}]
)
def test_any_keyword_of_a_schema_is_enforced(monkeypatch, rule):
    monkeypatch.setattr(schema_check, "inlined_schema", lambda _: {"properties": {"name": rule}})
    [found] = schema_check.check_schema(repr(rule), {"name": "hunter2"})
    assert found.path == ("name",)
    assert "hunter2" not in found.message


def labels(*values):
    return [{"triggerLabelName": "kind", "triggerLabelValue": value} for value in values]


def test_a_link_cannot_ask_for_two_values_of_a_label(world):
    with world.document(FILE) as pipeline:
        pipeline["manifest"]["links"][1]["conditional_trigger_labels"] = labels("pdf", "tiff")
    [found] = [d for d in world.plan(code=1).json["diagnostics"] if d["severity"] == "error"]
    assert (found["code"], found["file"]) == ("duplicate-name", FILE)
    assert "two links" in found["hint"]


def test_a_second_label_on_the_cluster_is_an_edit_that_no_file_can_hold(world):
    with world.document(FILE) as pipeline:
        pipeline["manifest"]["links"][1]["conditional_trigger_labels"] = labels("tiff")
    world.commit()
    world.establish()
    where = "manifest.links.1.conditional_trigger_labels"
    world.ui.edit(PIPELINE, {where: labels("pdf", "tiff")})
    [change] = world.plan().json["changes"]
    assert (change["blocked_by"], change["fields"][0]["before"]) == ("drift", ["pdf", "tiff"])
    run = world.dectl(f"import {PIPELINE}")
    assert (run.code, "two values" in run.stderr) == (3, True)
    assert world.dectl(f"forget --yes {PIPELINE}").code == 0
    assert labels("pdf", "tiff") in [
        link.get("conditional_trigger_labels") for link in world.ui.saved(PIPELINE)["links"]
    ]


def test_a_repeated_variable_is_still_masked(world):
    world.establish()
    twice = [{"name": "API_TOKEN", "value": value} for value in ("hunter2", "hunter3")]
    world.ui.edit(PIPELINE, {"manifest.config.environment_variables": twice})
    for command in ("plan", "drift", f"import {PIPELINE}"):
        output = world.dectl(command).output
        assert ("API_TOKEN" in output, "hunter" in output) == (True, False)
