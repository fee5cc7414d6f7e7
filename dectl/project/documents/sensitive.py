"""Finds the parts of a file that may hold a credential, which diagnostics never quote."""

import re
from collections.abc import Iterable

import yaml

from dectl.model.masking import looks_like_credential

_IDENTIFIER = re.compile(r"[\w-]+")
_HOLDS_SECRETS = frozenset({"secrets", "entries"})


def mentions_credential(text: str) -> bool:
    """Whether a text looks like a credential, or has a word that names one."""
    return looks_like_credential("", text) or any(
        map(looks_like_credential, _IDENTIFIER.findall(text))
    )


def sensitive_scalars(roots: Iterable[yaml.Node]) -> set[yaml.Node]:
    """Find the keys and values under a credential's name, and URLs with a password."""
    sensitive: set[yaml.Node] = set()
    seen = set()
    pending = [(root, False) for root in roots]
    while pending:
        node, is_sensitive = visit = pending.pop()
        if visit in seen:
            continue
        seen.add(visit)
        if isinstance(node, yaml.SequenceNode):
            pending += [(item, is_sensitive) for item in node.value]
        elif isinstance(node, yaml.MappingNode):
            is_sensitive = is_sensitive or _is_credential_variable(node)
            for key, value in node.value:
                pending += [
                    (key, is_sensitive),
                    (value, is_sensitive or _holds_credential(key, value)),
                ]
        elif is_sensitive or looks_like_credential("", node.value):
            sensitive.add(node)
    return sensitive


def _is_credential_variable(mapping: yaml.Node) -> bool:
    """Whether a mapping is an entry such as `{name: API_KEY, value: ...}`, and not an object."""
    fields = {key.value: value.value for key, value in mapping.value if isinstance(key.value, str)}
    name = fields.get("name")
    is_object = any(key.endswith("vrn") for key in fields) or fields.keys() & {
        "manifest",
        "artifact_source",
        "source_bucket",
        "cron_schedule",
    }
    return isinstance(name, str) and not is_object and looks_like_credential(name)


def _holds_credential(key: yaml.Node, value: yaml.Node) -> bool:
    """Whether everything in `value` is sensitive because of the key that it is under."""
    if not isinstance(key.value, str):
        return False
    if key.value == "url" and isinstance(value, yaml.ScalarNode):
        return "@" in value.value  # user:password@host, even without a scheme
    if key.value in _HOLDS_SECRETS and isinstance(value, yaml.SequenceNode):
        # A plain list holds only the names of secrets.
        return not all(isinstance(item, yaml.ScalarNode) for item in value.value)
    return key.value in _HOLDS_SECRETS or looks_like_credential(key.value)
