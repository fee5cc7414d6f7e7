"""Names that have moved to `kinds`."""

from dectl.model.kinds import KINDS
from dectl.model.kinds.function import IMAGE_FIELDS, REVISION_FIELDS
from dectl.model.kinds.pipeline import DEPRECATED_FACTORS

__all__ = ["DEPRECATED_FACTORS", "IMAGE_FIELDS", "REVISION_FIELDS", "WRITE_ONLY_FIELDS"]

WRITE_ONLY_FIELDS = tuple(name for rules in KINDS.values() for name in rules.write_only)
