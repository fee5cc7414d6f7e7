"""How the parts of an apply report what they are doing."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Protocol

from dectl.apply.revisions import Revisions
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Live
from dectl.model.cluster.window import Tally
from dectl.model.diagnostics import DectlError
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.forms.shapes import Spec
from dectl.model.results import Progress, Result, Step
from dectl.plan.plan import Plan


class Say(Protocol):
    def __call__(
        self, address: Address, message: str, *, step: Step, tally: Tally | None = None
    ) -> None:
        """Report a step. `tally` counts the events of a pipeline that is being verified."""


class Reporter:
    """Passes each step on as a `Progress`, with the object's wave and what it runs by now."""

    def __init__(
        self,
        plan: Plan,
        revisions: Revisions,
        on_progress: Callable[[Progress], None],
        finished: Callable[[], int],
    ) -> None:
        self._plan, self._revisions = plan, revisions
        self._on_progress, self._finished = on_progress, finished
        self.ready: Mapping[Address, Live] = {}
        """The pipelines that have become Ready in this run."""

    def say(
        self,
        address: Address | None,
        message: str,
        result: Result | None = None,
        *,
        step: Step | None = None,
        tally: Tally | None = None,
    ) -> None:
        total, ready = len(self._plan.changes), self.ready
        live = (ready.get(address) or self._revisions.written.get(address)) if address else None
        progress = Progress(
            address,
            message,
            min(self._finished(), total),
            total,
            result,
            step,
            wave=self._plan.waves.number.get(address) if address else None,
            events=tally.events if tally else None,
            failures=tally.failed if tally else None,
            revision=live.revision if live else None,
            images=_image_names(live, self._image) if live else None,
        )
        self._on_progress(progress)

    def _image(self, function: Address, revision: int) -> Spec | None:
        """Return a function's revision for a report, which must not fail the run."""
        with suppress(DectlError):
            return self._revisions.image(function, revision)
        return None


def _image_names(live: Live, image_of: Callable[[Address, int], Spec | None]) -> Mapping[str, str]:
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
