"""`dectl doctor`. What identifies the cluster goes to stderr only, never into the JSON."""

from contextlib import suppress

from dectl.cli.invocation import Exit, Run
from dectl.commands.doctor.checkup import Grade
from dectl.commands.doctor.view import doctor_view
from dectl.model.diagnostics import DectlError
from dectl.report.diagnostics import diagnostic_lines
from dectl.report.lines import Line, Style


def doctor(run: Run) -> Exit:
    """Check, by reading only, that a cluster is as dectl assumes.

    Stdout is safe to paste.

    Example: dectl doctor -e prod > report.txt
    """
    from importlib.metadata import version

    from dectl.commands.doctor.checks import examine

    workspace = run.workspace()
    with suppress(DectlError):  # the checkup reports it
        environment = workspace.environment
        run.console.note(Line(f"Environment {environment.name}: {environment.url}", Style.DIM))
    checks = list(examine(workspace))
    for check in checks:
        if check.outcome is Grade.FAILED or run.console.verbose:
            for cause in check.cause:
                run.console.note(*diagnostic_lines(cause))
    run.console.result(doctor_view(checks, version("dectl")))
    return Exit.COULD_NOT if any(check.outcome is Grade.FAILED for check in checks) else Exit.DONE
