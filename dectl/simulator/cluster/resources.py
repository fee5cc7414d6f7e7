"""A deployment's `resources`: what the cluster fills in, and Kubernetes quantities."""

import re
from decimal import Decimal

from dectl.simulator.cluster.call import Call
from dectl.simulator.settings import Switch
from dectl.simulator.state.store import Json

_DEFAULTS = {
    "min_cpu": "100m",
    "max_cpu": "500m",
    "min_memory": "128Mi",
    "max_memory": "256Mi",
    "min_concurrency": 1,
    "max_concurrency": 10,
    "num_workers": 20,
    "autoscaling_concurrency_overload_factor": None,
    "autoscaling_rps_factor": None,
}
_CONCURRENCY_DEFAULTS = {
    "target": 20,
    "target_utilization_percentage": 70,
    "stable_window_seconds": 60,
    "burst_threshold_percentage": 200,
    "burst_window_percentage": 10,
    "scale_down_delay_seconds": 300,
    "scale_to_zero_delay_seconds": 600,
}
_QUANTITIES = ("min_cpu", "max_cpu", "min_memory", "max_memory")
_DECIMAL_UNITS = {
    unit: Decimal(1000) ** power for power, unit in enumerate([*"num", "", *"kMGTPE"], -3)
}
_BINARY_UNITS = {f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)}
_UNITS = _DECIMAL_UNITS | _BINARY_UNITS


def stored(call: Call, sent: Json) -> Json:
    """The block as the cluster keeps it."""
    resources = sent if sent and call.on(Switch.PARTIAL_RESOURCES_KEPT) else _completed(sent)
    if call.on(Switch.QUANTITIES_NORMALISED):
        return resources | {key: _normalised(sent[key]) for key in _QUANTITIES if key in sent}
    return resources


def inverted_ranges(resources: Json) -> list[str]:
    """Which of CPU, memory and concurrency have a minimum above their maximum."""
    limits = _DEFAULTS | resources
    return [
        name
        for name in ("cpu", "memory", "concurrency")
        if is_less(str(limits[f"max_{name}"]), str(limits[f"min_{name}"]))
    ]


def max_memory(resources: Json) -> str:
    return str((_DEFAULTS | resources)["max_memory"])


def is_less(quantity: str, other: str) -> bool:
    return _amount(quantity) < _amount(other)


def _completed(sent: Json) -> Json:
    if "autoscaling" not in sent and "autoscaling_concurrency_overload_factor" in sent:
        return _DEFAULTS | sent
    scaling = sent.get("autoscaling", {"metric": "concurrency"})
    if scaling["metric"] == "concurrency":
        scaling = scaling | {"concurrency": _CONCURRENCY_DEFAULTS | scaling.get("concurrency", {})}
    return _DEFAULTS | sent | {"autoscaling": scaling}


def _amount(quantity: str) -> Decimal:
    number, unit, _ = re.split("(?<![A-Za-z])([A-Za-z]*)$", quantity.strip(), maxsplit=1)
    return Decimal(number) * _UNITS[unit]


def _normalised(quantity: str) -> str:
    """The same amount as a whole number of the largest unit of its family."""
    amount = _amount(quantity)
    units = _UNITS if quantity.endswith("i") else _DECIMAL_UNITS
    for unit, size in reversed(units.items()):
        if amount and amount / size == int(amount / size):
            return f"{int(amount / size)}{unit}"
    return quantity
