"""`dead-letters`: listing the events that failed."""

from typing import TYPE_CHECKING, Annotated

import typer

from dectl.cli.flags import parse_duration
from dectl.cli.invocation import Exit, Run

if TYPE_CHECKING:
    from dectl.commands.dead_letters.backlog import Letter


def dead_letters(
    run: Run,
    pipelines: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PIPELINE]...", help="Names or patterns. Default: all pipelines."),
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Only events that failed within this time, such as 2h."),
    ] = None,
    with_dealt_with: Annotated[
        bool, typer.Option("--all", help="Include events that were sent again or discarded.")
    ] = False,
    events: Annotated[
        bool, typer.Option("--events", help="List each event, instead of one row for each error.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 2 if a failed event is waiting.")
    ] = False,
    save: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write a test case for each error to this new file."),
    ] = None,
) -> Exit:
    """List the events that failed, by pipeline and error.

    An event waits until `dectl redrive` sends it again or discards it. Times are in UTC.

    Example: dectl dead-letters -e prod thumbnails --since 2h
    """
    from dectl.commands.dead_letters.cases import CaseFile, saved_view
    from dectl.commands.dead_letters.listing import ListingOptions, list_letters, next_commands
    from dectl.commands.dead_letters.listing_view import letter_view, listing_view

    run.console.is_stream = events
    if events:
        run.require_stream_format()
    seconds = None if since is None else parse_duration(since)
    workspace, mask = run.announced_workspace(), run.host.mask

    def show(letter: "Letter") -> None:
        if not run.console.stream(letter_view(letter, mask)):
            raise typer.Exit  # the lost output is reported, and the exit code is then 1

    case_file = None if save is None else CaseFile.at(workspace, save)
    options = ListingOptions(pipelines or (), seconds, with_dealt_with)
    listing = list_letters(workspace, options, show if events else None)
    saved = case_file and case_file.save([group.newest for group in listing.groups])
    commands = [] if saved else next_commands(workspace, listing)
    view = listing_view(listing, commands, mask, with_table=not events)
    run.console.result(saved_view(view, saved) if saved else view)
    return Exit.DIFFERENCES if check and listing.waiting else Exit.DONE
