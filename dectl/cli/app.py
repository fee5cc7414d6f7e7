"""The command tree."""

from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from dectl.cli.groups import with_groups

COMMANDS = {
    "init": "setup.init",
    "validate": "offline.validate",
    "render": "offline.render",
    "diff": "offline.diff",
    "graph": "offline.graph",
    "test": "testing.run_tests",
    "plan": "reconcile.plan",
    "apply": "reconcile.apply",
    "set": "editing.set_",
    "rollback": "undo.rollback",
    "history": "undo.history",
    "destroy": "undo.destroy",
    "forget": "undo.forget",
    "unlock": "reconcile.unlock",
    "status": "observe.status",
    "drift": "observe.drift",
    "import": "editing.import_",
    "logs": "telemetry.logs",
    "traces": "telemetry.traces",
    "doctor": "doctor.doctor",
    "schema": "setup.schema",
}
SIM_COMMANDS = {
    "serve": "sim.serve",
    "put": "sim_events.put",
    "delete": "sim_events.delete",
    "tag": "sim_events.tag",
    "tick": "sim_events.tick",
    "send": "sim_events.send",
    "advance": "sim_events.advance",
    "dead-letters": "sim_events.dead_letters",
    "metrics": "sim_events.metrics",
    "reset": "sim_events.reset",
}


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a second value where one is taken: `-e test -e prod` must not pick either."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            is_single = not (option.multiple or getattr(option, "is_flag", False))
            if times > 1 and is_single and not ctx.resilient_parsing:
                ctx.fail(f"{' / '.join(option.opts)} takes one value, and was given {times} times")
        return super().parse_args(ctx, args)


def build_app(argv: Sequence[str] = ()) -> typer.Typer:
    """Only the command that `argv` names is imported and built: a run pays for no other."""
    first, second, *_ = (*argv, "", "")
    app = typer.Typer(
        name="dectl",
        callback=_root,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    if first != "sim":
        _add(app, COMMANDS, first)
    if first not in COMMANDS:
        about = "Run and inspect the simulator.\n\nExample: dectl sim serve --state sim.db"
        app.add_typer(_add(typer.Typer(help=about), SIM_COMMANDS, second), name="sim")
    return app


def _add(app: typer.Typer, commands: Mapping[str, str], asked_for: str) -> typer.Typer:
    for name in [asked_for] if asked_for in commands else commands:
        module, function = commands[name].split(".")
        command = with_groups(getattr(import_module(f"dectl.cli.{module}"), function))
        app.command(name, cls=_Command)(command)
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
