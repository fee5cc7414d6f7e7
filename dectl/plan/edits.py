"""Telling an edit made on the cluster from a change made in Git."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

from dectl.model.address import Kind
from dectl.model.canonical import Spec, digest, digest_form
from dectl.model.kinds.pipeline import DEPRECATED_FACTORS
from dectl.model.observed import Live
from dectl.model.pipeline import deployments, with_deployments, without_pin
from dectl.model.server_chosen import as_asked, possible_requests
from dectl.model.stamp import Stamp


class Edited(Enum):
    """Why an object may not be overwritten."""

    SURELY = "it was edited on the cluster, and this would discard the edit"
    PERHAPS = (
        "its stamp was made with other `ignore` rules or by another dectl, "
        "and no commit in this clone shows that this would discard no edit"
    )


@dataclass(frozen=True)
class LiveForm:
    before: Spec
    """The live object, less what the cluster chose by itself."""
    untouched: bool | None
    """Whether it is still what dectl wrote; None if the stamp cannot tell."""
    edited: Edited | None = None


def live_form(live: Live, wanted: Spec, ignored: Sequence[str]) -> LiveForm:
    kind = live.address.kind
    seen = as_asked(kind, live.spec, wanted)
    if not (live.stamp and live.stamp.digest):
        return LiveForm(seen, None)
    if not _is_made_with(live.stamp, ignored):
        return LiveForm(seen, None, Edited.PERHAPS)
    if was_written(seen, live.stamp, ignored):
        return LiveForm(seen, True)
    if kind is Kind.FUNCTION and was_written(seen | {"publish": True}, live.stamp, ignored):
        return LiveForm(seen, True)  # a run saved it, and then failed to publish it
    for request in possible_requests(kind, live.spec, wanted):
        if was_written(request, live.stamp, ignored):
            return LiveForm(request, True)
    return LiveForm(seen, False, Edited.SURELY)


def was_written(spec: Spec, stamp: Stamp, ignored: Sequence[str]) -> bool:
    return digest(spec, ignored) == stamp.digest


def stamped_rules(stamp: Stamp, ignored: Sequence[str]) -> Sequence[str] | None:
    """The rules that a digest was made with, if they are today's, all of them but one, or none."""
    fewer = ([rule for rule in ignored if rule != new] for new in ignored)
    return next((rules for rules in (ignored, (), *fewer) if _is_made_with(stamp, rules)), None)


def likely_request(live: Live) -> Spec:
    """Stands in for the file. Autoscaling beside a deprecated factor was the cluster's choice."""
    if live.address.kind is not Kind.PIPELINE:
        return live.spec
    spelled_out = {
        name: deployment
        for name, deployment in deployments(live.spec).items()
        if deployment["resources"].keys().isdisjoint(DEPRECATED_FACTORS)
    }
    return with_deployments(live.spec, spelled_out)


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


def _is_made_with(stamp: Stamp, ignored: Sequence[str]) -> bool:
    return stamp.digest.partition(".")[0] == digest_form(ignored)


def _follows(declared: Spec, deployment: str) -> bool:
    return deployments(declared).get(deployment, {}).keys().isdisjoint(("revision", "image_tag"))
