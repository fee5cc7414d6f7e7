"""How things are named: `kind/name` for people, VRNs for the platform, and clusters by URL."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, Self

from dectl.model.diagnostics import DectlError

VRN_PREFIX = "vast:dataengine:"


class Kind(StrEnum):
    """In the order of writing: each comes after the kinds that it can use."""

    REGISTRY = "registry"
    FUNCTION = "function"
    TRIGGER = "trigger"
    SECRET = "secret"
    PIPELINE = "pipeline"


_WRITE_ORDER = {kind: index for index, kind in enumerate(Kind)}


class Address(NamedTuple):
    kind: Kind
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, name = text.partition("/")
        if kind not in set(Kind) or not name:
            raise DectlError.of(
                "bad-address",
                f'"{text}" is not an address',
                hint="Write pipeline/NAME, or likewise a function, trigger, registry or secret.",
            )
        return cls(Kind(kind), name)

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


def in_write_order(address: Address) -> tuple[int, str]:
    """A sort key that puts each object after the kinds that it can use."""
    return _WRITE_ORDER[address.kind], address.name


def vrn(collection: str, name: str) -> str:
    return f"{VRN_PREFIX}{collection}:{name}"


def vrn_name(text: str) -> str:
    """Return the name that a VRN ends with; a plain name is returned as it is."""
    return text.split(":", 3)[-1] if text.startswith(VRN_PREFIX) else text


def listed(addresses: Sequence[Address | str], most: int = 3) -> str:
    """Join the first few addresses with commas, and count the rest."""
    names = ", ".join(map(str, addresses[:most]))
    return f"{names} and {len(addresses) - most} more" if len(addresses) > most else names


def normal_url(url: str) -> str:
    """The same text for every way to write one cluster's address."""
    return url.strip().rstrip("/").lower().removeprefix("https://").removesuffix(":443")
