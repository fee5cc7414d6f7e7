"""`destroy` and `forget`."""

from dataclasses import replace
from typing import Annotated

import typer

from dectl.cli.approval import review_and_apply
from dectl.cli.flags import Applying, Guards, Yes
from dectl.cli.invocation import Exit, Run
from dectl.model.address import Address
from dectl.report.lines import Line, PlainView


def destroy(
    run: Run,
    guards: Guards,
    applying: Applying,
    target: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Delete only this.")
    ] = None,
    yes: Yes = False,
) -> Exit:
    """Delete every object that this environment owns, or only some.

    Example: dectl destroy -e preview --var pr=42 --yes
    """
    from dectl.commands.retire.destroy import plan_destroy

    workspace = run.announced_workspace()
    planned = plan_destroy(workspace, replace(guards, targets=tuple(target or ())))
    name = workspace.environment.name
    return review_and_apply(run, workspace, planned, applying, yes=yes, word=name)


def forget(
    run: Run,
    addresses: Annotated[list[str], typer.Argument(help="The objects to give up.")],
    yes: Yes = False,
) -> Exit:
    """Stop owning objects: remove their stamps, but leave them running.

    Example: dectl forget -e prod pipeline/thumbnails
    """
    from dectl.commands.retire.forget import PartlyForgotten, forget

    def confirm(found: list[Address]) -> None:
        if not yes:
            run.console.confirm(f"Stop owning {', '.join(map(str, found))}?")

    try:
        with run.console.progress(run.host.clock.wall) as on_progress:
            found, warnings = forget(run.announced_workspace(), addresses, confirm, on_progress)
    except PartlyForgotten as failure:
        run.console.diagnose(failure.diagnostics)
        return Exit.INCOMPLETE
    run.console.diagnose(warnings)
    names = list(map(str, found))
    sentence = f"No longer owned, and left on the cluster: {', '.join(names)}."
    run.console.result(PlainView([Line(sentence)], {"forgotten": names}))
    return Exit.DONE
