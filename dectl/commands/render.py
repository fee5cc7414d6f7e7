"""The final objects, as files that `vastde` would take."""

from dataclasses import dataclass

from dectl.commands.workspace import Workspace
from dectl.model.address import Address, Kind
from dectl.model.desired import Document
from dectl.model.diagnostics import DectlError, Diagnostic, has_errors
from dectl.model.masking import masked_document
from dectl.project import dump
from dectl.project.templates import escaped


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
    project = workspace.project
    loaded = project.load(workspace.environment if project.has_config else None)
    if has_errors(loaded.diagnostics):
        raise DectlError(loaded.diagnostics)
    objects = loaded.desired.objects
    ordered = sorted(objects, key=lambda address: (list(Kind).index(address.kind), address))
    documents = {address: masked_document(objects[address].document) for address in ordered}
    return Rendered(documents, loaded.diagnostics)
