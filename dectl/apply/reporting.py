"""How the parts of an apply report what they are doing."""

from collections.abc import Callable, Mapping
from typing import Protocol

from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.cluster.window import Tally
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.forms.shapes import Spec
from dectl.model.results import Step


class Say(Protocol):
    def __call__(
        self, address: Address, message: str, *, step: Step, tally: Tally | None = None
    ) -> None:
        """Report a step. `tally` counts the events of a pipeline that is being verified."""


def image_names(live: Live, image_of: Callable[[Address, int], Spec | None]) -> Mapping[str, str]:
    """Name the image of a function, or of each deployment of a pipeline."""
    if live.address.kind is Kind.FUNCTION:
        return {live.address.name: image_name(live.spec)}
    if live.address.kind is not Kind.PIPELINE:
        return {}
    names = {}
    for name, deployment in deployments(live.spec).items():
        revision = deployment.get("revision")
        image = image_of(function_of(deployment), revision) if revision else None
        names[name] = image_name(image) if image else "unknown"
    return names
