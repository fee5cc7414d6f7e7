"""The flags that select objects, lift guards and steer an apply."""

import math
from dataclasses import replace
from typing import Annotated

import typer

from dectl.apply.values import ApplyOptions
from dectl.cli.groups import Group
from dectl.model.quantity import parse_seconds
from dectl.plan.change import Allowable, PlanOptions


def refuse_nan(value: float) -> float:
    """Refuse "nan", which passes every `min` and `max`."""
    if math.isnan(value):
        raise typer.BadParameter("it must be a number")
    return value


def seconds_option(help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        min=0, callback=refuse_nan, metavar="SECONDS", help=help_text
    )
    return option


Timeout = Annotated[float, seconds_option("How long each rollout may take.")]
Python = Annotated[
    str | None, typer.Option(metavar="EXE", help="The Python that runs function code.")
]
NoInstall = Annotated[
    bool, typer.Option("--no-install", help="Do not install each function's requirements.txt.")
]


def parse_duration(text: str) -> float:
    if (seconds := parse_seconds(text)) is None:
        raise typer.BadParameter(f'"{text}" is not a time such as 90s, 5m, 2h or 1d')
    return seconds


def _addresses(help_text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="ADDRESS", help=help_text)
    return option


def _guards(
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take over declared objects that nobody owns.")
    ] = False,
    adopt_from: Annotated[
        list[str] | None,
        typer.Option(metavar="PROJECT/ENV", help="Take over declared objects from this owner."),
    ] = None,
    overwrite_drift: Annotated[
        bool, typer.Option("--overwrite-drift", help="Discard edits made on the cluster.")
    ] = False,
    release_hold: Annotated[
        bool,
        typer.Option(
            "--release-hold", help="Deploy again what is held after a failure or a rollback."
        ),
    ] = False,
    allow: Annotated[
        list[Allowable] | None,
        typer.Option(metavar="GUARD", help=f"Go ahead despite this guard: {', '.join(Allowable)}."),
    ] = None,
) -> PlanOptions:
    return PlanOptions(
        adopt=adopt,
        adopt_from=tuple(adopt_from or ()),
        overwrite_drift=overwrite_drift,
        release_hold=release_hold,
        allow=tuple(sorted({guard.value for guard in allow or ()})),
    )


Guards = Annotated[PlanOptions, Group(_guards)]


def _planning(
    guards: Guards,
    target: Annotated[
        list[str] | None, _addresses("Only this object, such as pipeline/NAME, and what it uses.")
    ] = None,
    exclude: Annotated[
        list[str] | None, _addresses("Leave out this object, and changes that depend on it.")
    ] = None,
    redeploy: Annotated[
        list[str] | None, _addresses("Deploy this pipeline even if nothing changed.")
    ] = None,
    replaced: Annotated[
        list[str] | None,
        typer.Option(
            "--replace",
            metavar="ADDRESS",
            help="Delete and create again this object and the pipelines that use it.",
        ),
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete owned objects that are no longer declared.")
    ] = False,
    allow_mass_delete: Annotated[
        bool,
        typer.Option(
            "--allow-mass-delete", help="Let --prune delete a large share of the objects."
        ),
    ] = False,
    skip_secrets: Annotated[
        bool, typer.Option("--skip-secrets", help="Neither compare nor send secret values.")
    ] = False,
) -> PlanOptions:
    return replace(
        guards,
        targets=tuple(target or ()),
        excludes=tuple(exclude or ()),
        redeploy=tuple(redeploy or ()),
        replace=tuple(replaced or ()),
        prune=prune,
        allow_mass_delete=allow_mass_delete,
        skip_secrets=skip_secrets,
    )


def _applying(
    timeout: Timeout = ApplyOptions.timeout,
    parallelism: Annotated[
        int, typer.Option(min=1, max=200, metavar="N", help="Work on at most N objects at once.")
    ] = ApplyOptions.parallelism,
    lock_timeout: Annotated[
        float, seconds_option("How long to wait for another apply to end.")
    ] = ApplyOptions.lock_timeout,
) -> ApplyOptions:
    return ApplyOptions(timeout=timeout, parallelism=parallelism, lock_timeout=lock_timeout)


Planning = Annotated[PlanOptions, Group(_planning)]
Applying = Annotated[ApplyOptions, Group(_applying)]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
DetailedExitcode = Annotated[
    bool, typer.Option("--detailed-exitcode", help="Exit with 2 if there are changes.")
]
