"""Finds the names that two projects both use in one tenant, which neither can see alone."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from dectl.commands.monorepo.members import Member
from dectl.model.address import Address, Kind, normal_url
from dectl.model.canonical import canonical
from dectl.model.diagnostics import DectlError, Location, error, warning
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.pipeline import Place, place, references
from dectl.project import Environment
from dectl.project.config import Config
from dectl.workspace.workspace import Workspace


@dataclass(frozen=True)
class _Claimant:
    """One environment of one project."""

    member: Member
    workspace: Workspace
    environment: Environment

    def tenant(self) -> Hashable:
        url, tenant = self.environment.url, self.environment.tenant
        scheme, _, state = url.partition(":")
        if scheme == "sim":  # its file is relative to the project
            with suppress(OSError, ValueError, RuntimeError):
                return (self.workspace.root / state).resolve()
        return normal_url(url), tenant

    def name_location(self) -> Location:
        return Config.read(self.workspace.tree).written.locate(("project",))


def report_clashes(
    members: Sequence[Member], is_checked: Callable[[Member, Environment], bool]
) -> None:
    """Report each checked environment's clashes with any environment of another project."""
    tenants: dict[Hashable, list[_Claimant]] = defaultdict(list)
    for member in members:
        for environment in member.environments():
            assert member.workspace
            claimant = _Claimant(member, member.workspace, environment)
            tenants[claimant.tenant()].append(claimant)
    for claimants in tenants.values():
        checked = [
            claimant for claimant in claimants if is_checked(claimant.member, claimant.environment)
        ]
        if checked and len({claimant.member.folder for claimant in claimants}) > 1:
            _report_names(checked, claimants)
            _report_objects(checked, claimants)


def _report_names(checked: Sequence[_Claimant], claimants: Sequence[_Claimant]) -> None:
    for one in checked:
        owner = one.environment.owner
        namesakes = [
            rival
            for rival in _rivals(one, claimants)
            if rival.environment.owner.project == owner.project
        ]
        twins = [rival for rival in namesakes if rival.environment.owner == owner]
        if other := next(iter(twins or namesakes), None):
            here, there = one.name_location(), other.name_location()
            message = (
                f'two projects in one tenant are named "{owner.project}": '
                f"{one.member.placed(here)} and {other.member.placed(there)}"
            )
            hint = "Rename one. Each would prune the other's objects." if twins else "Rename one."
            one.member.report([(error if twins else warning)("project-name", message, here, hint)])


def _report_objects(checked: Sequence[_Claimant], claimants: Sequence[_Claimant]) -> None:
    claims: dict[tuple[Address, Place | None], list[tuple[_Claimant, Location]]] = defaultdict(list)
    for claimant in claimants:
        with suppress(DectlError, OSError):  # its own run reports that
            loaded = claimant.workspace.project.load(claimant.environment)
            for claim, location in _claims_of(loaded.desired).items():
                claims[claim].append((claimant, location))
    for (address, within), places in claims.items():
        scope = f"namespace {within.namespace}" if within else "one tenant"
        hint = "Rename or remove one, or give a project a name_prefix or a tenant of its own."
        if address.kind in KINDS and KINDS[address.kind].is_tenant_wide:
            hint = "name_prefix does not rename it: declare it in one project only."
        for one, here in places:
            rivals = (each for each in places if each[0].member is not one.member)
            if (rival := next(rivals, None)) and any(one is each for each in checked):
                message = (
                    f"two projects declare {address} in {scope}: "
                    f"{_claim(one, here)} and {_claim(*rival)}"
                )
                one.member.report([error("project-clash", message, here, hint)])


def _claims_of(desired: Desired) -> dict[tuple[Address, Place | None], Location]:
    """The names that an environment takes. A secret's counts only in its namespaces."""
    claims: dict[tuple[Address, Place | None], Location] = {}
    for address, declared in desired.objects.items():
        claims[address, None] = declared.location
        if desired.secrets and address.kind is Kind.PIPELINE and declared.is_valid:
            spec = canonical(address.kind, declared.document)
            for used in sorted(references(spec)):
                if used.kind is Kind.SECRET and used.name in desired.secrets:
                    claims[used, place(spec)] = desired.secrets[used.name].location
    return claims


def _rivals(one: _Claimant, claimants: Iterable[_Claimant]) -> Iterator[_Claimant]:
    return (claimant for claimant in claimants if claimant.member is not one.member)


def _claim(claimant: _Claimant, location: Location) -> str:
    return f"{claimant.member.placed(location)} (in {claimant.environment.name})"
