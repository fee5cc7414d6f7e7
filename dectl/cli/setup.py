"""Setting a project up: `init`."""

from enum import StrEnum
from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run


class Service(StrEnum):
    GITHUB = "github"


def init(
    run: Run,
    ci: Annotated[Service, typer.Option(help="Write plan, apply and drift workflows for this.")],
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The branch to apply; else the default one.")
    ] = None,
    dectl_source: Annotated[
        str | None,
        typer.Option(metavar="URL", help="The Git URL or path that CI installs dectl from."),
    ] = None,
) -> Exit:
    """Add CI workflows to a project. Overwrites nothing.

    Example: dectl init --ci github -e prod
    """
    from dectl.commands.init_github import add_workflows
    from dectl.report.setup import SetupView

    added = add_workflows(run.workspace(), branch, dectl_source)
    run.console.announce(added.environment.name, added.environment.url)
    run.console.diagnose(added.diagnostics)
    run.console.result(SetupView(added.written, added.kept, added.variables, added.secrets))
    return Exit.DONE
