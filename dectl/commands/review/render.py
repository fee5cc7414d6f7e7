"""The final objects, as files that `vastde` would take."""

from collections.abc import Sequence
from dataclasses import dataclass

from dectl.model.address import Address, in_write_order
from dectl.model.desired import Document
from dectl.model.diagnostics import Diagnostic
from dectl.model.masking import map_leaves, masked
from dectl.model.naming import require
from dectl.project import dump
from dectl.project.templates.rendering import escaped
from dectl.workspace.workspace import Workspace


@dataclass(frozen=True)
class Rendered:
    documents: dict[Address, Document]
    diagnostics: tuple[Diagnostic, ...]

    @property
    def yaml(self) -> str:
        """Text that looks like a template is escaped, so that dectl reads it back the same."""
        return dump(map(escaped, self.documents.values()))


def render(workspace: Workspace, addresses: Sequence[str] = ()) -> Rendered:
    """Values that look like credentials are masked."""
    loaded = workspace.load_offline()
    objects, prefix = loaded.desired.objects, loaded.desired.owner.prefix
    chosen = [require(text, objects, prefix, f"no file declares {text}") for text in addresses]
    ordered = sorted(set().union(*chosen) or objects, key=in_write_order)
    documents = {address: map_leaves(objects[address].document, masked) for address in ordered}
    return Rendered(documents, loaded.diagnostics)
