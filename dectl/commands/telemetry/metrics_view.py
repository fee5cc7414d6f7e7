"""Metrics as a table, each with its course over time."""

from collections.abc import Iterator, Sequence
from typing import Any

from dectl.model.cluster.telemetry import Series
from dectl.report.lines import Line, PlainView, Style, View, table
from dectl.report.logs import timestamp

_BARS = "▁▂▃▄▅▆▇█"
_HEADER = ("METRIC", "PER STEP", "LAST", "MIN", "MAX", "TOTAL", "STEPS")


def metrics_view(metrics: Sequence[Series], *, width: int | None) -> View:
    """`width` is that of the terminal, if there is one to draw on."""
    return PlainView(_lines(metrics, width), {"metrics": list(map(_json, metrics))})


def _lines(metrics: Sequence[Series], width: int | None) -> Iterator[Line]:
    draw = width is not None
    rows = [_row(series, draw) for series in metrics]
    wide = list(table(_HEADER, rows))
    fits = width is None or all(len(line.text) <= width for line in wide)
    yield from wide if fits else _with_names_above(rows)
    if measured := next((series for series in metrics if series.points), None):
        steps = f"Steps of {_number(measured.step)}s from {timestamp(measured.start)[:-4]} UTC"
        yield Line(f"{steps}; {'·' if draw else '-'} is no data.", Style.DIM)
    else:
        yield Line("Metrics can lag by two minutes. Look further back with --since.", Style.DIM)


def _with_names_above(rows: Sequence[tuple[Sequence[str], Style]]) -> Iterator[Line]:
    header, *lines = table(("", *_HEADER[1:]), ((("", *cells[1:]), style) for cells, style in rows))
    yield header
    for (cells, style), line in zip(rows, lines, strict=True):
        yield from (Line(cells[0], style), line)


def _row(series: Series, draw: bool) -> tuple[Sequence[str], Style]:
    metric, values = series.metric, [value for _, value in series.points]
    what = (metric.name, f"{series.aggregation} {metric.unit}".strip())
    if not values:
        return (*what, "-", "-", "-", "-", "no data"), Style.DIM
    total = sum(values) if series.aggregation == "sum" else None
    numbers = map(_number, (values[-1], min(values), max(values), total))
    course = _sparkline(series) if draw else " ".join(map(_number, series.values))
    return (*what, *numbers, course), Style.PLAIN


def _sparkline(series: Series) -> str:
    """Bars rise from zero, so that a small wobble looks small."""
    levels = [0, *(value for _, value in series.points)]
    low, height = min(levels), max(levels) - min(levels) or 1
    return "".join(
        "·" if value is None else _BARS[round((value - low) / height * (len(_BARS) - 1))]
        for value in series.values
    )


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _json(series: Series) -> dict[str, Any]:
    return series.metric._asdict() | {
        "aggregation": series.aggregation,
        "step_seconds": series.step,
        "points": [{"time": time, "value": value} for time, value in series.points],
    }
