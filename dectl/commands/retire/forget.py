"""Giving up an object while it stays on the cluster."""

from collections.abc import Callable, Sequence

from dectl.apply.forgetting import unstamp
from dectl.apply.marks import Marks
from dectl.apply.options import ApplyOptions
from dectl.apply.writer import Writer
from dectl.engine.leasing import lease_place, leased
from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec, canonical
from dectl.model.desired import Desired
from dectl.model.diagnostics import DectlError, Diagnostic, warning
from dectl.model.naming import require
from dectl.model.observed import Live
from dectl.model.pipeline import place
from dectl.model.progress import Progress
from dectl.plan.source_types import STATE_THEM, UNKNOWN, known_spec
from dectl.workspace.workspace import Workspace, observe_owned


class PartlyForgotten(DectlError):
    """A write failed, and it or an earlier one may have changed the cluster."""


def forget(
    workspace: Workspace,
    typed: Sequence[str],
    confirm: Callable[[list[Address]], None],
    on_progress: Callable[[Progress], None],
) -> tuple[list[Address], list[Diagnostic]]:
    """Remove the objects' stamps, and return their addresses and any warnings."""
    backend, environment = workspace.backend, workspace.environment
    observed, prefix = observe_owned(workspace, typed), environment.owner.prefix
    chosen: dict[Address, Live] = {}
    for text in typed:
        missing = f"{text} is not on the cluster, or is not owned by this environment"
        hint = "`dectl status` lists what is."
        found = require(text, observed.objects, prefix, missing, code="not-owned", hint=hint)
        chosen |= {address: observed.objects[address] for address in found}
    addresses = list(chosen)
    desired = workspace.project.load(environment).desired
    specs = {address: _as_it_is(live, desired) for address, live in chosen.items()}
    confirm(addresses)
    declared = desired.objects
    warnings = [
        warning(
            "still-declared",
            f"{address} is still declared, so plans will show it as blocked",
            declared[address].location,
            "Remove it from the project.",
        )
        for address in addresses
        if address in declared
    ]
    places = [place(live.spec) for a, live in chosen.items() if a.kind is Kind.PIPELINE]
    where = lease_place(observed.platform, places)
    with leased(workspace, where, ApplyOptions.lock_timeout, on_progress, warnings.append) as lease:
        writer = Writer(backend, workspace.host.clock, lease.confirm if lease else lambda: None)
        marks = Marks(writer, environment.owner, chosen.values())
        begun = False
        try:
            for address, live in chosen.items():
                current = writer.reread(address, live)
                begun = True
                unstamp(writer, marks, current or live, specs[address])
        except DectlError as failure:
            if begun:
                raise PartlyForgotten(failure.diagnostics) from None
            raise
        marks.tidy()
    return addresses, warnings


def _as_it_is(live: Live, desired: Desired) -> Spec:
    """All that the save must repeat, since it resets what it omits."""
    if spec := known_spec(live, desired.ignored_fields(live.address)):
        return spec
    declared = desired.objects.get(live.address)
    if declared and (stated := declared.document.get("source_types")):
        return canonical(Kind.TRIGGER, live.spec | {"source_types": stated})
    message = f"{live.address} cannot be saved unchanged: {UNKNOWN}"
    raise DectlError.of("unknown-source-types", message, hint=f"{STATE_THEM}.")
