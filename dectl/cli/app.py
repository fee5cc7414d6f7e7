"""The command tree."""

from collections.abc import Callable
from typing import Annotated

import typer

from dectl.cli import (
    doctor,
    editing,
    observe,
    offline,
    reconcile,
    setup,
    sim,
    sim_events,
    telemetry,
    testing,
    undo,
)
from dectl.cli.groups import with_groups
from dectl.cli.invocation import Exit

COMMANDS: dict[str, Callable[..., Exit]] = {
    "init": setup.init,
    "validate": offline.validate,
    "render": offline.render,
    "diff": offline.diff,
    "graph": offline.graph,
    "test": testing.run_tests,
    "plan": reconcile.plan,
    "apply": reconcile.apply,
    "set": editing.set_,
    "rollback": undo.rollback,
    "history": undo.history,
    "destroy": undo.destroy,
    "forget": undo.forget,
    "unlock": reconcile.unlock,
    "status": observe.status,
    "drift": observe.drift,
    "import": editing.import_,
    "logs": telemetry.logs,
    "traces": telemetry.traces,
    "doctor": doctor.doctor,
    "schema": setup.schema,
}
SIM_COMMANDS: dict[str, Callable[..., Exit]] = {
    "serve": sim.serve,
    "put": sim_events.put,
    "delete": sim_events.delete,
    "tag": sim_events.tag,
    "tick": sim_events.tick,
    "send": sim_events.send,
    "advance": sim_events.advance,
    "dead-letters": sim_events.dead_letters,
    "metrics": sim_events.metrics,
    "reset": sim_events.reset,
}


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="dectl",
        callback=_root,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, command in COMMANDS.items():
        app.command(name)(with_groups(command))
    simulator = typer.Typer(
        help="Run and inspect the simulator.\n\nExample: dectl sim serve --state sim.db"
    )
    for name, command in SIM_COMMANDS.items():
        simulator.command(name)(with_groups(command))
    app.add_typer(simulator, name="sim")
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"dectl {version('dectl')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Plan, apply and roll back VAST DataEngine pipelines from Git.

    Example: dectl plan -e prod
    """
