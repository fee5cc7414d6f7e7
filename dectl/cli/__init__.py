"""The command line: parse, call a command, show its result, choose the exit code."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import pairwise

import typer

from dectl.cli.app import command_for
from dectl.cli.console import Console, Format, Terminal
from dectl.cli.invocation import Exit, Invocation
from dectl.cli.process import drop_unwritten, standard_streams, stop_on_signals
from dectl.model.diagnostics import DectlError, error, system_error
from dectl.model.masking import OutputMask
from dectl.workspace.host import Host

__all__ = ["Terminal", "main", "run"]

_AFTER_AN_INTERRUPT = {
    "apply": "`dectl plan` shows what is left to do.",
    "redrive": "Run it again to send what still waits.",
    **dict.fromkeys(("rollback", "destroy", "forget"), "`dectl status` shows how far it got."),
}


def main(argv: Sequence[str], *, host: Host | None = None, terminal: Terminal | None = None) -> int:
    host = replace(host or Host(), mask=OutputMask())
    command = argv[0] if argv else ""
    console = Console(terminal or Terminal(), host, _format_asked_for(argv), command)
    code: int = Exit.COULD_NOT
    try:
        with ExitStack() as cleanup:
            invocation = Invocation(host, console, cleanup)
            code = command_for(argv)(
                list(argv) or ["--help"], "dectl", standalone_mode=False, obj=invocation
            )
    except KeyboardInterrupt:  # outside the command, where Typer does not catch it
        code = Exit.INTERRUPTED
    except DectlError as failure:
        console.diagnose(failure.diagnostics)
    except typer.TyperException as failure:
        path = getattr(getattr(failure, "ctx", None), "command_path", "dectl")
        message = getattr(failure, "format_message", failure.__str__)()
        console.diagnose([error("usage", message, hint=f"See `{path} --help`.")])
    except OSError as failure:
        console.diagnose([system_error(failure)])
    if code == Exit.INTERRUPTED and command == "watch" and "--once" not in argv:
        code = Exit.DONE  # a signal is how a watcher ends, however early it comes
    if code == Exit.INTERRUPTED and not console.has_result:
        hint = _AFTER_AN_INTERRUPT.get(command)
        console.diagnose([error("interrupted", "interrupted", hint=hint)])
    if code and not console.has_result:
        console.result(None)
    if code != Exit.COULD_NOT and console.failed_to_print():
        return Exit.COULD_NOT if code in (Exit.DONE, Exit.DIFFERENCES) else code
    return code


def run() -> None:
    """The `dectl` program."""
    stop_on_signals()
    code = main(sys.argv[1:], terminal=Terminal(*standard_streams()))
    drop_unwritten()
    if code == Exit.INTERRUPTED:
        os._exit(code)  # a normal exit would wait for the threads whose reads are still in flight
    sys.exit(code)


def _format_asked_for(argv: Sequence[str]) -> Format:
    """Find -o before the arguments are parsed, so that a usage error uses that format too."""
    given = {*argv, *(f"{flag}={value}" for flag, value in pairwise(argv))}
    asked = (name for name in Format if given & {f"-o={name}", f"-o{name}", f"--output={name}"})
    return next(asked, Format.TEXT)
