"""Reads the pipelines that dead letters can belong to, and picks those that a user means."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live, Observed
from dectl.model.diagnostics import DectlError
from dectl.model.masking import sensitive_values
from dectl.model.naming import is_pattern, require
from dectl.model.stamp import Owner
from dectl.workspace.workspace import Workspace


def observe_links(workspace: Workspace) -> Observed:
    """Read every owner's pipelines and triggers, since they all share the dead-letter topic."""
    observed = workspace.backend.observe(
        lambda address, _: address.kind in (Kind.PIPELINE, Kind.TRIGGER)
    )
    # An error may quote a credential that a pipeline has among its variables.
    versions = [version for live in observed.objects.values() for version in live.versions]
    owned = observed.pipelines_of(workspace.environment.owner).values()
    workspace.host.mask.learn(sensitive_values(versions), [live.address.name for live in owned])
    return observed


def former_names(workspace: Workspace, observed: Observed) -> Mapping[str, Sequence[str]]:
    """Each pipeline's earlier names under `moved`, except those that a pipeline still has."""
    names = defaultdict(list)
    for old, new in workspace.environment.lifecycle.successors.items():
        if old.kind is Kind.PIPELINE and old not in observed.objects:
            names[new.name].append(old.name)
    return dict(names)


def choose_to_list(observed: Observed, owner: Owner, typed: Sequence[str]) -> list[str]:
    """The names of the pipelines that were typed, or else of all that the environment owns."""
    if not typed:
        return sorted(address.name for address in observed.pipelines_of(owner))
    return sorted({address.name for text in typed for address in _meant(text, observed, owner)})


def _meant(text: str, observed: Observed, owner: Owner) -> list[Address]:
    """A pattern matches only the environment's pipelines. A name may also be of an unowned one."""
    name = text.removeprefix(f"{Kind.PIPELINE}/")
    known = set(observed.pipelines_of(owner))
    if not is_pattern(name):
        objects = observed.objects.items()
        known |= {at for at, live in objects if at.kind is Kind.PIPELINE and not live.stamp}
    missing = f"{owner} has no pipeline/{owner.prefixed(name)} on the cluster"
    hint = "`dectl status` lists this environment's pipelines."
    return require(f"{Kind.PIPELINE}/{name}", known, owner.prefix, missing, hint=hint)


def choose_to_redrive(observed: Observed, owner: Owner, typed: str) -> Live:
    """The one pipeline that was typed, which the environment must own."""
    owned = observed.pipelines_of(owner)
    text = typed if "/" in typed else f"{Kind.PIPELINE}/{typed}"
    missing = f"{owner} owns no {text} on the cluster"
    hint = "Only the environment that owns a pipeline can redrive it."
    matches = require(text, owned, owner.prefix, missing, hint=hint)
    if len(matches) > 1:
        hint = f"Name one of {', '.join(address.name for address in matches)}."
        raise DectlError.of("usage", "a redrive takes one pipeline at a time", hint=hint)
    return owned[matches[0]]
