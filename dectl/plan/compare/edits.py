"""Telling an edit made on the cluster from a change made in Git."""

from collections.abc import Sequence
from dataclasses import dataclass

from dectl.model.address import Kind
from dectl.model.canonical import (
    as_asked,
    canonical,
    digest,
    digest_form,
    possible_requests,
    with_ignored_from,
)
from dectl.model.cluster.observed import Live
from dectl.model.files.desired import Desired
from dectl.model.forms.kinds.pipeline import DEPRECATED_FACTORS
from dectl.model.forms.kinds.trigger import hides_source_types
from dectl.model.forms.pipeline import deployments, with_deployments, without_pin
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import Stamp
from dectl.plan.change import Edited

SOURCE_TYPES_UNKNOWN = "the cluster does not say which `source_types` it has"
SOURCE_TYPES_HINT = "Look them up in the Web UI, and write `source_types` in its file"


@dataclass(frozen=True)
class LiveForm:
    before: Spec
    """The live object, without the values that the cluster chose by itself."""
    untouched: bool | None
    """Whether the object is still what dectl wrote; None if the stamp cannot tell."""
    edited: Edited | None = None


def live_form(live: Live, wanted: Spec, ignored: Sequence[str]) -> LiveForm:
    """Check a live object against the digest in its stamp."""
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
    """Find the `ignore` rules that a digest was made with: today's, all but one, or none."""
    fewer = ([rule for rule in ignored if rule != new] for new in ignored)
    return next((rules for rules in (ignored, (), *fewer) if _is_made_with(stamp, rules)), None)


def likely_request(live: Live) -> Spec:
    """Guess what was asked for, for an object that no file declares any more.

    Autoscaling settings that stand beside a deprecated factor were chosen by the cluster.
    """
    if live.address.kind is not Kind.PIPELINE:
        return live.spec
    spelled_out = {
        name: deployment
        for name, deployment in deployments(live.spec).items()
        if deployment["resources"].keys().isdisjoint(DEPRECATED_FACTORS)
    }
    return with_deployments(live.spec, spelled_out)


def loses_content(live: Live, wanted: Spec, declared: Spec) -> bool:
    """Whether writing `wanted` changes more than the fingerprints and pins that dectl adds.

    Pinning an unpinned deployment loses nothing either, in a pipeline that is being adopted.
    """
    kind = live.address.kind
    if kind is not Kind.PIPELINE:
        return as_asked(kind, live.spec, wanted) != wanted
    saved = as_asked(kind, live.spec, wanted)
    unpinned = {
        name for name, deployment in deployments(saved).items() if "revision" not in deployment
    }
    pins_as_live = {
        name: without_pin(deployment)
        if name in unpinned and (live.stamp is None or _follows(declared, name))
        else deployment
        for name, deployment in deployments(wanted).items()
    }
    return with_deployments(wanted, pins_as_live) | {"inputs": saved["inputs"]} != saved


def _is_made_with(stamp: Stamp, ignored: Sequence[str]) -> bool:
    return stamp.digest.partition(".")[0] == digest_form(ignored)


def _follows(declared: Spec, deployment: str) -> bool:
    return deployments(declared).get(deployment, {}).keys().isdisjoint(("revision", "image_tag"))


def known_spec(live: Live, ignored: Sequence[str]) -> Spec | None:
    """Return the live object, with `source_types` from its digest if the cluster hides them.

    Return None if the digest cannot tell either. Every update of a trigger sets them anew.
    """
    if not hides_source_types(live.spec):
        return live.spec
    form = live_form(live, live.spec, ignored)
    digested = with_ignored_from(live.spec, {"source_types": ()}, ignored)
    if not form.untouched or "source_types" not in digested:
        return None
    return live.spec | {"source_types": form.before["source_types"]}


def spec_to_forget(live: Live, desired: Desired) -> Spec | None:
    """Return what a save must repeat to leave an object unchanged; None if that is not known."""
    if spec := known_spec(live, desired.ignored_fields(live.address)):
        return spec
    stated = desired.lifecycle.source_types.get(live.address)
    return canonical(Kind.TRIGGER, live.spec | {"source_types": stated}) if stated else None
