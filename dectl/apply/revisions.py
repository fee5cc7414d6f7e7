"""The function revisions that a run's pipelines are pinned to, made where they are missing."""

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from dectl.apply.writer import Writer
from dectl.model.address import Address
from dectl.model.canonical import canonical
from dectl.model.cluster.observed import Live, Pin
from dectl.model.forms.kinds.function import SKIP_IMAGE_VALIDATION, Image
from dectl.model.forms.pipeline import deployments, with_deployments
from dectl.model.forms.shapes import Spec
from dectl.model.record import image_key
from dectl.plan.change import PendingImage, PendingPin, Write
from dectl.plan.compare.edits import live_form
from dectl.plan.plan import Plan


@dataclass(frozen=True)
class Revisions:
    plan: Plan
    writer: Writer
    written: Mapping[Address, Live]
    """The functions that the plan itself has saved so far."""
    _numbers: dict[PendingImage, int] = field(default_factory=dict, init=False)
    _functions: dict[Address, Live] = field(default_factory=dict, init=False)
    _read: dict[Pin, Spec] = field(default_factory=dict, init=False)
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

    def image(self, function: Address, revision: int) -> Spec | None:
        """Return a revision of a function, reading it if the plan had no need to."""
        if (written := self.written.get(function)) and written.revision == revision:
            return written.spec
        pin = Pin(function, revision)
        if image := self.plan.observed.image(pin) or self._read.get(pin):
            return image
        if live := written or self.plan.observed.objects.get(function):
            self._read.update(self.writer.backend.images([live]))
        return self._read.get(pin)

    def restore_good_image(self, function: Address, held: Collection[str]) -> None:
        """If a function's latest revision has a held image, add one with the last good image.

        Otherwise any unpinned deployment, whoever owns it, would get the held image when it next
        rolls.
        """
        desired, backend = self.plan.desired, self.writer.backend
        with self._locks.setdefault(function, threading.Lock()):
            live = backend.find(function)
            is_ours = live and live.is_owned_by(desired.owner) and function in desired.objects
            if not (live and live.stamp and is_ours and image_key(live.spec) in held):
                return
            ignored = desired.ignored_fields(function)
            form = live_form(live, self.plan.facts.declarations.specs[function], ignored)
            images = sorted(backend.images([live]).items(), reverse=True)
            good = next((image for _, image in images if image_key(image) not in held), None)
            if good and not form.edited:  # a save would make an edit look like dectl's own
                spec = _with_image(form.before, live, Image.of(good))
                write = Write(spec, live.stamp, ignored, {SKIP_IMAGE_VALIDATION: True})
                self._functions[function] = self.writer.save(function, write, live)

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
        spec = _with_image(asked, live, pin.image)
        flags = {SKIP_IMAGE_VALIDATION: True} if declared.get(SKIP_IMAGE_VALIDATION) else {}
        added = self.writer.save(address, Write(spec, live.stamp, ignored, flags), live)
        # The cluster accepted the function's own image before, perhaps unchecked.
        self._functions[address] = self.writer.replace(
            address, live.spec, live.stamp, added, {SKIP_IMAGE_VALIDATION: True}
        )
        return added.revision


def _with_image(asked: Spec, live: Live, image: Image) -> Spec:
    """Return a function as it was asked for, but with another image."""
    differing = {
        key: value for key, value in image._asdict().items() if live.spec.get(key) != value
    }
    return {key: value for key, value in (asked | differing).items() if value is not None}
