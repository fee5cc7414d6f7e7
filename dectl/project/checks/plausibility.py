"""Finds values that fit the schema but cannot be what was meant."""

import re
from collections.abc import Iterator

from dectl.model.diagnostics import Severity
from dectl.model.files.desired import Document
from dectl.model.forms.kinds.trigger import FILTERS
from dectl.model.forms.shapes import value_at
from dectl.project.findings import Finding

# Seven digits or more are taken for a deliberate count of bytes.
_TINY_SIZE = re.compile(r"(?=.*[1-9])([0-9]{1,6}(?:\.[0-9]+)?)(m?)")
# Common schedules that surely fire. They need no croniter, which is slow to import.
_EVERYDAY_CRON = re.compile(
    r"(\*|\*/[1-5]?[1-9]|\*/[1-5]0|[1-5]?[0-9]) (\*|\*/[1-9]|1?[0-9]|2[0-3]) \* \* (\*|[0-6]|1-5)"
)


def check_plausibility(document: Document) -> Iterator[Finding]:
    yield from _check_schedule(document)
    yield from _check_filters(document)
    yield from _check_units(document)


def _check_schedule(document: Document) -> Iterator[Finding]:
    schedule = document.get("cron_schedule")
    if isinstance(schedule, str) and _never_fires(schedule):
        message = f'cron_schedule "{schedule}" names no possible time'
        hint = (
            "The fields are minute (0-59), hour (0-23), day, month and weekday, as in"
            ' "15 3 * * *". With six or seven, seconds come first.'
        )
        yield Finding(("cron_schedule",), "impossible-schedule", message, hint, Severity.WARNING)


def _check_filters(document: Document) -> Iterator[Finding]:
    """Warn of a `*` or a comma in a trigger's filter, where neither has a special meaning."""
    for key in FILTERS:
        texts = document.get(key)
        if not isinstance(texts, list):
            continue
        for index, text in enumerate(texts):
            if sign := re.search("[*,]", str(text)):
                message = f'{key} is matched letter for letter, "{sign[0]}" included'
                hint = "Write one plain prefix or suffix, such as in/ or .jpg."
                yield Finding((key, index), "literal-filter", message, hint, Severity.WARNING)


def _check_units(document: Document) -> Iterator[Finding]:
    """Report an amount of memory or storage so small that its unit must be missing."""
    deployments = value_at(document, ("manifest", "function_deployments"))
    if not isinstance(deployments, list):
        return
    for index, deployment in enumerate(deployments):
        at = ("manifest", "function_deployments", index, "resources")
        for key in ("min_memory", "max_memory", "storage"):
            if size := _TINY_SIZE.fullmatch(str(value_at(deployment, ("resources", key)))):
                unit = "thousandths of a byte" if size[2] else "bytes"
                message = f"{key} {size[0]} means {size[1]} {unit}"
                hint = f"Give the unit, as in `{key}: {size[1]}Mi` or `{key}: {size[1]}Gi`."
                # `meant` hides the follow-up error that the minimum exceeds this tiny maximum.
                minimum = (*at, key.replace("max_", "min_"))
                yield Finding((*at, key), "missing-unit", message, hint, meant=minimum)


def _never_fires(schedule: str) -> bool:
    fields = schedule.upper().replace("?", "*").split()
    if len(fields) not in (5, 6, 7) or _EVERYDAY_CRON.fullmatch(schedule):
        return False
    from croniter import croniter  # slow to import

    expression = " ".join(fields if len(fields) == 5 else _from_quartz(fields))
    try:
        croniter(expression, 0, second_at_beginning=True, max_years_between_matches=130).get_next()
    except ValueError:
        return True
    return False


def _from_quartz(fields: list[str]) -> list[str]:
    """Rewrite the fields of a Quartz schedule so that croniter can read them.

    Quartz counts weekdays from 1, and has forms of L and W that croniter lacks.
    """
    second, minute, hour, day, month, weekday, *year = fields
    day = re.sub(r"^L(W|-[0-9]+)$", "L", day).removesuffix("W")
    weekday = re.sub(r"(L|#[1-5])$", "", weekday) or "*"
    weekday = re.sub(r"(?<![/0-9])[1-7](?![0-9])", lambda n: str(int(n[0]) - 1), weekday)
    return [second, minute, hour, day, month, weekday, *year]
