"""The routes that name metrics, and that aggregate their samples into buckets of time."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial
from statistics import fmean
from typing import NamedTuple

from dectl.simulator.cluster.call import Call, timestamp
from dectl.simulator.cluster.listing import Filter, asked_for, integer, one_of, parameter
from dectl.simulator.cluster.telemetry import RUNTIME, SECOND
from dectl.simulator.errors import Refusal, invalid
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Conditions, Json

MOST_NAMES = 10
MOST_POINTS = 100


class Sample(NamedTuple):
    time: int
    pipeline_name: str
    function_name: str
    function_deployment_name: str
    name: str
    kind: str
    value: float
    unit: str


def _percentile(share: float, values: Sequence[float]) -> float:
    return sorted(values)[math.ceil(share * len(values)) - 1]


_AGGREGATIONS: dict[str, Callable[[Sequence[float]], float]] = {
    "sum": sum,
    "avg": fmean,
    "min": min,
    "max": max,
    **{f"p{rank}": partial(_percentile, rank / 100) for rank in (50, 95, 99)},
}
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_GROUPS = ("function_name", "pipeline_name", "function_deployment_name")
_SOURCE = {
    "pipeline": Filter("pipeline = ?"),
    "function": Filter("function = ?"),
    "metric_type": Filter("kind = ?", one_of("Counter", "Histogram", "Gauge", "UpDownCounter")),
}
_NAME_FILTERS = _SOURCE | {"search": Filter("instr(lower(name), lower(?))")}
_SAMPLE_FILTERS = _SOURCE | {"function_deployment": Filter("deployment = ?")}


def names(call: Call) -> Json:
    latest = {sample.name: sample for sample in _samples(call, asked_for(call, _NAME_FILTERS))}
    return {
        "items": [
            {"name": name, **_described(sample), "scope": _scope(name)}
            for name, sample in sorted(latest.items())
        ]
    }


def query(call: Call) -> Json:
    wanted = [name for name in call.query.get("metric_names", "").split(",") if name]
    if not 1 <= len(wanted) <= MOST_NAMES:
        raise invalid({"metric_names": f"Give 1 to {MOST_NAMES} names"})
    if call.on(Switch.ODD_METRIC_NAMES_REFUSED) and re.search(r"[^\w.:]", "".join(wanted), re.A):
        raise invalid({"metric_names": "Names may hold letters, digits, '.', ':' and '_'"})
    by_name = {
        name: samples
        for name in wanted
        if (samples := _samples(call, {**asked_for(call, _SAMPLE_FILTERS), "name = ?": name}))
    }
    if len({samples[0].kind for samples in by_name.values()}) > 1:
        raise Refusal(422, "All metrics must have the same type")
    aggregation = parameter(call, "aggregation", one_of(*_AGGREGATIONS)) or "avg"
    window = _window(call)
    return {
        "query": {
            "metric_names": wanted,
            "aggregation": aggregation,
            "bucket_size_seconds": window.bucket_seconds,
            "time_range": {"start": timestamp(window.start), "end": timestamp(window.end)},
            "filters": {name: call.query[name] for name in _SAMPLE_FILTERS if call.query.get(name)},
        },
        "results": [_result(call, samples, window, aggregation) for samples in by_name.values()],
    }


class _Window(NamedTuple):
    start: float
    end: float
    points: int

    @property
    def bucket_seconds(self) -> int:
        return math.ceil((self.end - self.start) / self.points)

    def bucket_of(self, sample: Sample) -> float:
        index = (sample.time / SECOND - self.start) // self.bucket_seconds
        return self.start + min(index, self.points - 1) * self.bucket_seconds


def _window(call: Call) -> _Window:
    end = parameter(call, "time_end", _moment) or call.now
    length = parameter(call, "timeframe", _length) or _SECONDS["h"]
    start = parameter(call, "time_start", _moment) or max(end - length, 0)
    points = parameter(call, "max_points", partial(integer, minimum=1)) or 60
    if points > MOST_POINTS:
        raise invalid({"max_points": f"Input should be at most {MOST_POINTS}"})
    if start >= end:
        raise invalid({"time_start": "Input should be before time_end"})
    return _Window(start, end, points)


def _moment(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def _length(text: str) -> int:
    if not re.fullmatch(r"\d+[smhd]", text):
        raise ValueError(text)
    return integer(text[:-1], 1) * _SECONDS[text[-1]]


def _result(call: Call, samples: list[Sample], window: _Window, aggregation: str) -> Json:
    aggregate, key = _AGGREGATIONS[aggregation], parameter(call, "group_by", one_of(*_GROUPS))
    groups: dict[str, list[Sample]] = defaultdict(list)
    for sample in samples:
        if window.start <= sample.time / SECOND <= window.end:
            groups[getattr(sample, key) if key else ""].append(sample)
    top, bottom = (parameter(call, k, partial(integer, minimum=1)) for k in ("top_k", "bottom_k"))
    ranked = sorted(
        groups,
        key=lambda name: aggregate([sample.value for sample in groups[name]]),
        reverse=not bottom,
    )
    return {
        "metric_name": samples[0].name,
        **{f"metric_{name}": value for name, value in _described(samples[0]).items()},
        "scope": _scope(samples[0].name),
        "groups": [
            ({"group": name} if key else {}) | _series(call, groups[name], window, aggregation)
            for name in ranked[: bottom or top]
        ],
        **({"groups_found": len(groups)} if key else {}),
    }


def _series(call: Call, samples: list[Sample], window: _Window, aggregation: str) -> Json:
    buckets: dict[float, list[float]] = defaultdict(list)
    for sample in samples:
        buckets[window.bucket_of(sample)].append(sample.value)
    aggregate = _AGGREGATIONS[aggregation]
    is_renamed = call.on(Switch.METRIC_COLUMNS_RENAMED)
    columns = ["time", aggregation, "count"] if is_renamed else ["timestamp", "value", "count"]
    width = 3 if call.on(Switch.METRIC_ROWS_WITH_COUNT) else 2
    rows = [[timestamp(start), aggregate(values), len(values)] for start, values in buckets.items()]
    return {
        "statistics": {"raw_points_count": len(samples), "total_points": len(buckets)},
        "prop_list": columns[:width],
        "data": [row[:width] for row in rows],
    }


def _samples(call: Call, where: Conditions) -> list[Sample]:
    rows = call.store.connection.execute(
        f"SELECT * FROM samples WHERE {' AND '.join(['TRUE', *where])} ORDER BY time",
        list(where.values()),
    )
    return [Sample(*row) for row in rows]


def _described(sample: Sample) -> Json:
    return {"type": sample.kind, "unit": sample.unit, "description": ""}


def _scope(name: str) -> str:
    return RUNTIME if name.startswith("dataengine.") else "user"
