"""Why an object changes: a code for programs, and a sentence for people."""

from enum import StrEnum
from typing import NamedTuple


class Reason(StrEnum):
    NEW = "new"
    CHANGED = "changed"
    FOLLOWS = "follows"
    UNDECLARED = "undeclared"
    MOVED = "moved"
    REMOVED = "removed"
    REPLACE = "replace"
    DESTROY = "destroy"
    ROLLBACK = "rollback"
    REDEPLOY = "redeploy"
    EDITED = "edited"
    CANNOT_TELL = "cannot-tell"
    NOT_OWNED = "not-owned"
    STAMP = "stamp"
    NOT_DEPLOYED = "not-deployed"
    NOT_READY = "not-ready"
    NOT_VERIFIED = "not-verified"


class Why(NamedTuple):
    code: Reason
    sentence: str
