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


Timeout = Annotated[
    float,
    typer.Option(
        min=0, callback=refuse_nan, metavar="SECONDS", help="How long each rollout may take."
    ),
]
Python = Annotated[
    str | None, typer.Option(metavar="EXE", help="The interpreter for function code.")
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
        bool, typer.Option("--adopt", help="Adopt objects that have no owner stamp.")
    ] = False,
    adopt_from: Annotated[
        list[str] | None,
        typer.Option(metavar="PROJECT/ENV", help="Adopt declared objects of that owner."),
    ] = None,
    overwrite_drift: Annotated[
        bool, typer.Option("--overwrite-drift", help="Discard edits made on the cluster.")
    ] = False,
    release_hold: Annotated[
        bool, typer.Option("--release-hold", help="Try again what failed or was rolled back.")
    ] = False,
    allow: Annotated[
        list[Allowable] | None, typer.Option(metavar="GUARD", help=f"Lift {', '.join(Allowable)}.")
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
    target: Annotated[list[str] | None, _addresses("Only this and what it needs.")] = None,
    exclude: Annotated[list[str] | None, _addresses("Not this, nor what needs its change.")] = None,
    redeploy: Annotated[list[str] | None, _addresses("Deploy it even if nothing changed.")] = None,
    replaced: Annotated[
        list[str] | None,
        typer.Option(
            "--replace", metavar="ADDRESS", help="Delete and create it, and pipelines that use it."
        ),
    ] = None,
    prune: Annotated[
        bool, typer.Option("--prune", help="Delete owned objects that are no longer declared.")
    ] = False,
    allow_mass_delete: Annotated[
        bool, typer.Option("--allow-mass-delete", help="Let --prune delete a large share.")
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
        int, typer.Option(min=1, max=200, metavar="N", help="Most objects to work on at once.")
    ] = ApplyOptions.parallelism,
    lock_timeout: Annotated[
        float,
        typer.Option(
            min=0,
            callback=refuse_nan,
            metavar="SECONDS",
            help="How long to wait for another apply.",
        ),
    ] = ApplyOptions.lock_timeout,
) -> ApplyOptions:
    return ApplyOptions(timeout=timeout, parallelism=parallelism, lock_timeout=lock_timeout)


Planning = Annotated[PlanOptions, Group(_planning)]
Applying = Annotated[ApplyOptions, Group(_applying)]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
DetailedExitcode = Annotated[
    bool, typer.Option("--detailed-exitcode", help="Exit with 2 if there are changes.")
]
