"""`sim`: serve a simulator, send it events, pass time and look around."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, Annotated

import typer

from dectl.cli.flags import NoInstall, Python, Yes, parse_duration, refuse_nan, seconds_option
from dectl.cli.groups import Group
from dectl.cli.invocation import Exit, Invocation, Run
from dectl.commands.sim.view import dead_letters_view, metrics_view, story_view
from dectl.report.lines import Line, PlainView

if TYPE_CHECKING:
    from dectl.commands.sim.events import Playground


def serve(
    context: typer.Context,
    state: Annotated[Path, typer.Option(metavar="FILE", help="The database; created if missing.")],
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 picks a free one.")
    ] = 8443,
    fixture: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What the cluster starts with. Read again on each save."),
    ] = None,
    latency_ms: Annotated[
        float,
        typer.Option(min=0, callback=refuse_nan, metavar="MS", help="Delay each answer this long."),
    ] = 0,
    rollout_seconds: Annotated[float, seconds_option("How long a deploy takes.")] = 0.3,
    max_page: Annotated[
        int, typer.Option(min=1, metavar="N", help="The most rows in one page of a list.")
    ] = 1000,
    token_seconds: Annotated[float, seconds_option("How long a login lasts.")] = 3600,
    switch: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Turn on a switch: another way in which a cluster may behave."
        ),
    ] = None,
    fail_request: Annotated[
        list[int] | None, typer.Option(metavar="N", min=1, help="Fail the Nth request.")
    ] = None,
    fail_route: Annotated[
        list[str] | None,
        typer.Option(
            metavar="'METHOD PATH'",
            help="Fail every request that starts with this method and path.",
        ),
    ] = None,
    lose_answer: Annotated[
        list[int] | None,
        typer.Option(metavar="N", min=1, help="Store the Nth write, then answer with an error."),
    ] = None,
    fault_status: Annotated[
        int,
        typer.Option(min=400, max=599, metavar="CODE", help="The HTTP status of a failed request."),
    ] = 500,
    fault_html: Annotated[
        bool, typer.Option("--fault-html", help="Answer a failed request in HTML.")
    ] = False,
    fault_answer: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Give a failed request this odd answer, not an error."),
    ] = None,
    retry_after: Annotated[
        int | None,
        typer.Option(metavar="SECONDS", min=0, help="Give a failed request a Retry-After header."),
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this certificate.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate's key.")
    ] = None,
    tls_client_ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Demand a client certificate from this CA.")
    ] = None,
    cluster_admin: Annotated[
        bool,
        typer.Option(
            "--cluster-admin", help="Make the user a cluster administrator, who has no tenant."
        ),
    ] = False,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Show requests.")] = False,
) -> Exit:
    """Serve a simulated cluster on this machine, until Ctrl-C.

    Its tenant is `sim`.

    Example: DECTL_TOKEN=local dectl sim serve --port 8443 --state sim.db
    """
    from dectl.commands.sim.serving import serving

    run: Invocation = context.obj
    run.console.verbose = verbose
    with (
        serving(
            replace(run.host, trace=run.console.trace),
            state,
            fixture,
            tell=run.console.tell,
            port=port,
            tls_cert=tls_cert,
            tls_key=tls_key,
            tls_client_ca=tls_client_ca,
            cluster_admin=cluster_admin,
            switches=switch or (),
            latency_ms=latency_ms,
            rollout_seconds=rollout_seconds,
            max_page=max_page,
            token_seconds=token_seconds,
            fail_requests=frozenset(fail_request or ()),
            fail_routes=frozenset(fail_route or ()),
            fault_answer=fault_answer,
            lose_answers=frozenset(lose_answer or ()),
            fault_status=fault_status,
            fault_html=fault_html,
            retry_after=retry_after,
        ) as url,
        suppress(KeyboardInterrupt),
    ):
        run.console.result(PlainView([Line(f"Serving tenant sim at {url}")], {"url": url}))
        while True:
            sleep(0.2)  # an endless wait would miss a signal that another thread took
    return Exit.DONE


def _open(
    run: Run,
    state: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The database of `dectl sim serve`.")
    ] = None,
    python: Python = None,
    no_install: NoInstall = False,
) -> "tuple[Invocation, Playground]":
    from dectl.commands.sim.events import Playground
    from dectl.local.function_code import CodeOptions

    return run, Playground(run.announced_workspace(), state, CodeOptions(python, not no_install))


Opened = Annotated["tuple[Invocation, Playground]", Group(_open)]
Object = Annotated[str, typer.Argument(metavar="BUCKET/KEY", help="The object.")]
Nfs = Annotated[bool, typer.Option("--nfs", help="Do it over NFS instead of S3.")]


def put(
    opened: Opened,
    path: Object,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Upload this file.")
    ] = None,
    text: Annotated[str | None, typer.Option(metavar="TEXT", help="Upload this text.")] = None,
    size: Annotated[
        int, typer.Option(min=0, metavar="BYTES", help="Upload this many zero bytes.")
    ] = 0,
    nfs: Nfs = False,
) -> Exit:
    """Create an object, and run the pipelines that it triggers.

    Example: dectl sim put photos/in/cat.jpg --file cat.jpg
    """
    from dectl.commands.sim.events import read_content

    run, playground = opened
    if (file is not None) + (text is not None) + (size > 0) > 1:
        raise typer.BadParameter("give only one of --file, --text and --size")
    body = None if text is None else text.encode(errors="surrogateescape")
    if file is not None:
        body = read_content(run.host.cwd / file)
    return _tell(
        run, playground.play(lambda plane: plane.put(*_split(path), body=body, size=size, nfs=nfs))
    )


def delete(opened: Opened, path: Object, nfs: Nfs = False) -> Exit:
    """Remove an object, and run the pipelines that it triggers.

    Example: dectl sim delete photos/in/cat.jpg
    """
    run, playground = opened
    return _tell(run, playground.play(lambda plane: plane.delete(*_split(path), nfs=nfs)))


def tag(
    opened: Opened,
    path: Object,
    tags: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="The tags.")],
    removed: Annotated[
        bool, typer.Option("--removed", help="Remove the tags instead of adding them.")
    ] = False,
) -> Exit:
    """Tag an object, and run the pipelines that it triggers.

    Example: dectl sim tag photos/in/cat.jpg reviewed=yes
    """
    run, playground = opened
    pairs = run.assignments(tags, "NAME=VALUE")
    return _tell(
        run, playground.play(lambda plane: plane.tag(*_split(path), pairs, removed=removed))
    )


def tick(
    opened: Opened, trigger: Annotated[str, typer.Argument(help="The trigger's name.")]
) -> Exit:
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
        str | None, typer.Option(metavar="NAME", help="The trigger that the event comes from.")
    ] = None,
) -> Exit:
    """Send an event from a file.

    Example: dectl sim send event.yaml --trigger new-photo
    """
    from dectl.commands.sim.events import read_event

    run, playground = opened
    event, deployment = read_event(run.host.cwd / file)
    sender = trigger and playground.trigger(trigger)
    to = None if trigger else deployment
    return _tell(run, playground.play(lambda plane: plane.send(event, sender, to)))


def advance(
    opened: Opened, time: Annotated[str, typer.Argument(help="Such as 90s, 5m or 2d.")]
) -> Exit:
    """Let virtual time pass, for retries, batches and schedules.

    Example: dectl sim advance 30m
    """
    run, playground = opened
    return _tell(run, playground.play(lambda _: None, parse_duration(time)))


def dead_letters(opened: Opened) -> Exit:
    """List the events whose retries ran out, with their errors.

    Example: dectl sim dead-letters
    """
    run, playground = opened
    run.console.result(dead_letters_view(playground.dead_letters()))
    return Exit.DONE


def metrics(opened: Opened) -> Exit:
    """List the built-in metrics and those of function code.

    Example: dectl sim metrics
    """
    run, playground = opened
    run.console.result(metrics_view(playground.metrics()))
    return Exit.DONE


def reset(opened: Opened, yes: Yes = False) -> Exit:
    """Delete the database, to start again from the fixture.

    It never asks, so --yes changes nothing.

    Example: dectl sim reset
    """
    run, playground = opened
    playground.reset()
    done = Line("The simulator is empty again.")
    run.console.result(PlainView([done], {"state": str(playground.state)}))
    return Exit.DONE


def _split(path: str) -> tuple[str, str]:
    bucket, _, key = path.removeprefix("s3://").partition("/")
    if not (bucket and key):
        raise typer.BadParameter("write it as BUCKET/KEY")
    return bucket, key


def _tell(run: Invocation, played: tuple[list[str], int]) -> Exit:
    run.console.result(story_view(*played))
    return Exit.DONE
