"""How tables, messages and saved cases name a failed event and its error."""

from dectl.model.dead_letter import DeadLetterRecord
from dectl.model.masking import OutputMask


def event_label(object_path: str, event_id: str) -> str:
    """Name an event by its object, or else by its id."""
    return object_path or f"event {event_id or 'without an id'}"


def shown_error(record: DeadLetterRecord, mask: OutputMask) -> str:
    """The masked error. If the platform cut it short, it may end in a part of a secret."""
    return f"{mask.cut_short(record.error)}..." if record.is_error_cut else mask(record.error)
