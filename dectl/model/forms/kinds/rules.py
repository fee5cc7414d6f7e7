"""The rules that describe one kind of object: its fields, and the cluster's habits with them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from dectl.model.address import Address, Kind
from dectl.model.files.desired import Document
from dectl.model.forms.shapes import SET, TEXT, Spec, Struct

COMMON = {"name": TEXT, "description": TEXT, "tags": SET}

Mask = Callable[[Spec, Spec], Spec]
"""Takes a live form and a request, and drops the live values that the cluster chose by itself."""
Fault = tuple[str, str, str, str]
"""A key, a code, a message and a hint."""


@dataclass(frozen=True, kw_only=True)
class Rules:
    kind: Kind
    """Also the name of its schema."""
    folder: str
    fields: Struct
    """What is compared and written. If an object's digest changes, raise `FORM_VERSION`."""
    write_only: tuple[str, ...] = ()
    """Sent with a write but never compared: the cluster hides them or picks its own."""
    sources: Callable[[Document], tuple[str, ...]] = lambda _: ()
    """The write-only keys that an object needs and that a file gives as `env` or `file`."""
    is_tenant_wide: bool = False
    """`name_prefix` does not rename it, and `import` takes it only when asked."""
    immutable: tuple[str, ...] = ()
    masks: tuple[Mask, ...] = ()
    kept: Callable[[Spec, Spec, Spec], Spec] = lambda live, before, wanted: {}
    """Returns the live values to send along with `wanted`, since an update resets what it omits."""
    references: Callable[[Spec], frozenset[Address]] = lambda _: frozenset()
    used_by: Kind | None = Kind.PIPELINE
    """The kind whose references keep it from being deleted."""

    telltale_keys: frozenset[str]
    """A document with a name and one of these, or with two, is of this kind."""
    other_signs: Callable[[Document], int] = lambda _: 0
    """Counts the signs of this kind in a document, besides its `telltale_keys`."""
    is_certain: Callable[[Document], bool] = lambda _: False
    """Whether a document is surely of this kind, even without a name."""
    implied: Callable[[Document], Document] = lambda _: {}
    """Defaults that depend on a document's other keys."""
    faults: Callable[[Document], Iterable[Fault]] = lambda _: ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Other names and places for a key, from vastde's flags and the requests that it sends."""
    ignored_keys: Mapping[str, str] = field(default_factory=dict)
    """Keys that people write though they do nothing, each with its hint."""


def unless_given(*names: str) -> Mask:
    """Return a mask that drops these fields unless the request gives them."""
    return lambda live, asked: {
        name: value for name, value in live.items() if name in asked or name not in names
    }


def left_open(*names: str) -> Callable[[Spec, Spec, Spec], Spec]:
    """Return a `kept` rule for fields that the cluster fills in when a file leaves them out.

    `before` is what was last asked for. A value that Git has dropped since then is not kept.
    """
    return lambda live, before, wanted: {
        name: live[name] for name in names if name in live.keys() - before.keys() - wanted.keys()
    }
