"""Having the cluster check a replacement's images, before anything is deleted for it."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from dectl.apply.writer import Writer
from dectl.backend.protocol import BackendError
from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical, digest
from dectl.model.diagnostics import DectlError
from dectl.model.forms.kinds.function import Image, image_name
from dectl.model.stamp import Stamp
from dectl.plan.change import Action, Change, Write
from dectl.plan.plan import Plan, taken_down_for

_UNCHECKED = "skip_image_validation"


@dataclass(frozen=True)
class Prover:
    """The cluster checks an image only when it makes a revision, so a trial function gets one."""

    plan: Plan
    writer: Writer
    _proved: set[Image] = field(default_factory=set, init=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, init=False)

    def prove(self, change: Change) -> None:
        """Raise unless the cluster takes each image that this replacement will ask it for."""
        with self._lock:
            for function, image in self._new_images(change):
                is_checked = not self.plan.desired.objects[function].document.get(_UNCHECKED)
                if is_checked and image not in self._proved:
                    self._try(image)
                    self._proved.add(image)

    def _new_images(self, change: Change) -> Iterator[tuple[Address, Image]]:
        going = (change, *taken_down_for(change, self.plan.changes))
        needed = {change.address}.union(*(each.needs for each in going))
        for other in self.plan.changes:
            is_function = other.address.kind is Kind.FUNCTION and other.address in needed
            if is_function and other.action is Action.REPLACE and other.write:
                yield other.address, Image.of(other.write.spec)
        for pin in (pin for each in going for pin in each.new_images):
            yield pin.function, pin.image

    def _try(self, image: Image) -> None:
        owner = self.plan.desired.owner
        address = Address(Kind.FUNCTION, f"dectl-trial-{digest({'owner': str(owner)}, ())[-12:]}")
        fields = {key: value for key, value in image._asdict().items() if value}
        spec = canonical(address.kind, {"name": address.name, **fields})
        if (left := self.writer.backend.find(address)) and left.is_owned_by(owner):
            self.writer.delete(left)  # by a run that was killed here
        try:
            trial = self.writer.save(address, Write(spec, Stamp(owner.shortened())), None)
        except BackendError as refusal:
            message = f"nothing was deleted, as a trial of {image_name(spec)} failed: {refusal}"
            raise DectlError.of(refusal.diagnostics[0].code, message) from None
        self.writer.delete(trial)
