"""Keeping one environment's first import from overwriting the files of the others."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from dectl.commands.importing.imported import Effect, ImportedObject
from dectl.model.address import Address
from dectl.model.cluster.observed import Live
from dectl.model.diagnostics import DectlError, Diagnostic, Location, error, has_errors
from dectl.model.results import FieldChange
from dectl.model.stamp import Owner
from dectl.report.fields import short_path
from dectl.workspace.workspace import Workspace


def refuse_shared_edits(
    workspace: Workspace, objects: Sequence[ImportedObject], tenant: Mapping[Address, Live]
) -> None:
    """Raise if a file that other environments read would get an unrelated object's values.

    That is a live object that only shares the name. One that was applied from the file may be
    imported, since its edits are a hotfix.
    """
    applied = _applied(tenant, workspace.environment.owner)
    edited = [o for o in objects if o.outcome is Effect.UPDATED and o.address not in applied]
    others = [n for n in workspace.project.environment_names if n != workspace.environment.name]
    files = {name: _files_of(workspace, name) for name in others} if edited else {}
    refusals: list[Diagnostic] = []
    for imported in edited:
        readers = [name for name, read in files.items() if read is None or imported.file in read]
        if readers:
            refusals += _refusals(imported, workspace.environment.name, readers)
    if refusals:
        raise DectlError(refusals)


def _applied(tenant: Mapping[Address, Live], owner: Owner) -> set[Address]:
    """Return the objects that this environment has applied.

    A pipeline whose stamps were erased still lists its inputs. That list does not say which
    project wrote it, so it counts only on a tenant where this environment owns something.
    """
    applied = {address for address, live in tenant.items() if live.is_owned_by(owner)}
    if not applied:
        return set()
    for address, live in tenant.items():
        if (inputs := live.spec.get("inputs")) and (address in applied or not live.stamp):
            applied |= {address, *(used for used in live.uses if str(used) in inputs)}
    return applied


def _files_of(workspace: Workspace, name: str) -> set[str] | None:
    """Return the files that declare an environment's objects, or None if it does not load."""
    with suppress(DectlError):
        loaded = workspace.project.load(workspace.project.environment(name, workspace.variables))
        if not has_errors(loaded.diagnostics):
            return {declared.location.file for declared in loaded.desired.objects.values()}
    return None


def _refusals(edited: ImportedObject, name: str, readers: Sequence[str]) -> Iterator[Diagnostic]:
    assert edited.file
    for field in edited.fields:
        yield error(
            "shared-file",
            f"{edited.address}: {short_path(field.path)} cannot be imported for {name} alone: "
            f"the file is also read by {', '.join(readers)}",
            Location(edited.file),
            f"{_how_to_vary(field, name)}, or edit the file to change them all. Then import again.",
        )


def _how_to_vary(field: FieldChange, name: str) -> str:
    if isinstance(field.before, dict) or isinstance(field.after, dict):
        # An entry of a list cannot be null, so the variable has to hold the whole list.
        return (
            f"`dectl plan -e {name}` shows the entries that differ. "
            "Make the whole list or mapping that holds them a variable"
        )
    elsewhere, here = (json.dumps(v, ensure_ascii=False) for v in (field.before, field.after))
    return f"Make it a variable that is {here} in {name} and {elsewhere} elsewhere"
