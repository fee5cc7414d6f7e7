"""Holds as text and as JSON, so that every command shows them in the same way."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from dectl.plan.holds import ActiveHold
from dectl.report.lines import Line, Style


def hold_texts(holds: Iterable[ActiveHold]) -> list[str]:
    return [f"{text[0].upper()}{text[1:]}." for text in map(str, holds)]


def hold_lines(holds: Iterable[ActiveHold]) -> list[Line]:
    return [Line(text, Style.YELLOW) for text in hold_texts(holds)]


def holds_json(holds: Iterable[ActiveHold]) -> list[dict[str, Any]]:
    return [
        {
            "what": hold.what,
            "address": hold.address and str(hold.address),
            "image": hold.image and hold.image.name,
            "function": hold.image and str(hold.image.function),
            "cause": hold.cause,
            "why": hold.why,
            "since": f"{datetime.fromtimestamp(hold.since, UTC):%Y-%m-%dT%H:%M:%SZ}"
            if hold.since
            else None,
            "commit": hold.commit and str(hold.commit),
        }
        for hold in holds
    ]
