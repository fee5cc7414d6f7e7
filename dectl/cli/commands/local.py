"""Running a project on this machine: `test` and `dev`."""

from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from dectl.cli.flags import NoInstall, Python
from dectl.cli.invocation import Exit, Run
from dectl.model.diagnostics import DectlError
from dectl.saving import save_files

_RUNTIME_EXTRA = ("moto", "flask", "flask_cors", "watchfiles")


def run_tests(
    run: Run,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Only these case files or folders.")
    ] = None,
    keyword: Annotated[
        str, typer.Option("-k", metavar="TEXT", help="Only cases with this in their name.")
    ] = "",
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the results as JUnit XML.")
    ] = None,
    python: Python = None,
    no_install: NoInstall = False,
    pdb: Annotated[
        bool,
        typer.Option("--pdb", help="Stop at breakpoint() in function code, with timeouts off."),
    ] = False,
) -> Exit:
    """Run your function code on the test cases in tests/.

    Each case gets a fresh simulator, so no cluster is needed.

    Example: dectl test --junit report.xml
    """
    from dectl.commands.testing.testing import run_cases
    from dectl.commands.testing.view import case_results_view, junit_xml
    from dectl.local.function_code import CodeOptions

    report = run.host.cwd / junit if junit else None
    if report and report.is_file():
        save_files({report: junit_xml([])})  # an earlier run's results must not pass for these
    workspace, began = run.workspace(), run.host.clock.wall()
    run.console.announce(workspace.environment.name, "a fresh simulator")
    options = CodeOptions(python, not no_install, pdb)
    results = run_cases(workspace, paths or (), keyword=keyword, options=options)
    code = Exit.INCOMPLETE if any(result.failures for result in results) else Exit.DONE
    if report:
        try:
            save_files({report: junit_xml(results, began)})
        except DectlError as failure:
            run.console.diagnose(failure.diagnostics)
            code = code or Exit.COULD_NOT
    run.console.result(case_results_view(results, run.console.verbose))
    return code


def dev(
    run: Run,
    s3_port: Annotated[
        int,
        typer.Option(
            min=0, max=65535, metavar="N", help="The port for S3 uploads; 0 picks a free one."
        ),
    ] = 0,
    tick: Annotated[
        str | None, typer.Option(metavar="TRIGGER", help="Fire this schedule trigger at the start.")
    ] = None,
    python: Python = None,
    no_install: NoInstall = False,
) -> Exit:
    """Run the project locally: take S3 uploads, and reload on save.

    Example: dectl dev --s3-port 9000
    """
    run.require_stream_format()
    if not all(map(find_spec, _RUNTIME_EXTRA)):
        hint = "Install dectl again with it, as in: pip install './dectl[runtime]'"
        raise DectlError.of("missing-extra", "dectl dev needs the `runtime` extra", hint=hint)
    from dectl.commands.dev.session import DevOptions, develop
    from dectl.local.function_code import CodeOptions

    code = CodeOptions(python, install=not no_install)
    options = DevOptions(code, s3_port, tick, fold_tracebacks=not run.console.verbose)
    with suppress(KeyboardInterrupt):
        develop(run.workspace(), options, run.console.stream)
    return Exit.DONE
