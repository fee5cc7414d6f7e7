"""Testing pipelines on the simulator."""

from pathlib import Path
from typing import Annotated

import typer

from dectl.cli.flags import NoInstall, Python
from dectl.cli.invocation import Exit, Run
from dectl.commands.sim.code_options import CodeOptions
from dectl.commands.testing.view import verdicts_view
from dectl.model.diagnostics import DectlError
from dectl.saving import save_files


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
        bool, typer.Option("--pdb", help="Stop at breakpoint() in function code; no timeouts.")
    ] = False,
) -> Exit:
    """Run the cases in tests/, code included, on a fresh simulator.

    Example: dectl test --junit report.xml
    """
    from dectl.commands.testing.junit import junit_xml
    from dectl.commands.testing.testing import run_cases

    report = run.host.cwd / junit if junit else None
    if report and report.is_file():
        save_files({report: junit_xml([])})  # an earlier run's results must not pass for these
    workspace, began = run.workspace(), run.host.clock.wall()
    run.console.announce(workspace.environment.name, "a fresh simulator")
    options = CodeOptions(python, not no_install, pdb)
    verdicts = run_cases(workspace, paths or (), keyword=keyword, options=options)
    code = Exit.INCOMPLETE if any(each.failures for each in verdicts) else Exit.DONE
    if report:
        try:
            save_files({report: junit_xml(verdicts, began)})
        except DectlError as failure:
            run.console.diagnose(failure.diagnostics)
            code = code or Exit.COULD_NOT
    run.console.result(verdicts_view(verdicts, run.console.verbose))
    return code
