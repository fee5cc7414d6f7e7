"""Parses and writes values with a unit: Kubernetes quantities, durations and times."""

import math
import re
from datetime import UTC, datetime
from fractions import Fraction
from functools import lru_cache

_QUANTITY = re.compile(r"(\+?(?:\d{1,20}\.?\d{0,20}|\.\d{1,20})(?:[eE][+-]?\d{1,2})?)([A-Za-z]*)")
_UNITS: dict[str, Fraction | int] = {
    "": 1,
    "m": Fraction(1, 1000),
    **{unit: 1000**power for power, unit in enumerate("kMGTPE", 1)},
    **{f"{unit}i": 1024**power for power, unit in enumerate("KMGTPE", 1)},
}
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_seconds(text: str) -> float | None:
    match = re.fullmatch(r"(\d{1,8}(?:\.\d+)?)([smhd]?)", text)
    return float(match[1]) * _SECONDS[match[2]] if match else None


def parse_quantity(text: object) -> Fraction | None:
    return _parsed(str(text))


def spell_cpu(text: object) -> str:
    return _in_millis(str(text))


def spell_bytes(text: object) -> str:
    return _in_largest_unit(str(text))


# Fractions are slow, and a project has the same few quantities all over.
@lru_cache
def _parsed(text: str) -> Fraction | None:
    match = _QUANTITY.fullmatch(text)
    return Fraction(match[1]) * _UNITS[match[2]] if match and match[2] in _UNITS else None


@lru_cache
def _in_millis(text: str) -> str:
    value = _parsed(text)
    return text if value is None else f"{math.ceil(value * 1000)}m"


@lru_cache
def _in_largest_unit(text: str) -> str:
    value = _parsed(text)
    if value is None:
        return text
    size = math.ceil(value)
    unit = next(u for u in ("Gi", "G", "Mi", "M", "Ki", "k", "") if size % _UNITS[u] == 0)
    return f"{size // _UNITS[unit]}{unit}"


def in_utc(time: float) -> str:
    """Write seconds since the epoch as a date and a time, the same on every machine."""
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M} UTC"
