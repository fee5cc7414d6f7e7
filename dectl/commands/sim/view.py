"""What the simulator's events did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dectl.report.lines import Line, Style, counted, table


@dataclass(frozen=True)
class StoryView:
    lines: Sequence[str]
    pending: int

    def text(self) -> Iterator[Line]:
        yield from map(Line, self.lines or ["Nothing happened."])
        if self.pending:
            waiting = counted(self.pending, "event")
            yield Line(
                f"Still queued: {waiting}. `dectl sim advance 1m` lets time pass.", Style.BOLD
            )

    def json(self) -> dict[str, Any]:
        return {"story": self.lines, "pending": self.pending}


@dataclass(frozen=True)
class DeadLettersView:
    letters: Sequence[dict[str, Any]]

    def text(self) -> Iterator[Line]:
        for letter in self.letters:
            yield Line(f"{letter['pipeline']}/{letter['deployment']}: {letter['error']}", Style.RED)
            yield from (Line(f"    {key}: {value}") for key, value in letter["headers"].items())
            yield Line(f"    data: {letter['value']}")
        yield Line(f"{counted(len(self.letters), 'dead letter')}.", Style.BOLD)

    def json(self) -> dict[str, Any]:
        return {"dead_letters": self.letters}


@dataclass(frozen=True)
class MetricsView:
    metrics: Sequence[dict[str, Any]]

    def text(self) -> Iterator[Line]:
        if not self.metrics:
            yield Line("No metrics yet.")
            return
        columns = ("pipeline", "deployment", "name", "kind", "value", "count", "unit")
        rows = [
            ([_cell(metric[column]) for column in columns], Style.PLAIN) for metric in self.metrics
        ]
        yield from table([column.upper() for column in columns], rows)

    def json(self) -> dict[str, Any]:
        return {"metrics": self.metrics}


def _cell(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
