"""The final objects, as files that `vastde` would take."""

from collections.abc import Sequence

from dectl.model.address import Address, in_write_order
from dectl.model.desired import Document
from dectl.model.diagnostics import Diagnostic
from dectl.model.masking import map_leaves, masked
from dectl.model.naming import require
from dectl.project import dump
from dectl.project.templates.rendering import escaped
from dectl.report.lines import Line, PlainView, View
from dectl.workspace.workspace import Workspace

Documents = dict[Address, Document]


def render(
    workspace: Workspace, addresses: Sequence[str] = ()
) -> tuple[Documents, Sequence[Diagnostic]]:
    """Values that look like credentials are masked."""
    loaded = workspace.load_offline()
    objects, prefix = loaded.desired.objects, loaded.desired.owner.prefix
    chosen = [require(text, objects, prefix, f"no file declares {text}") for text in addresses]
    ordered = sorted(set().union(*chosen) or objects, key=in_write_order)
    documents = {address: map_leaves(objects[address].document, masked) for address in ordered}
    return documents, loaded.diagnostics


def render_view(documents: Documents) -> View:
    """Text that looks like a template is escaped, so that dectl reads it back the same."""
    objects = [{"address": str(address), "document": each} for address, each in documents.items()]
    yaml = dump(map(escaped, documents.values()))
    return PlainView(map(Line, yaml.splitlines()), {"objects": objects})
