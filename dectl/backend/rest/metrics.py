"""Reading metrics. The shape of their data is assumed, so whatever differs from it is refused."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from dectl.backend.protocol import BackendError
from dectl.backend.rest.session import Row, Session
from dectl.model.cluster.telemetry import Metric, MetricQuery, Series

MOST_NAMES = 10
STEPS = 30
_MOST_STEPS = 1000
_PLAIN_NAME = re.compile(r"[A-Za-z0-9.:_]+")


def read_names(session: Session, pipeline: str) -> list[Metric]:
    doing = f"list the metrics of pipeline/{pipeline}"
    items = session.get("telemetries/metrics/names", doing, pipeline=pipeline)["items"]
    return [
        Metric(row["name"], row["type"], row.get("unit") or "", row.get("description") or "")
        for row in _as_list(items)
    ]


def read_series(session: Session, query: MetricQuery, metrics: Sequence[Metric]) -> list[Series]:
    """Read the metrics, leaving out those whose names the cluster refuses.

    One request takes up to ten names, all of one type. A name that may be refused goes alone.
    """
    by_type = defaultdict(list)
    for metric in metrics:
        if _PLAIN_NAME.fullmatch(metric.name):
            by_type[metric.type].append(metric)
    batches = [
        alike[first : first + MOST_NAMES]
        for alike in by_type.values()
        for first in range(0, len(alike), MOST_NAMES)
    ]
    batches += [[metric] for metric in metrics if not _PLAIN_NAME.fullmatch(metric.name)]

    def read(batch: list[Metric]) -> list[Series]:
        if "," in batch[0].name:  # it would be taken for two names
            return []
        try:
            return _read_batch(session, query, batch)
        except BackendError as failure:
            if failure.http_status in (400, 422) and not _PLAIN_NAME.fullmatch(batch[0].name):
                return []
            raise

    answers = session.read_all(read, batches)
    by_metric = {series.metric: series for answer in answers for series in answer}
    return [by_metric[metric] for metric in metrics if metric in by_metric]


def _read_batch(session: Session, query: MetricQuery, batch: list[Metric]) -> list[Series]:
    doing = f"read the metrics of pipeline/{query.pipeline}"
    aggregation = query.aggregation_of(batch[0])
    sources = {"function": query.function, "function_deployment": query.deployment}
    answer = session.get(
        "telemetries/metrics",
        doing,
        metric_names=",".join(metric.name for metric in batch),
        pipeline=query.pipeline,
        aggregation=aggregation,
        timeframe=f"{math.ceil(query.since)}s",
        max_points=STEPS,
        **{key: name for key, name in sources.items() if name},
    )
    try:
        return list(_series(answer, batch, aggregation))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as failure:
        raise BackendError.of(
            "unexpected-answer",
            f"cannot {doing}: their data is not in the form that dectl assumes",
            hint="dectl reads `data` as rows of a timestamp and a value: "
            "see docs/reference/api-assumptions.md.",
        ) from failure


def _series(answer: Row, batch: list[Metric], aggregation: str) -> Iterator[Series]:
    start, end = (_moment(answer["query"]["time_range"][edge]) for edge in ("start", "end"))
    step = answer["query"]["bucket_size_seconds"]
    steps = math.ceil(round(end - start) / step)
    groups = {row["metric_name"]: _as_list(row["groups"]) for row in _as_list(answer["results"])}
    if not 0 < steps <= _MOST_STEPS or groups.keys() - {metric.name for metric in batch}:
        raise ValueError("the answer does not fit the query")
    for metric in batch:
        points = sorted(point for group in groups.get(metric.name, ()) for point in _points(group))
        # Buckets may be aligned to the clock, not to the start of the window.
        before = math.floor(round((points[0][0] - start) / step, 3)) if points else 0
        origin = points[0][0] - max(before, 0) * step if points else start
        values = {round((time - origin) / step): value for time, value in points}
        length = max(steps, max(values, default=0) + 1)
        if len(values) < len(points) or before < -1 or length > steps + 2:
            raise ValueError("not one value for each bucket of the window")
        yield Series(metric, aggregation, origin, step, tuple(map(values.get, range(length))))


def _points(group: Row) -> Iterator[tuple[float, float]]:
    if not group.get("data"):
        if group["statistics"]["total_points"] and group["statistics"]["raw_points_count"]:
            raise ValueError("there are points, but not in `data`")
        return
    # The time comes first and the value second, unless the columns' names say otherwise.
    columns = group.get("prop_list") or []
    is_named = "timestamp" in columns and "value" in columns
    time_at, value_at = map(columns.index, ("timestamp", "value")) if is_named else (0, 1)
    for row in map(_as_list, _as_list(group["data"])):
        time, value = _moment(row[time_at]), row[value_at]
        if value is not None and math.isfinite(value):
            yield time, value


def _as_list(value: Any) -> list[Any]:
    """Refuse anything but a list, so that an empty text or mapping does not read as "no data"."""
    if not isinstance(value, list):
        raise TypeError("not a list")
    return value


def _moment(text: str) -> float:
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
