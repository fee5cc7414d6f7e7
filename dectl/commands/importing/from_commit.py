"""`import --ref`: making today's files say what a commit said, under today's names."""

from collections.abc import Sequence

from dectl.commands.importing.imported import Imported, folded_object, left_alone
from dectl.engine.git_edits import as_named_today
from dectl.model.address import in_write_order
from dectl.model.canonical import canonical
from dectl.model.diagnostics import Diagnostic
from dectl.model.forms.kinds import KINDS
from dectl.model.naming import require
from dectl.project.editing.draft import Draft
from dectl.project.objects.prefixes import without_prefix
from dectl.workspace.workspace import Workspace


def import_from_commit(workspace: Workspace, ref: str, addresses: Sequence[str]) -> Imported:
    """Edit objects' files to match a commit: those at `addresses`, or all that it declared."""
    today = workspace.load().desired
    then = as_named_today(workspace, workspace.load_at(ref).desired, today.objects)
    both, prefix = then.objects.keys() & today.objects.keys(), today.owner.prefix
    matches = [
        require(text, both, prefix, f"{text} is not declared both now and at {ref}")
        for text in addresses
    ]
    draft, objects = Draft(workspace.tree, workspace.environment), []
    diagnostics: list[Diagnostic] = []
    for address in sorted(set().union(*matches) or both, key=in_write_order):
        declared = today.objects[address]
        own_prefix = "" if KINDS[address.kind].is_tenant_wide else prefix
        document, wanted = (
            without_prefix(version.objects[address].document, own_prefix, today.addresses)
            for version in (today, then)
        )
        folded = draft.update(declared, document, canonical(address.kind, wanted))
        diagnostics += left_alone(address, folded, "that commit")
        objects.append(folded_object(declared, folded))
    draft.load().or_raise()
    draft.save()
    return Imported(tuple(objects), tuple(diagnostics))
