"""Values that the cluster picks when a file leaves them open, and so are not compared."""

from collections.abc import Callable, Mapping

from dectl.model.address import Kind
from dectl.model.canonical import Spec
from dectl.model.fields import AUTOSCALING, DEPRECATED_FACTORS
from dectl.model.pipeline import deployments, with_deployments

_Mask = Callable[[Spec, Spec], Spec]
_DEFAULT_AUTOSCALING = AUTOSCALING.canonical(None)
_SOURCE_TYPES = (("S3",), ("NFS4",), ("NFS4", "S3"))
_RESET = ("architecture", "runtime", "topic", "broker_name", "broker_type")


def as_asked(kind: Kind, live: Spec, asked: Spec) -> Spec:
    """Return `live` without the values that `asked` leaves to the cluster."""
    if live != asked:
        for mask in _MASKS[kind]:
            live = mask(live, asked)
    return live


def possible_requests(kind: Kind, live: Spec, asked: Spec) -> list[Spec]:
    """Return the requests that could have produced `live`, those closest to `asked` first."""
    requests = [live]
    for mask in _MASKS[kind]:
        variants = [v for each in requests for v in (mask(each, asked), each, mask(each, {}))]
        requests = [v for index, v in enumerate(variants) if v not in variants[:index]]
    if hides_source_types(live):
        return [each | {"source_types": types} for each in requests for types in _SOURCE_TYPES]
    return requests


def hides_source_types(live: Spec) -> bool:
    """A cluster may not say what an element trigger listens to, which does not mean S3."""
    return live.get("type") == "Element" and "source_types" not in live


def left_open(live: Spec, before: Spec, wanted: Spec) -> Spec:
    """Return the live values to send beside `wanted`, since an update resets what it omits.

    `before` is what was last asked for: a value that Git has dropped since is not kept.
    """
    kept = {
        name: live[name] for name in _RESET if name in live.keys() - before.keys() - wanted.keys()
    }
    if (wanted | kept).get("broker_name") != live.get("broker_name"):
        kept.pop("broker_type", None)
    schedule = wanted.get("cron_schedule")
    if schedule and schedule == before.get("cron_schedule") != live["cron_schedule"]:
        kept["cron_schedule"] = live["cron_schedule"]  # with its anchor, so it does not shift
    return kept


def _unsaid_source_types(live: Spec, asked: Spec) -> Spec:
    if hides_source_types(live) and "source_types" in asked:
        return live | {"source_types": asked["source_types"]}
    return live


def _unless_given(*names: str) -> _Mask:
    return lambda live, asked: {
        name: value for name, value in live.items() if name in asked or name not in names
    }


def _interval_anchor(live: Spec, asked: Spec) -> Spec:
    if "cron_schedule" not in live or "@" in asked.get("cron_schedule", ""):
        return live
    return live | {"cron_schedule": live["cron_schedule"].partition("@")[0]}


def _already_published(live: Spec, asked: Spec) -> Spec:
    """A revision cannot be unpublished, so `publish: false` accepts one that is."""
    return live if asked.get("publish") else live | {"publish": False}


def _autoscaling(live: Spec, asked: Spec) -> Spec:
    asked_deployments = deployments(asked) if asked else {}
    masked = {}
    for name, deployment in deployments(live).items():
        resources = dict(deployment["resources"])
        filled = resources.get("autoscaling", {})
        given = asked_deployments.get(name, {}).get("resources", {}).get("autoscaling", {})
        if "rps" in filled and ("rps" in given or not asked):
            rps = {
                key: value for key, value in filled["rps"].items() if key in given.get("rps", ())
            }
            resources["autoscaling"] = filled | {"rps": rps}
        elif filled == _DEFAULT_AUTOSCALING and not given and resources.keys() & DEPRECATED_FACTORS:
            del resources["autoscaling"]
        masked[name] = deployment | {"resources": resources}
    return with_deployments(live, masked)


_MASKS: Mapping[Kind, tuple[_Mask, ...]] = {
    Kind.FUNCTION: (_unless_given("architecture"), _unless_given("runtime"), _already_published),
    Kind.TRIGGER: (
        _unless_given("topic", "broker_name"),
        _unless_given("broker_type"),
        _interval_anchor,
        _unsaid_source_types,
    ),
    Kind.PIPELINE: (_autoscaling,),
}
