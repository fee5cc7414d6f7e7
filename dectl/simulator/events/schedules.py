"""When a schedule trigger fires. Times are epoch microseconds, and cron is in UTC."""

import calendar
import re
from collections.abc import Iterator
from datetime import UTC, datetime

from croniter import CroniterBadDateError, croniter

from dectl.simulator.cluster.telemetry import SECOND
from dectl.simulator.errors import SimulatorError
from dectl.simulator.state.store import Record

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
# Quartz's days that croniter lacks: `L-3`, `LW` and `15W`.
_RELATIVE_DAY = re.compile(r"(?=.*[-W])(?:L(?:-(\d+))?|(\d+))(W?)")


def firings(trigger: Record, after: int, until: int) -> Iterator[int]:
    """The times later than `after`, up to and including `until`."""
    schedule = trigger["config"]["cron_schedule"]
    try:
        if interval := re.fullmatch(r"(\d+)([smhdw])@(\d+)", schedule):
            step = int(interval[1]) * _UNITS[interval[2]] * SECOND
            anchor = int(interval[3]) * SECOND
            first = max(anchor, after + step - (after - anchor) % step)
            yield from range(first, until + 1, step)
        else:
            yield from _cron(schedule.upper().replace("?", "*").split(), after, until)
    except CroniterBadDateError:
        return  # It has fired for the last time.
    except (ValueError, ZeroDivisionError) as error:
        raise SimulatorError(
            f"The trigger {trigger['name']} has the schedule {schedule!r}, which cannot be "
            "followed. Correct it, and apply again."
        ) from error


def _cron(fields: list[str], after: int, until: int) -> Iterator[int]:
    relative = None
    if len(fields) > 5:
        second, minute, hour, day, month, weekday, *year = fields
        relative = _RELATIVE_DAY.fullmatch(day)
        fields = [second, minute, hour, "*" if relative else day, month, _weekday(weekday), *year]
    start = datetime.fromtimestamp(after // SECOND, UTC)
    for moment in croniter(" ".join(fields), start, second_at_beginning=True).all_next(datetime):
        if (time := round(moment.timestamp()) * SECOND) > until:
            return
        if not relative or moment.day == _day_meant(relative, moment.year, moment.month):
            yield time


def _weekday(quartz: str) -> str:
    """Quartz counts from Sunday as 1, and puts L after the day; croniter from 0, and before."""
    text = re.sub(r"(?<![/#\d])[1-7](?!\d)", lambda number: str(int(number[0]) - 1), quartz)
    text = re.sub("|".join(_WEEKDAYS), lambda name: str(_WEEKDAYS.index(name[0])), text)
    return "6" if text == "L" else re.sub(r"(\d)L", r"L\1", text)


def _day_meant(relative: re.Match[str], year: int, month: int) -> int | None:
    before_last, fixed, nearest_weekday = relative.groups()
    days = range(1, calendar.monthrange(year, month)[1] + 1)
    day = int(fixed) if fixed else days[-1] - int(before_last or 0)
    if day not in days:
        return None
    workdays = (date for date in days if calendar.weekday(year, month, date) < calendar.SATURDAY)
    return min(workdays, key=lambda date: abs(date - day)) if nearest_weekday else day
