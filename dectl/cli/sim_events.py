"""`dectl sim` commands that send events, pass time and look around."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dectl.cli.flags import Yes, parse_duration
from dectl.cli.groups import Group
from dectl.cli.invocation import Exit, Invocation, Run
from dectl.commands.sim.view import DeadLettersView, MetricsView, StoryView
from dectl.report.lines import Message

if TYPE_CHECKING:
    from dectl.commands.sim.events import Playground


def _open(
    run: Run,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The database of `dectl sim serve`.")
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="The interpreter for function code.")
    ] = None,
) -> "tuple[Invocation, Playground]":
    from dectl.commands.sim.events import Playground

    return run, Playground(run.announced_workspace(), state, python)


Opened = Annotated["tuple[Invocation, Playground]", Group(_open)]
Object = Annotated[str, typer.Argument(metavar="BUCKET/KEY", help="The object.")]
Nfs = Annotated[bool, typer.Option("--nfs", help="Over NFS instead of S3.")]


def put(
    opened: Opened,
    path: Object,
    size: Annotated[int, typer.Option(min=0, help="Its size in bytes.")] = 0,
    nfs: Nfs = False,
) -> Exit:
    """Act as if an object had been created, and run what follows.

    Example: dectl sim put photos/in/cat.jpg
    """
    run, playground = opened
    return _tell(run, playground.play(lambda plane: plane.put(*_split(path), size=size, nfs=nfs)))


def delete(opened: Opened, path: Object, nfs: Nfs = False) -> Exit:
    """Act as if an object had been removed.

    Example: dectl sim delete photos/in/cat.jpg
    """
    run, playground = opened
    return _tell(run, playground.play(lambda plane: plane.delete(*_split(path), nfs=nfs)))


def tag(
    opened: Opened,
    path: Object,
    tags: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="The tags.")],
    removed: Annotated[bool, typer.Option("--removed", help="They were deleted, not put.")] = False,
) -> Exit:
    """Act as if an object had been tagged.

    Example: dectl sim tag photos/in/cat.jpg reviewed=yes
    """
    run, playground = opened
    pairs = run.assignments(tags, "NAME=VALUE")
    return _tell(
        run, playground.play(lambda plane: plane.tag(*_split(path), pairs, removed=removed))
    )


def tick(opened: Opened, trigger: Annotated[str, typer.Argument(help="Its name.")]) -> Exit:
    """Fire a schedule trigger now.

    Example: dectl sim tick nightly-reindex
    """
    run, playground = opened
    return _tell(run, playground.play(lambda plane: plane.tick(playground.trigger(trigger))))


def send(
    opened: Opened,
    file: Annotated[
        Path, typer.Argument(help="A CloudEvent, as `vastde functions invoke` takes it.")
    ],
    trigger: Annotated[
        str | None, typer.Option(metavar="NAME", help="The trigger it comes from.")
    ] = None,
) -> Exit:
    """Send an event from a file.

    Example: dectl sim send event.yaml --trigger new-photo
    """
    from dectl.commands.sim.events import read_event

    run, playground = opened
    event = read_event(run.host.cwd / file)
    sender = trigger and playground.trigger(trigger)
    return _tell(run, playground.play(lambda plane: plane.send(event, sender)))


def advance(
    opened: Opened, time: Annotated[str, typer.Argument(help="Such as 90s, 5m or 2d.")]
) -> Exit:
    """Let virtual time pass: retries, batches and schedules fall due.

    Example: dectl sim advance 30m
    """
    run, playground = opened
    return _tell(run, playground.play(lambda _: None, parse_duration(time)))


def dead_letters(opened: Opened) -> Exit:
    """List the events whose retries ran out, with their errors decoded.

    Example: dectl sim dead-letters
    """
    run, playground = opened
    run.console.result(DeadLettersView(playground.dead_letters()))
    return Exit.DONE


def metrics(opened: Opened) -> Exit:
    """List the built-in metrics and those of function code.

    Example: dectl sim metrics
    """
    run, playground = opened
    run.console.result(MetricsView(playground.metrics()))
    return Exit.DONE


def reset(opened: Opened, yes: Yes = False) -> Exit:
    """Delete the simulator's database, so that the next command starts from its fixture.

    It never asks, so --yes changes nothing.

    Example: dectl sim reset
    """
    run, playground = opened
    playground.reset()
    run.console.result(Message("The simulator is empty again.", {"state": str(playground.state)}))
    return Exit.DONE


def _split(path: str) -> tuple[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    if not (bucket and key):
        raise typer.BadParameter("write it as BUCKET/KEY")
    return bucket, key


def _tell(run: Invocation, played: tuple[list[str], int]) -> Exit:
    run.console.result(StoryView(*played))
    return Exit.DONE
