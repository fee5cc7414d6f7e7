"""`dectl sim`: the simulator's own commands."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Invocation
from dectl.report.lines import Message


def serve(
    context: typer.Context,
    state: Annotated[Path, typer.Option(metavar="FILE", help="The database; created if missing.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8443,
    fixture: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What it holds when new.")
    ] = None,
    latency_ms: Annotated[float, typer.Option(min=0, help="Delay each answer.")] = 0,
    rollout_seconds: Annotated[float, typer.Option(min=0, help="How long a deploy takes.")] = 0.3,
    max_page: Annotated[int, typer.Option(min=1, help="The most rows in a page.")] = 1000,
    token_seconds: Annotated[float, typer.Option(min=0, help="How long a login lasts.")] = 3600,
    switch: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Flip a behaviour.")
    ] = None,
    fail_request: Annotated[
        list[int] | None, typer.Option(metavar="N", min=1, help="Fail the Nth request.")
    ] = None,
    fail_route: Annotated[
        list[str] | None,
        typer.Option(metavar="'METHOD PATH'", help="Fail every request that starts so."),
    ] = None,
    lose_answer: Annotated[
        list[int] | None,
        typer.Option(metavar="N", min=1, help="Store the Nth write, then answer with an error."),
    ] = None,
    fault_status: Annotated[
        int, typer.Option(min=400, max=599, help="The status of those errors.")
    ] = 500,
    fault_html: Annotated[bool, typer.Option("--fault-html", help="Send them as HTML.")] = False,
    fault_answer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Send this odd answer instead.")
    ] = None,
    retry_after: Annotated[
        int | None, typer.Option(metavar="SECONDS", min=0, help="Give them a Retry-After.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS.")] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate's key.")
    ] = None,
    tls_client_ca: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Demand a client certificate from this CA.")
    ] = None,
    cluster_admin: Annotated[
        bool, typer.Option("--cluster-admin", help="The user belongs to no tenant.")
    ] = False,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Show requests.")] = False,
) -> Exit:
    """Serve a simulated cluster on loopback, for tenant `sim`, until interrupted.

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
        run.console.result(Message(f"Serving tenant sim at {url}", {"url": url}))
        while True:
            time.sleep(0.2)  # an endless wait would miss a signal that another thread took
    return Exit.DONE
