"""Progress while an apply runs: timestamped lines, with a live table below them on a terminal."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from dectl.model.address import Address
from dectl.model.results import Progress, Result
from dectl.report.lines import Line, Style, printable

REPEAT_SECONDS = 60

OnProgress = Callable[[Progress], None]


class ProgressLog:
    """Prints a line for each step. A message that repeats is printed at most once a minute."""

    def __init__(self, write: Callable[[Line], None], now: Callable[[], float]) -> None:
        self._write = write
        self._now = now
        self._lock = threading.Lock()
        self._last: dict[Address | None, tuple[str, float, float]] = {}

    def __call__(self, event: Progress) -> None:
        with self._lock:
            now, text = self._now(), event.message
            message, since, shown = self._last.get(event.address, ("", now, now))
            if message != event.message:
                since = now
            elif now - shown < REPEAT_SECONDS:
                return
            else:
                text = f"still {text} after {(now - since) // 60:.0f}m"
            self._last[event.address] = event.message, since, now
            self._write(_line(event, text, now))


@contextmanager
def live_progress(
    stream: TextIO, now: Callable[[], float], *, colour: bool
) -> Iterator[OnProgress]:
    """Show a spinner and a timer for each object in flight, and a line for each that ends."""
    from rich import progress, text
    from rich.console import Console

    display = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TimeElapsedColumn(),
        console=Console(file=stream, force_terminal=True, no_color=not colour),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    tasks: dict[Address | None, progress.TaskID] = {}
    awaits_lease = False

    def show(event: Progress) -> None:
        nonlocal awaits_lease
        if event.address and awaits_lease:
            display.update(tasks[None], visible=False)
        awaits_lease = not (event.address or event.total)  # a wave's row stays
        if event.address not in tasks:
            display.start()
            tasks[event.address] = display.add_task("", total=None)
        description = printable(f"{event.address or ''}  {event.message}")
        display.update(tasks[event.address], description=description, visible=not event.result)
        if event.result:
            line = _line(event, event.message, now()).render(colour=colour)
            display.console.print(text.Text.from_ansi(line), soft_wrap=True)

    try:
        yield show
    finally:
        display.stop()


def _line(event: Progress, text: str, now: float) -> Line:
    clock = time.strftime("%H:%M:%S", time.localtime(now))
    subject = f"[{event.finished}/{event.total}] {event.address}  " if event.address else ""
    if event.result in (None, Result.DONE):
        return Line(f"{clock}  {subject}{text}", Style.GREEN if event.result else Style.PLAIN)
    return Line(f"{clock}  {subject}{event.result}: {text}", Style.RED)
