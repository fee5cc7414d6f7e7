"""`build`: from a function's code to its image."""

from typing import Annotated

import typer

from dectl.cli.invocation import Exit, Run


def build(
    run: Run,
    addresses: Annotated[
        list[str] | None,
        typer.Argument(
            help="Only these functions. One with a fixed image_tag is built only if named."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the missing images, and build none.")
    ] = False,
    parallelism: Annotated[
        int, typer.Option(min=1, max=200, metavar="N", help="Build at most N images at once.")
    ] = 4,
) -> Exit:
    """Build and push the images that are not in the registry yet.

    Needs no cluster. With -v, the builders' output is shown as it comes.

    Example: dectl build -e prod
    """
    from dectl.commands.build.build import build_images
    from dectl.commands.build.images import ImageResult
    from dectl.commands.build.view import BuildView

    workspace = run.announced_workspace()
    run.console.is_only_output = dry_run
    with run.console.progress(run.host.clock.wall) as on_progress:
        report = build_images(
            workspace,
            addresses or (),
            dry_run=dry_run,
            parallelism=parallelism,
            on_progress=on_progress,
        )
    run.console.diagnose(report.diagnostics)
    run.console.result(BuildView(report))
    if report.interrupted:
        return Exit.INTERRUPTED
    return Exit.INCOMPLETE if report.count(ImageResult.FAILED) else Exit.DONE
