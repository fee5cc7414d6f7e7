"""Takes user names, addresses and secret values out of an event, so that it can be committed."""

import re
from collections.abc import Iterator
from ipaddress import IPv6Address
from typing import Any
from urllib.parse import unquote_plus

from dectl.model.masking import MASK, OutputMask, looks_like_credential

_USER, _EMAIL, _ADDRESS = "someone", "someone@example.com", "192.0.2.1"
_NAMES_A_USER = re.compile(r"principal_?id|user(_?(name|id))?|owner|uploader|uploaded_?by", re.I)
_NAMES_AN_ADDRESS = re.compile(r"sourceIPAddress|(source|client|remote)_?(ip|address)", re.I)
_EMAIL_IN_TEXT = re.compile(r"(?<![\w.+-])[\w.+-]++@(?:[\w-]++\.)+[a-zA-Z]{2,}")
_IPV4_IN_TEXT = re.compile(r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){3}(?!\.?\w)")
_SIGNATURE_IN_URL = re.compile(r"([?&][\w-]*(?:signature|credential|token|keyid)=)[^&\s]+", re.I)
_NAMES_AN_OBJECT = re.compile(r"(?!.*(api|access|secret|private|sign|encrypt)).*key", re.I)


def object_of(event: dict[str, Any]) -> str:
    """The `<bucket>/<key>` that started the chain. A function's result has it as its key."""
    return str(event.get("elementpath") or event.get("partitionkey") or "")


class Anonymizer:
    """Replaces an event's private values. Its object's name stays: the failure may depend on it."""

    def __init__(self, event: dict[str, Any], mask: OutputMask) -> None:
        self._mask = mask
        self._object = object_of(event)
        private = _private_values("", event)
        self._replaced = {text: other for text, other in private if text not in self._object}

    def data(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.data(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item, name) for item in value]
        if isinstance(value, str):
            return _stand_in(name, value) or self.text(value)
        if type(value) is int and self._mask(str(value)) != str(value):
            return 0
        return value

    def text(self, text: str) -> str:
        text = self._mask(text.encode(errors="replace").decode())
        if text in self._object or unquote_plus(text) in self._object:
            return text
        key = self._object.partition("/")[2]
        return key.join(map(self._without_private, text.split(key) if key else [text]))

    def _without_private(self, text: str) -> str:
        for value, stand_in in self._replaced.items():
            text = re.sub(rf"(?<![\w.-]){re.escape(value)}(?![\w@-])", stand_in, text)
        text = _IPV4_IN_TEXT.sub(_ADDRESS, _EMAIL_IN_TEXT.sub(_EMAIL, text))
        return _SIGNATURE_IN_URL.sub(r"\1removed", text)


def _private_values(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """Yield each private text with its stand-in. An error or another field may repeat it."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _private_values(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _private_values(name, item)
    elif isinstance(value, str) and (stand_in := _stand_in(name, value)):
        yield value, stand_in


def _stand_in(name: str, text: str) -> str | None:
    """What replaces the whole value of a field, if that value is private."""
    if not text:
        return None
    if _NAMES_A_USER.fullmatch(name):
        return _EMAIL if "@" in text else _USER
    if _NAMES_AN_ADDRESS.fullmatch(name) or _is_ipv6(text):
        return _ADDRESS
    is_credential = looks_like_credential("" if _NAMES_AN_OBJECT.fullmatch(name) else name, text)
    return MASK if is_credential else None


def _is_ipv6(text: str) -> bool:
    try:
        IPv6Address(text)
    except ValueError:
        return False
    return True
