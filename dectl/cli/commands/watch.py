"""`watch`: following a branch, round after round."""

import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Annotated

import typer

from dectl.cli.console import Console
from dectl.cli.flags import Applying, parse_duration, seconds_option
from dectl.cli.invocation import Exit, Run
from dectl.cli.process import was_signalled
from dectl.report.lines import Line, PlainView, Style
from dectl.watch.events import Event, EventType, Observer
from dectl.watch.state import RoundResult, State, WatchOptions, timestamp

_STYLES = {
    **dict.fromkeys((EventType.FAILED, EventType.ERROR, EventType.UNHEALTHY), Style.RED),
    **dict.fromkeys((EventType.DRIFT_FOUND, EventType.BLOCKED, EventType.WARNING), Style.YELLOW),
    **dict.fromkeys((EventType.APPLIED, EventType.IN_SYNC), Style.GREEN),
}


def watch(
    run: Run,
    applying: Applying,
    ref: Annotated[
        str | None,
        typer.Option(
            "--ref", metavar="REF", help="The branch to follow. Default: this branch's upstream."
        ),
    ] = None,
    interval: Annotated[
        str, typer.Option(metavar="TIME", help="The time from one check to the next.")
    ] = "60s",
    apply: Annotated[
        bool, typer.Option("--apply", help="Apply each new commit. Without this, only report.")
    ] = False,
    overwrite_drift: Annotated[
        bool, typer.Option("--overwrite-drift", help="Discard edits made on the cluster.")
    ] = False,
    once: Annotated[
        bool, typer.Option("--once", help="Check once, and exit as apply or drift would.")
    ] = False,
    fetch_timeout: Annotated[float, seconds_option("How long a `git fetch` may take.")] = 120,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serve the status page, /metrics and /healthz."),
    ] = None,
) -> Exit:
    """Follow a branch: report drift and health, or apply commits.

    Example: dectl watch -e prod --ref origin/main --apply
    """
    from dectl.watch.loop import Watcher
    from dectl.workspace.follower import Follower

    console, seconds = run.console, parse_duration(interval)
    run.require_stream_format()
    if not 0 < seconds <= parse_duration("30d"):
        raise typer.BadParameter("it must be longer than 0s, up to 30d", param_hint="--interval")
    if overwrite_drift and not apply:
        raise typer.BadParameter("it needs --apply", param_hint="--overwrite-drift")
    workspace = run.cleanup.enter_context(
        Follower(run.directory, run.environment, run.variables, ref=ref, host=run.host_with_console)
    )
    console.root = workspace.root
    console.announce(workspace.environment.name, workspace.environment.url)
    if not workspace.remote:
        unseen = "so nothing is fetched and no push is seen; to follow one, use --ref REMOTE/BRANCH"
        _say(run, EventType.WARNING, f"{workspace.ref} is not a remote's branch, {unseen}")
    stop = threading.Event()
    observers = [
        Observer(lambda _: stop.set() if was_signalled() else None, lambda e: _log(console, e))
    ]
    options = WatchOptions(
        interval=seconds,
        apply=apply,
        overwrite_drift=overwrite_drift,
        fetch_timeout=fetch_timeout,
        applying=applying,
    )
    console.is_only_output = not apply
    with ExitStack() as cleanup:
        observers += _webhook(run, cleanup)
        watcher = Watcher(workspace, options, observers)
        if listen is not None:
            _serve(run, cleanup, listen, lambda: watcher.state)
        if once:
            watcher.run_round()
        else:
            with suppress(KeyboardInterrupt):
                watcher.run(stop)
    return _end_of_round(console, watcher.state) if once else Exit.DONE


def _webhook(run: Run, cleanup: ExitStack) -> list[Observer]:
    if not (url := run.host.environ.get("DECTL_WEBHOOK_URL", "").strip()):
        return []
    from dectl.watch.webhook import webhook

    return [cleanup.enter_context(webhook(url, lambda text: _say(run, EventType.WARNING, text)))]


def _serve(run: Run, cleanup: ExitStack, address: str, latest: Callable[[], State]) -> None:
    from dectl.watch.server import is_private, serving

    url = cleanup.enter_context(serving(address, latest, run.host.clock.wall))
    _say(run, EventType.STARTED, f"serving {url}")
    if not is_private(url):
        exposed = "whoever reaches it can read names, images, plans and errors, with no login"
        _say(run, EventType.WARNING, f"{url} is not loopback: {exposed}")


def _say(run: Run, kind: EventType, message: str) -> None:
    _log(run.console, Event(kind, run.host.clock.wall(), message))


def _log(console: Console, event: Event) -> None:
    text = f"{timestamp(event.at)} {event.kind:<11} {event.message}"
    console.stream(PlainView([Line(text, _STYLES.get(event.kind, Style.PLAIN))], event.json()))


def _end_of_round(console: Console, state: State) -> Exit:
    """Print the whole state as the last line of JSON, and choose the exit code of --once."""
    assert state.last
    console.result(PlainView([], {"event": "round", **state.json(state.last.finished_at)}))
    result, reading = state.last.result, state.reading
    if result is RoundResult.INTERRUPTED:
        return Exit.INTERRUPTED
    if result is RoundResult.ERROR or reading is None:
        return Exit.COULD_NOT
    if state.applies:
        is_left = result is RoundResult.FAILED or reading.changes
        return Exit.INCOMPLETE if is_left else Exit.DONE
    return Exit.DIFFERENCES if reading.findings else Exit.DONE
