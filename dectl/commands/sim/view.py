"""What the simulator's events did."""

from collections.abc import Sequence
from typing import Any

from dectl.report.lines import Line, PlainView, Style, View, counted, table
from dectl.report.logs import folded


def story_view(story: Sequence[str], pending: int) -> View:
    lines = [Line(text) for text in folded(story or ["Nothing happened."])]
    if pending:
        waiting = f"Still queued: {counted(pending, 'event')}."
        lines.append(Line(f"{waiting} `dectl sim advance 1m` lets time pass.", Style.BOLD))
    return PlainView(lines, {"story": story, "pending": pending})


def dead_letters_view(letters: Sequence[dict[str, Any]]) -> View:
    lines = []
    for letter in letters:
        lines.append(
            Line(f"{letter['pipeline']}/{letter['deployment']}: {letter['error']}", Style.RED)
        )
        lines += (Line(f"    {key}: {value}") for key, value in letter["headers"].items())
        lines.append(Line(f"    data: {letter['value']}"))
    lines.append(Line(f"{counted(len(letters), 'dead letter')}.", Style.BOLD))
    return PlainView(lines, {"dead_letters": letters})


def metrics_view(metrics: Sequence[dict[str, Any]]) -> View:
    columns = ("pipeline", "deployment", "name", "kind", "value", "count", "unit")
    rows = [([_cell(metric[column]) for column in columns], Style.PLAIN) for metric in metrics]
    lines = table([column.upper() for column in columns], rows)
    return PlainView(lines if metrics else [Line("No metrics yet.")], {"metrics": metrics})


def _cell(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
