"""Having the cluster check a replacement's images, before anything is deleted for it."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from dectl.apply.writer import Writer
from dectl.backend.protocol import BackendError
from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical, digest
from dectl.model.diagnostics import DectlError
from dectl.model.forms.kinds.function import SKIP_IMAGE_VALIDATION, Image, image_name
from dectl.model.stamp import Stamp
from dectl.plan.change import Action, Change, Write
from dectl.plan.plan import Plan, taken_down_for


@dataclass(frozen=True)
class ImageTrials:
    """Tries each image on a trial function, which is created and deleted at once.

    The cluster checks an image only when it makes a revision, so there is no simpler way to ask.
    """

    plan: Plan
    writer: Writer
    _accepted: set[Image] = field(default_factory=set, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def check(self, change: Change) -> None:
        """Raise unless the cluster accepts every image that this replacement will need."""
        with self._lock:
            for function, image in self._new_images(change):
                is_checked = not self.plan.desired.objects[function].document.get(
                    SKIP_IMAGE_VALIDATION
                )
                if is_checked and image not in self._accepted:
                    self._try(image)
                    self._accepted.add(image)

    def _new_images(self, change: Change) -> Iterator[tuple[Address, Image]]:
        going = (change, *taken_down_for(change, self.plan.changes))
        needed = {change.address}.union(*(replaced.needs for replaced in going))
        for other in self.plan.changes:
            is_function = other.address.kind is Kind.FUNCTION and other.address in needed
            if is_function and other.action is Action.REPLACE and other.write:
                yield other.address, Image.of(other.write.spec)
        for replaced in going:
            for pin in replaced.new_images:
                yield pin.function, pin.image

    def _try(self, image: Image) -> None:
        owner = self.plan.desired.owner
        address = Address(Kind.FUNCTION, f"dectl-trial-{digest({'owner': str(owner)}, ())[-12:]}")
        fields = {key: value for key, value in image._asdict().items() if value}
        spec = canonical(address.kind, {"name": address.name, **fields})
        if (left := self.writer.backend.find(address)) and left.is_owned_by(owner):
            self.writer.delete(left)  # a killed run left it behind
        try:
            trial = self.writer.save(address, Write(spec, Stamp(owner.shortened())), None)
        except BackendError as refusal:
            message = f"nothing was deleted, as a trial of {image_name(spec)} failed: {refusal}"
            raise DectlError.of(refusal.diagnostics[0].code, message) from None
        self.writer.delete(trial)
