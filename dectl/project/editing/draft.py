"""A project's files with live objects written into them, in memory until they are saved."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from dectl.git import WorkingTree
from dectl.model.address import Address, Kind
from dectl.model.canonical import Spec, canonical, to_document
from dectl.model.desired import Declared, Document
from dectl.model.diagnostics import DectlError, Diagnostic, Location, Severity, error, has_errors
from dectl.model.field_change import FieldChange
from dectl.model.kinds import KINDS
from dectl.model.server_chosen import as_asked
from dectl.model.shapes import value_at
from dectl.project.checks.consistency import check_consistency
from dectl.project.config import Environment
from dectl.project.documents.aliases import as_written
from dectl.project.documents.files import Written, read_documents
from dectl.project.editing.credentials import Placeholders, marked, shown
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


@dataclass(frozen=True, kw_only=True)
class FieldUpdate(FieldChange):
    """One field of a declared object, from its file's value to the cluster's."""

    location: Location
    obstacle: str | None
    """Why the file was left alone, if it was."""


class Draft:
    """Forms are given as files spell them, without `name_prefix`.

    `create` and `fold` read their result back, and keep nothing if they raise `DectlError`.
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
        """The environment's, and the credentials that were kept out of the files."""
        return {**self._environment.variables, **self._placeholders.values}

    def placeholders_in(self, path: str) -> list[str]:
        if not self._placeholders.values:
            return []
        text = Editable.decode(path, self.source.read(path)).text
        return [name for name in self._placeholders.values if f"{{{{ {name} }}}}" in text]

    def create(self, kind: Kind, spec: Spec, write_only: Document) -> str:
        _refuse_repeats(kind, spec)
        path = self._free_path(Address(kind, spec["name"]))
        document = own_document(kind, marked(spec), self._defaults.parts)
        inherited = self._defaults.parts.get(kind, {})
        document |= {key: value for key, value in write_only.items() if value != inherited.get(key)}
        data = dump([self._placeholders.written(document, spec["name"])]).encode()
        self._files[path] = data
        try:
            _check(kind, self._read_new(kind, path), spec, ())
        except DectlError:
            del self._files[path]
            raise
        return path

    def update(self, declared: Declared, document: Document, spec: Spec) -> list[FieldUpdate]:
        """Make the file that renders as `document` say `spec`, as far as that is safe."""
        kind, path, index = declared.address.kind, declared.location.file, declared.index
        _refuse_repeats(kind, spec)
        written = _document(self.source, path, index)
        file = original = Editable.decode(path, self.source.read(path))
        before, folded = marked(canonical(kind, document)), []
        wanted, made = marked(spec), set()
        for edit in _respecting_scalars(edits(kind, document, wanted), written.value, spec):
            own = own_edit(kind, edit, written.value, wanted, self._defaults.parts)
            if own and own.removes and default_varies(kind, own.path, self._defaults):
                own = edit  # left to the defaults, the value would hold in this environment only
            place = as_written(written.value, (own or edit).path)
            obstacle = obstacle_to(kind, own or edit, written.value, self._defaults)
            try:
                # Several fields may come to one edit, of a section that the file left out.
                if own and not obstacle and (own is edit or place not in made):
                    file = self._edited(file, own._replace(path=place), index, spec["name"])
                    made.add(place)
            except SharedValueError:
                obstacle = "an anchor shares it with other places"
            location = written.locate(place)
            values = shown(value_at(before, edit.field)), shown(edit.value)
            folded.append(FieldUpdate(edit.field, *values, location=location, obstacle=obstacle))
        if file != original and self._defaults.parts and not any(e.obstacle for e in folded):
            file = self._with_exposed_defaults_overruled(kind, path, file, index, wanted)
        if file != original:
            left = {each.path for each in folded if each.obstacle}
            _check(kind, self._reload(kind, path, file.encode(), index), spec, left)
            self._files[path] = file.encode()
        return folded

    def load(self) -> Loaded:
        """The whole project as it would be. A new file, read back once, is not checked again."""
        environment = replace(self._environment, variables=self.variables)
        return Project.open(self.source, self._memo).load(environment)

    def save(self) -> None:
        """Write every file, or none."""
        hint = "Commit it first, so that Git can show and undo what the import changes."
        if refusals := [
            error("uncommitted", f"{path} holds work that is not committed", Location(path), hint)
            for path in self._files
            if self._tree.is_uncommitted(path)
        ]:
            raise DectlError(refusals)
        self.source.save()

    def _with_exposed_defaults_overruled(
        self, kind: Kind, path: str, file: Editable, index: int, wanted: Spec
    ) -> Editable:
        """An edit can change which defaults suit a part, as that of a broker's name does."""
        data = file.encode()
        written = _document(Overlay(self._tree.root, {path: data}), path, index).value
        found = edits(kind, self._reload(kind, path, data, index), wanted)
        needed = (own_edit(kind, edit, written, wanted, self._defaults.parts) for edit in found)
        for place, edit in {as_written(written, e.path): e for e in needed if e}.items():
            if not obstacle_to(kind, edit, written, self._defaults):
                with suppress(SharedValueError):
                    file = self._edited(file, edit._replace(path=place), index, wanted["name"])
        return file

    def _edited(self, file: Editable, edit: Edit, index: int, owner: str) -> Editable:
        if edit.removes:
            return file.remove(edit.path, index)
        return file.put(edit.path, self._placeholders.written(edit.value, owner), index)

    def _reload(self, kind: Kind, path: str, data: bytes, index: int) -> Document:
        written = _document(Overlay(self._tree.root, {path: data}), path, index)
        prefix = self._environment.owner.prefix
        return _valid(*declare(written, kind, self.variables, prefix, Budget(), self._defaults))

    def _read_new(self, kind: Kind, path: str) -> Document:
        ((written, _),) = self._memo.read_classified(self.source, path)
        prefix = self._environment.owner.prefix
        read = self._memo.declaring(self.variables, prefix, Budget(), self._defaults)
        return _valid(*read(written, kind))

    def _free_path(self, address: Address) -> str:
        """Lower case and without dots, so that no file system or skip rule mistakes it."""
        name = re.sub(r"[^a-z0-9_]+", "-", address.name.lower()).strip("-")[:100] or address.kind
        name = f"{name}-{address.kind}" if name == "dectl" else name
        stems = (name if number == 1 else f"{name}-{number}" for number in count(1))
        paths = (f"{KINDS[address.kind].folder}/{stem}.yaml" for stem in stems)
        root = self._tree.root
        return next(p for p in paths if p not in self._files and not os.path.lexists(root / p))


def _document(source: WorkingTree, path: str, index: int) -> Written:
    return next(written for written in read_documents(source, path) if written.index == index)


def _valid(*results: Declared | Diagnostic) -> Document:
    findings = [found for found in results if not isinstance(found, Declared)]
    if has_errors(findings):
        raise DectlError(found for found in findings if found.severity is Severity.ERROR)
    return next(found.document for found in results if isinstance(found, Declared))


def _refuse_repeats(kind: Kind, spec: Spec) -> None:
    """A cluster may hold two entries of one name. A file may not, and must not lose one."""
    for found in check_consistency(kind, to_document(kind, spec), ""):
        if found.code == "duplicate-name":
            raise DectlError.of(found.code, found.message)


def _check(kind: Kind, document: Document, spec: Spec, left: Collection[tuple[str, ...]]) -> None:
    for edit in edits(kind, document, as_asked(kind, spec, canonical(kind, document))):
        if not any(edit.field[: len(field)] == field for field in left):
            raise DectlError.of("not-equal", f"{'.'.join(edit.field)} would not read back equal")


def _respecting_scalars(found: list[Edit], written: Document, spec: Spec) -> Iterator[Edit]:
    """A set that is written as one scalar, such as `name_suffix: .jpg`, changes as a whole."""
    done = set()
    for edit in found:
        members = written_at(spec, edit.field)
        parent = edit.path[:-1]
        is_member = isinstance(edit.path[-1], int) and isinstance(members, tuple)
        if not is_member or isinstance(written_at(written, as_written(written, parent)), list):
            yield edit
        elif parent not in done:
            done.add(parent)
            yield Edit(parent, edit.field, members[0] if len(members) == 1 else list(members))
