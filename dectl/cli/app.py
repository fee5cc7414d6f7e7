"""The command tree."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from dectl.cli.groups import with_groups

JOBS = {
    "Set up": {
        "init": "setup.init",
        "import": "setup.import_",
        "doctor": "setup.doctor",
        "schema": "setup.schema",
    },
    "Write and review, without a cluster": {
        "validate": "review.validate",
        "render": "review.render",
        "diff": "review.diff",
        "graph": "review.graph",
        "test": "local.run_tests",
        "dev": "local.dev",
    },
    "Release": {
        "build": "build.build",
        "set": "variables.set_",
        "plan": "reconcile.plan",
        "apply": "reconcile.apply",
    },
    "See what runs": {
        "status": "status.status",
        "drift": "status.drift",
        "watch": "watch.watch",
        "logs": "telemetry.logs",
        "traces": "telemetry.traces",
        "metrics": "telemetry.metrics",
    },
    "Recover and retire": {
        "history": "recover.history",
        "rollback": "recover.rollback",
        "dead-letters": "dead_letters.dead_letters",
        "redrive": "redrive.redrive",
        "unlock": "reconcile.unlock",
        "forget": "recover.forget",
        "destroy": "recover.destroy",
    },
}
"""Each command's function in `dectl.cli.commands`, under its heading in --help."""
SIM_JOBS = {
    "Run": ("serve", "reset"),
    "Make something happen": ("put", "delete", "tag", "tick", "send", "advance"),
    "See the results": ("dead-letters", "metrics"),
}
COMMANDS = {name: home for job in JOBS.values() for name, home in job.items()}
SIM_COMMANDS = {name: f"sim.{name.replace('-', '_')}" for job in SIM_JOBS.values() for name in job}


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        jobs = SIM_JOBS if self.name == "sim" else {**JOBS, "Simulate": ("sim",)}
        width = max(map(len, self.commands))
        for job, names in jobs.items():
            summaries = {name: (self.commands[name].help or "").split("\n")[0] for name in names}
            with formatter.section(job):
                formatter.write_dl([(name.ljust(width), summaries[name]) for name in names])


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that takes one value and is given twice, as in `-e test -e prod`."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            is_single = not (option.multiple or getattr(option, "is_flag", False))
            if times > 1 and is_single and not ctx.resilient_parsing:
                ctx.fail(f"{' / '.join(option.opts)} takes one value, and was given {times} times")
        return super().parse_args(ctx, args)


def command_for(argv: Sequence[str]) -> Callable[..., Any]:
    """Return the Click command for these arguments. Each is built once in a process."""
    return _built(*argv[: 2 if argv and argv[0] == "sim" else 1])


@lru_cache
def _built(*words: str) -> Callable[..., Any]:
    return typer.main.get_command(build_app(words))


def build_app(argv: Sequence[str] = ()) -> typer.Typer:
    """Build the command tree. To start fast, import only the command that `argv` names."""
    first, second, *_ = (*argv, "", "")
    app = typer.Typer(
        name="dectl",
        cls=_ByJob,
        callback=_root,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    if first != "sim":
        _add(app, COMMANDS, first)
    if first not in COMMANDS:
        about = "Run and inspect the simulator.\n\nExample: dectl sim serve --state sim.db"
        app.add_typer(_add(typer.Typer(cls=_ByJob, help=about), SIM_COMMANDS, second), name="sim")
    return app


def _add(app: typer.Typer, commands: Mapping[str, str], asked_for: str) -> typer.Typer:
    for name in [asked_for] if asked_for in commands else commands:
        module, function = commands[name].split(".")
        command = with_groups(getattr(import_module(f"dectl.cli.commands.{module}"), function))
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
