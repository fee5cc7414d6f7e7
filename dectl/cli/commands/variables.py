"""`set`: changing a variable in the project's files."""

from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run
from dectl.commands.variables.view import assignments_view


def set_(
    run: Run,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY=VALUE]...",
            help="The variables to set. A KEY such as tags.ocr names an entry of a map.",
        ),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="ENV", help="Copy the values from this environment."),
    ] = None,
    require_ready: Annotated[
        bool,
        typer.Option(
            "--require-ready",
            help="With --from: fail unless the values run there, and are healthy.",
        ),
    ] = False,
) -> Exit:
    """Change a variable, such as an image tag, in the files.

    With --from, give keys without values, or no key to copy every image tag.

    Example: dectl set -e prod --from staging thumbnailer_tag
    """
    from dectl.commands.variables.variables import promote, set_variables

    words = words or []
    if not source and not words:
        raise typer.BadParameter("give KEY=VALUE, or --from ENV to copy its image tags")
    if source and any("=" in word for word in words):
        raise typer.BadParameter("with --from, give keys without values")
    if require_ready and not source:
        raise typer.BadParameter("it needs --from ENV", param_hint="--require-ready")
    workspace = run.announced_workspace(also=source)
    if source and not words:
        from dectl.commands.variables.image_tags import image_tag_keys

        words = image_tag_keys(workspace, source)
    proofs = None
    if source and require_ready:
        from dectl.commands.variables.readiness import prove_ready

        proofs = prove_ready(workspace, source, words)
    if source:
        done = promote(workspace, source, words)
    else:
        done = set_variables(workspace, run.assignments(words, "KEY=VALUE"))
    run.console.diagnose(warning for assignment in done for warning in assignment.warnings)
    run.console.result(assignments_view(done, proofs))
    return Exit.DONE
