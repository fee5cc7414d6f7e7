"""One of the versions of an object that a cluster keeps."""

from dataclasses import dataclass, field
from datetime import datetime

from dectl.model.canonical import Spec


@dataclass(frozen=True)
class Revision:
    number: int | None
    """None for a kind that has no revisions: this is then the object itself."""
    spec: Spec = field(repr=False)
    """The object of today, with this revision's manifest or image."""
    created: datetime | None
    updated: datetime | None
    owner: str | None
    """The API names an owner, and not who made a later change."""
