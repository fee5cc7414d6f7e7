"""Which names promise that their value is a credential."""

import re

MASK = "(sensitive)"

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CREDENTIAL = re.compile(
    r"(password|passwd|passphrase|secret|token|credentials?|authorization"
    r"|(api|access|secret|private|signing|encryption)key(id)?)$"
    r"|^(key|pass|pwd|auth|dsn|pat)$"
)
_ABOUT_A_CREDENTIAL = frozenset(
    {"count", "dir", "enabled", "endpoint", "file", "length", "limit", "mode", "name", "path"}
    | {"prefix", "seconds", "size", "suffix", "ttl", "type", "url"}
)
_HARMLESS_KEYS = frozenset(
    {"cache", "group", "index", "object", "partition", "primary", "public", "routing", "sort"}
)
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s]+@")


def looks_like_credential(name: str, value: object = "") -> bool:
    """True for `S3_SECRET_KEY` or a URL with a password; false for `MAX_TOKENS` or `TOKEN_URL`."""
    if _PASSWORD_IN_URL.search(str(value)):
        return True
    words = [word.lower() for word in _WORD.findall(name)]
    if not words or words[-1] in _ABOUT_A_CREDENTIAL:
        return False
    if _HARMLESS_KEYS.intersection(words):
        words = [word for word in words if word != "key"]
    return any(_CREDENTIAL.search(word) for word in words)
