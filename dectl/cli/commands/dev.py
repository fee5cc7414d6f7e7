"""The inner loop of a function's developer."""

from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

import typer

from dectl.cli.flags import NoInstall, Python
from dectl.cli.invocation import Exit, Run
from dectl.commands.sim.code_options import CodeOptions
from dectl.model.diagnostics import DectlError

_EXTRA = ("moto", "flask", "flask_cors", "watchfiles")


def dev(
    run: Run,
    s3_port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The S3 port; 0 picks a free one.")
    ] = 0,
    tick: Annotated[
        str | None, typer.Option(metavar="TRIGGER", help="Fire this schedule trigger at the start.")
    ] = None,
    python: Python = None,
    no_install: NoInstall = False,
) -> Exit:
    """Run the project locally: take S3 uploads, and reload on each save.

    Example: dectl dev --s3-port 9000
    """
    run.require_stream_format()
    if not all(map(find_spec, _EXTRA)):
        hint = "Install dectl again with it, as in: pip install './dectl[runtime]'"
        raise DectlError.of("missing-extra", "dectl dev needs the `runtime` extra", hint=hint)
    from dectl.commands.dev.session import DevOptions, develop

    code = CodeOptions(python, install=not no_install)
    options = DevOptions(code, s3_port, tick, fold_tracebacks=not run.console.verbose)
    with suppress(KeyboardInterrupt):
        develop(run.workspace(), options, run.console.stream)
    return Exit.DONE
