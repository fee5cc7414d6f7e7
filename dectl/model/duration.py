"""Lengths of time, as people type them."""

import re

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_seconds(text: str) -> float | None:
    match = re.fullmatch(r"(\d{1,8}(?:\.\d+)?)([smhd]?)", text)
    return float(match[1]) * _SECONDS[match[2]] if match else None
