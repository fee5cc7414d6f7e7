"""The function revisions that a run's pipelines are pinned to, made where they are missing."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field

from dectl.apply.writer import Writer
from dectl.model.address import Address
from dectl.model.canonical import canonical
from dectl.model.cluster.observed import Live
from dectl.model.forms.pipeline import deployments, with_deployments
from dectl.model.forms.shapes import Spec
from dectl.plan.change import PendingImage, PendingPin, Write
from dectl.plan.compare.edits import live_form
from dectl.plan.plan import Plan

_UNCHECKED = "skip_image_validation"


@dataclass(frozen=True)
class Revisions:
    plan: Plan
    writer: Writer
    written: Mapping[Address, Live]
    """The functions that the plan itself has saved so far."""
    _numbers: dict[PendingImage, int] = field(default_factory=dict, init=False)
    _functions: dict[Address, Live] = field(default_factory=dict, init=False)
    _locks: dict[Address, threading.Lock] = field(default_factory=dict, init=False)

    def pinned(self, pipeline: Spec) -> Spec:
        """Replace a pipeline's pending pins with revision numbers, adding missing revisions."""
        resolved = {
            name: deployment | {"revision": self._number(pin)}
            if isinstance(pin := deployment.get("revision"), PendingPin)
            else deployment
            for name, deployment in deployments(pipeline).items()
        }
        return with_deployments(pipeline, resolved)

    def _number(self, pin: PendingPin) -> int:
        if not isinstance(pin, PendingImage):
            return self.written[pin.function].revision
        with self._locks.setdefault(pin.function, threading.Lock()):
            if pin not in self._numbers:
                self._numbers[pin] = self._add(pin)
        return self._numbers[pin]

    def _add(self, pin: PendingImage) -> int:
        """Add a revision with the image, and return its number.

        The function's own image is then saved again, since unpinned deployments take the latest.
        The first save is stamped like any other, so if the run dies there, the next plan finds no
        edit, only a function that differs from Git.
        """
        address, desired = pin.function, self.plan.desired
        known = {**self.plan.observed.objects, **self.written, **self._functions}
        live = self.writer.reread(address, known[address])
        assert live
        assert live.stamp
        declared, ignored = desired.objects[address].document, desired.ignored_fields(address)
        asked = live_form(live, canonical(address.kind, declared), ignored).before
        image_fields = {k: v for k, v in pin.image._asdict().items() if live.spec.get(k) != v}
        spec = {key: value for key, value in (asked | image_fields).items() if value is not None}
        flags = {_UNCHECKED: True} if declared.get(_UNCHECKED) else {}
        added = self.writer.save(address, Write(spec, live.stamp, ignored, flags), live)
        # The cluster accepted the function's own image before, perhaps unchecked.
        self._functions[address] = self.writer.replace(
            address, live.spec, live.stamp, added, {_UNCHECKED: True}
        )
        return added.revision
