"""The final objects, as files that `vastde` would take."""

from dataclasses import dataclass

from dectl.model.address import Address, in_write_order
from dectl.model.desired import Document
from dectl.model.diagnostics import Diagnostic
from dectl.model.masking import masked_document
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


def render(workspace: Workspace) -> Rendered:
    """Values that look like credentials are masked."""
    loaded = workspace.load_offline()
    objects = loaded.desired.objects
    ordered = sorted(objects, key=in_write_order)
    documents = {address: masked_document(objects[address].document) for address in ordered}
    return Rendered(documents, loaded.diagnostics)
