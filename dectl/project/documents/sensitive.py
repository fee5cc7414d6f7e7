"""Which parts of a file may hold a credential, and so are never quoted."""

import re
from collections.abc import Iterable

import yaml

from dectl.model.masking import looks_like_credential

_IDENTIFIER = re.compile(r"[\w-]+")
_HOLDS_SECRETS = frozenset({"secrets", "entries"})


def mentions_credential(text: str) -> bool:
    return looks_like_credential("", text) or any(
        map(looks_like_credential, _IDENTIFIER.findall(text))
    )


def sensitive_scalars(roots: Iterable[yaml.Node]) -> set[yaml.Node]:
    """Find the keys and values under a credential's name, and URLs with a password."""
    found: set[yaml.Node] = set()
    seen = set()
    pending = [(root, False) for root in roots]
    while pending:
        node, inside = visit = pending.pop()
        if visit in seen:
            continue
        seen.add(visit)
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, inside) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            inside = inside or _is_credential_variable(node)
            for key, value in node.value:
                pending += [(key, inside), (value, inside or _guards(key, value))]
        elif inside or looks_like_credential("", node.value):
            found.add(node)
    return found


def _is_credential_variable(mapping: yaml.Node) -> bool:
    fields = {key.value: value.value for key, value in mapping.value if isinstance(key.value, str)}
    name = fields.get("name")
    is_object = any(key.endswith("vrn") for key in fields) or fields.keys() & {
        "manifest",
        "artifact_source",
        "source_bucket",
        "cron_schedule",
    }
    return isinstance(name, str) and not is_object and looks_like_credential(name)


def _guards(key: yaml.Node, value: yaml.Node) -> bool:
    if not isinstance(key.value, str):
        return False
    if key.value == "url" and isinstance(value, yaml.ScalarNode):
        return "@" in value.value  # a login, even without a scheme
    if key.value in _HOLDS_SECRETS and isinstance(value, yaml.SequenceNode):
        # A plain list holds only the names of secrets.
        return not all(isinstance(item, yaml.ScalarNode) for item in value.value)
    return key.value in _HOLDS_SECRETS or looks_like_credential(key.value)
