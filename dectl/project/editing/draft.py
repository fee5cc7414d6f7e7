"""Writes live objects into a project's files, in memory until they are saved."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from dectl.git import WorkingTree
from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked, canonical, to_document
from dectl.model.diagnostics import DectlError, Diagnostic, Location, Severity, error, has_errors
from dectl.model.files.desired import Declared, Document
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.shapes import Spec, value_at
from dectl.model.results import FieldChange
from dectl.project.checks.consistency import check_consistency
from dectl.project.config import Environment
from dectl.project.documents.aliases import as_written
from dectl.project.documents.files import Written, read_documents
from dectl.project.editing.credentials import Placeholders, mark_credentials, mask_credentials
from dectl.project.editing.differences import Edit, edits
from dectl.project.editing.inheriting import own_document, own_edit
from dectl.project.editing.obstacles import default_varies, obstacle_to, written_at
from dectl.project.editing.overlay import Overlay
from dectl.project.editing.splicing import Editable, SharedValueError
from dectl.project.editing.writing import dump
from dectl.project.limits import Budget
from dectl.project.objects.declared import declare
from dectl.project.objects.memo import Memo
from dectl.project.project import Loaded, Project
from dectl.project.templates.source_tag import awaits_source_tag


@dataclass(frozen=True, kw_only=True)
class FieldUpdate(FieldChange):
    """One field of a declared object that differs between its file and the cluster."""

    location: Location
    obstacle: str | None
    """Why the file could not be updated, or None if it was."""


class Draft:
    """The project's files with an import's changes. Names are given without `name_prefix`.

    `create` and `update` read their result back, and change nothing if they raise `DectlError`.
    """

    def __init__(self, tree: WorkingTree, environment: Environment) -> None:
        self._tree = tree
        self._environment = environment
        self._files: dict[str, bytes] = {}
        self._placeholders = Placeholders(environment.variables)
        self._defaults = environment.defaults.filled(environment.variables, Budget())[0]
        self._memo = Memo()
        self.source = Overlay(tree.root, self._files)

    @property
    def variables(self) -> dict[str, Any]:
        """The environment's variables, and those that stand in for credentials."""
        return {**self._environment.variables, **self._placeholders.values}

    def placeholders_in(self, path: str) -> list[str]:
        """The variables that stand in for credentials in one file."""
        if not self._placeholders.values:
            return []
        text = Editable.decode(path, self.source.read(path)).text
        return [name for name in self._placeholders.values if f"{{{{ {name} }}}}" in text]

    def create(self, kind: Kind, spec: Spec, write_only: Document) -> str:
        """Write a new file for an object, and return its path."""
        _refuse_duplicate_names(kind, spec)
        path = self._free_path(Address(kind, spec["name"]))
        document = own_document(kind, mark_credentials(spec), self._defaults.parts)
        inherited = self._defaults.parts.get(kind, {})
        document |= {key: value for key, value in write_only.items() if value != inherited.get(key)}
        data = dump([self._placeholders.for_file(document, spec["name"])]).encode()
        self._files[path] = data
        try:
            _check_reads_back(kind, self._read_new(kind, path), spec, ())
        except DectlError:
            del self._files[path]
            raise
        return path

    def update(self, declared: Declared, document: Document, spec: Spec) -> list[FieldUpdate]:
        """Edit an object's file, which now gives `document`, so that it gives `spec`.

        A field that cannot be edited safely is left alone, and returned with the obstacle.
        """
        kind, path, index = declared.address.kind, declared.location.file, declared.index
        _refuse_duplicate_names(kind, spec)
        written = _document(self.source, path, index)
        file = original = Editable.decode(path, self.source.read(path))
        before, updates = mark_credentials(canonical(kind, document)), []
        wanted, edited_paths = mark_credentials(spec), set()
        for edit in _with_scalar_sets_whole(edits(kind, document, wanted), written.value, spec):
            file_edit = own_edit(kind, edit, written.value, wanted, self._defaults.parts)
            if (
                file_edit
                and file_edit.removes
                and default_varies(kind, file_edit.path, self._defaults)
            ):
                file_edit = edit  # write it out: the default differs between environments
            place = as_written(written.value, (file_edit or edit).path)
            obstacle = obstacle_to(kind, file_edit or edit, written.value, self._defaults)
            try:
                # Several fields can lead to the same edit, which adds their whole section.
                if file_edit and not obstacle and (file_edit is edit or place not in edited_paths):
                    file = self._edited(file, file_edit._replace(path=place), index, spec["name"])
                    edited_paths.add(place)
            except SharedValueError:
                obstacle = "an anchor shares it with other places"
            location = written.locate(place)
            values = mask_credentials(value_at(before, edit.field)), mask_credentials(edit.value)
            updates.append(FieldUpdate(edit.field, *values, location=location, obstacle=obstacle))
        skipped_fields = {update.path for update in updates if update.obstacle}
        if file != original and self._defaults.parts and not skipped_fields:
            file = self._override_new_defaults(kind, path, file, index, wanted)
        if file != original:
            reloaded = self._reload(kind, path, file.encode(), index)
            reloaded |= {key: document[key] for key in reloaded if awaits_source_tag(reloaded[key])}
            _check_reads_back(kind, reloaded, spec, skipped_fields)
            self._files[path] = file.encode()
        return updates

    def load(self) -> Loaded:
        """Load the whole project as it would be after saving."""
        environment = replace(self._environment, variables=self.variables)
        return Project.open(self.source, self._memo).load(environment)

    def save(self) -> None:
        """Write every file, or none. Refuses to overwrite uncommitted work."""
        hint = "Commit it first, so that Git can show and undo what the import changes."
        if refusals := [
            error("uncommitted", f"{path} holds work that is not committed", Location(path), hint)
            for path in self._files
            if self._tree.is_uncommitted(path)
        ]:
            raise DectlError(refusals)
        self.source.save()

    def _override_new_defaults(
        self, kind: Kind, path: str, file: Editable, index: int, wanted: Spec
    ) -> Editable:
        """Edit the file again where the first edits made other defaults apply.

        For example, a change of the broker's name decides whether its details are inherited.
        """
        data = file.encode()
        written = _document(Overlay(self._tree.root, {path: data}), path, index).value
        remaining = edits(kind, self._reload(kind, path, data, index), wanted)
        needed = (own_edit(kind, edit, written, wanted, self._defaults.parts) for edit in remaining)
        by_place = {as_written(written, edit.path): edit for edit in needed if edit}
        for place, edit in by_place.items():
            if not obstacle_to(kind, edit, written, self._defaults):
                with suppress(SharedValueError):
                    file = self._edited(file, edit._replace(path=place), index, wanted["name"])
        return file

    def _edited(self, file: Editable, edit: Edit, index: int, owner: str) -> Editable:
        if edit.removes:
            return file.remove(edit.path, index)
        return file.put(edit.path, self._placeholders.for_file(edit.value, owner), index)

    def _reload(self, kind: Kind, path: str, data: bytes, index: int) -> Document:
        """The document that an edited file gives. Raises if it has errors."""
        written = _document(Overlay(self._tree.root, {path: data}), path, index)
        prefix = self._environment.owner.prefix
        return _document_or_raise(
            *declare(written, kind, self.variables, prefix, Budget(), self._defaults)
        )

    def _read_new(self, kind: Kind, path: str) -> Document:
        """The document that a new file gives. The memo saves `load` from checking it again."""
        ((written, _),) = self._memo.read_classified(self.source, path)
        prefix = self._environment.owner.prefix
        read = self._memo.declaring(self.variables, prefix, Budget(), self._defaults)
        return _document_or_raise(*read(written, kind))

    def _free_path(self, address: Address) -> str:
        """An unused path for a new file.

        The name is in lower case for file systems that ignore case, and has no dots, so that it
        never looks like an example or a test.
        """
        name = re.sub(r"[^a-z0-9_]+", "-", address.name.lower()).strip("-")[:100] or address.kind
        name = f"{name}-{address.kind}" if name == "dectl" else name
        stems = (name if number == 1 else f"{name}-{number}" for number in count(1))
        paths = (f"{KINDS[address.kind].folder}/{stem}.yaml" for stem in stems)
        root = self._tree.root
        return next(
            path for path in paths if path not in self._files and not os.path.lexists(root / path)
        )


def _document(source: WorkingTree, path: str, index: int) -> Written:
    return next(written for written in read_documents(source, path) if written.index == index)


def _document_or_raise(*results: Declared | Diagnostic) -> Document:
    diagnostics = [result for result in results if not isinstance(result, Declared)]
    if has_errors(diagnostics):
        raise DectlError(result for result in diagnostics if result.severity is Severity.ERROR)
    return next(result.document for result in results if isinstance(result, Declared))


def _refuse_duplicate_names(kind: Kind, spec: Spec) -> None:
    """Raise if a live object has two entries of one name, which a file cannot hold."""
    for finding in check_consistency(kind, to_document(kind, spec), ""):
        if finding.code == "duplicate-name":
            raise DectlError.of(finding.code, finding.message)


def _check_reads_back(
    kind: Kind, document: Document, spec: Spec, skipped: Collection[tuple[str, ...]]
) -> None:
    """Raise unless `document` means `spec`, apart from the fields that were skipped."""
    for edit in edits(kind, document, as_asked(kind, spec, canonical(kind, document))):
        if not any(edit.field[: len(field)] == field for field in skipped):
            raise DectlError.of("not-equal", f"{'.'.join(edit.field)} would not read back equal")


def _with_scalar_sets_whole(changes: list[Edit], written: Document, spec: Spec) -> Iterator[Edit]:
    """Where a set is written as one scalar, as in `name_suffix: .jpg`, replace it in one edit."""
    done = set()
    for edit in changes:
        members = written_at(spec, edit.field)
        parent = edit.path[:-1]
        is_member = isinstance(edit.path[-1], int) and isinstance(members, tuple)
        if not is_member or isinstance(written_at(written, as_written(written, parent)), list):
            yield edit
        elif parent not in done:
            done.add(parent)
            yield Edit(parent, edit.field, members[0] if len(members) == 1 else list(members))
