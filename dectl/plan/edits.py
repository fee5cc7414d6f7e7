"""Telling an edit made on the cluster from a change made in Git."""

from collections.abc import Sequence
from dataclasses import dataclass

from dectl.model.address import Kind
from dectl.model.canonical import Spec, digest, digest_form
from dectl.model.observed import Live
from dectl.model.pipeline import deployments, with_deployments, without_pin
from dectl.model.server_chosen import as_asked, possible_requests


@dataclass(frozen=True)
class LiveForm:
    before: Spec
    """The live object, less what the cluster chose by itself."""
    untouched: bool | None
    """Whether it is still what dectl wrote; None if the stamp cannot tell."""


def live_form(live: Live, wanted: Spec, ignored: Sequence[str]) -> LiveForm:
    kind = live.address.kind
    seen = as_asked(kind, live.spec, wanted)
    if not live.stamp or live.stamp.digest.partition(".")[0] != digest_form(ignored):
        return LiveForm(seen, None)
    if digest(seen, ignored) == live.stamp.digest:
        return LiveForm(seen, True)
    for request in possible_requests(kind, live.spec, wanted):
        if digest(request, ignored) == live.stamp.digest:
            return LiveForm(request, True)
    return LiveForm(seen, False)


def loses_content(live: Live, wanted: Spec, declared: Spec) -> bool:
    """Whether writing `wanted` changes more than the fingerprints and pins that dectl adds."""
    kind = live.address.kind
    if kind is not Kind.PIPELINE:
        return as_asked(kind, live.spec, wanted) != wanted
    saved = as_asked(kind, live.spec, wanted)
    unpinned = {name for name, each in deployments(saved).items() if "revision" not in each}
    pins_as_live = {
        name: without_pin(each) if name in unpinned and _follows(declared, name) else each
        for name, each in deployments(wanted).items()
    }
    return with_deployments(wanted, pins_as_live) | {"inputs": saved["inputs"]} != saved


def _follows(declared: Spec, deployment: str) -> bool:
    return "revision" not in deployments(declared).get(deployment, {})
