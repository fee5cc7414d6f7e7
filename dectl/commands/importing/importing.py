"""Bringing live objects into the project's files. Never writes to the cluster."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse

from dectl.commands.importing.exclusions import files_without_live_objects, unwanted_creates
from dectl.commands.importing.image_tags import new_image_tags
from dectl.commands.importing.imported import (
    Effect,
    Imported,
    ImportedObject,
    folded_object,
    left_alone,
)
from dectl.commands.importing.merge import keeping_unapplied, with_pins_as_files_say
from dectl.commands.importing.secret_values import refuse_secret_values
from dectl.commands.importing.sharing import refuse_shared_edits
from dectl.engine.gathering import with_images
from dectl.model.address import Address, Kind, in_write_order
from dectl.model.canonical import as_asked, canonical, to_document, with_ignored_from
from dectl.model.cluster.observed import Live, Observed, Pin, State
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    warning,
)
from dectl.model.files.desired import Declared, Desired, Document
from dectl.model.forms.kinds import KINDS
from dectl.model.forms.kinds.trigger import hides_source_types
from dectl.model.forms.pipeline import deployments, function_of, pins_of, references
from dectl.model.forms.shapes import Spec
from dectl.model.naming import check_address, file_address, is_pattern, require, resolve
from dectl.plan.compare.edits import SOURCE_TYPES_HINT, SOURCE_TYPES_UNKNOWN, live_form
from dectl.plan.compare.undone import with_undone_fields
from dectl.plan.compare.written import Edits
from dectl.plan.lifecycle.entries import adopt_entries
from dectl.project.editing.draft import Draft
from dectl.project.objects.prefixes import without_prefix
from dectl.workspace.past import cached_commit_reader
from dectl.workspace.workspace import Workspace


def import_objects(
    workspace: Workspace, addresses: Sequence[str] = (), *, saved: bool = False
) -> Imported:
    """Import what `addresses` match and what that uses; with none, the whole tenant."""
    for text in addresses:
        check_address(text)
        if text.startswith(f"{Kind.SECRET}/"):
            message = f"{text} cannot be imported: the cluster never gives a secret back"
            hint = "Declare it under secrets in dectl.yaml."
            raise DectlError.of("bad-address", message, hint=hint)
    desired = workspace.load().desired
    observed = workspace.backend.observe(lambda *_: True)
    tenant = {address: live for address, live in observed.objects.items() if not live.is_deleting}
    prefix = desired.owner.prefix
    matches = [require(text, tenant, prefix, f"{text} is not on the cluster") for text in addresses]
    asked = set().union(*matches)
    observed = with_images(workspace.backend, observed, _pins(asked or tenant, tenant))
    importer = _Importer(workspace, desired, observed, tenant, asked, saved=saved)
    everything = [
        a
        for a, live in tenant.items()
        if not KINDS[a.kind].is_tenant_wide
        or a in desired.objects
        or live.is_owned_by(desired.owner)
    ]
    return importer.run(
        asked or everything, resolve(filterfalse(is_pattern, addresses), asked, prefix)
    )


def _pins(chosen: Collection[Address], tenant: Mapping[Address, Live]) -> set[Pin]:
    """The revisions whose images decide how these pipelines' files are spelled."""
    pinned = {
        Pin(function_of(deployments(version)[name]), number)
        for address in chosen
        if address.kind is Kind.PIPELINE
        for version in tenant[address].versions
        for name, number in pins_of(version).items()
    }
    return pinned | {
        Pin(function, default)
        for function in tenant.keys() & {pin.function for pin in pinned}
        if (default := tenant[function].spec.get("default_revision_number"))
    }


@dataclass
class _Importer:
    workspace: Workspace
    desired: Desired
    observed: Observed
    tenant: Mapping[Address, Live]
    named: Collection[Address]
    saved: bool

    def __post_init__(self) -> None:
        self._draft = Draft(self.workspace.tree, self.workspace.environment)
        self._declared = self.desired.addresses
        self._past = cached_commit_reader(self.workspace)
        self._diagnostics: list[Diagnostic] = []

    def run(self, chosen: Collection[Address], spelled: Collection[Address]) -> Imported:
        """Import the `chosen` objects. `spelled` are those that were named without a pattern."""
        drafts = {
            address
            for address in chosen
            if self._is_new_draft(self.tenant[address]) and address not in spelled
        }
        used = {
            address
            for live in (self.tenant[address] for address in chosen if address not in drafts)
            if live.address.kind is Kind.PIPELINE and not self._belongs_elsewhere(live)
            for address in self._brought_by(live)
        }
        # Pipelines come last: their pins and references depend on what else has a file.
        ordered = sorted({*chosen, *used}, key=in_write_order)
        objects = tuple(
            _left_out(address) if address in drafts else self._import(self.tenant[address])
            for address in ordered
        )
        written = [imported for imported in objects if imported.is_written]
        refuse_shared_edits(self.workspace, written, self.tenant)
        after = self._checked_project(written)
        self._draft.save()
        to_supply = self._variables_to_supply(written)
        self._diagnostics += (_supply_warning(name, file) for name, file in to_supply.items())
        for address in (imported.address for imported in written):
            before = self.desired.objects.get(address)
            self._diagnostics += new_image_tags(before, after.objects[address])
        unowned = self._unowned(objects)
        new_files = [o.file for o in objects if o.outcome is Effect.CREATED and o.file]
        # Where nothing is left to adopt, a file without an object is an ordinary change in Git.
        adopts_tenant = bool(unowned) and not self.named
        absent_files = files_without_live_objects(after, self.tenant) if adopts_tenant else []
        self._diagnostics += unwanted_creates(self.workspace, new_files, absent_files)
        missing = tuple(name for name in to_supply if name not in self.workspace.variables)
        entry = self._entry(unowned)
        return Imported(objects, tuple(self._diagnostics), bool(unowned), entry, missing)

    def _unowned(self, objects: Sequence[ImportedObject]) -> list[Address]:
        """The objects that have a file, new or not, and that this environment has yet to adopt."""
        with_file = (o.address for o in objects if o.outcome is not Effect.SKIPPED)
        return [a for a in with_file if not self.tenant[a].is_owned_by(self.desired.owner)]

    def _entry(self, unowned: Sequence[Address]) -> str:
        if not unowned:
            return ""
        entry = adopt_entries(dict.fromkeys(unowned), self.desired.owner)
        return f"{entry}, under the environment {self.workspace.environment.name}"

    def _import(self, live: Live) -> ImportedObject:
        address = live.address
        if reason := self._belongs_elsewhere(live):
            complete = address not in self.named
            return ImportedObject(address, Effect.SKIPPED, reason=reason, complete=complete)
        declared = self.desired.objects.get(address)
        if declared and self._is_untouched(live, live.spec, declared) and not _is_held(live):
            return self._as_dectl_wrote(declared)
        if self._version(live) != live.spec:
            message = f"{address} has a saved revision {live.revision} that is not deployed"
            hint = "The deployed one was read. To keep the other, import it with --saved."
            self._diagnostics.append(warning("saved-differs", message, hint=hint))
        try:
            return self._fold(live, declared) if declared else self._create(live)
        except DectlError as problem:
            message = f"{address} cannot be written as a file: {problem}"
            self._diagnostics.append(warning("not-importable", message))
            reason = "dectl cannot express it"
            complete = not (declared or address in self.named)
            return ImportedObject(address, Effect.SKIPPED, reason=reason, complete=complete)

    def _brought_by(self, pipeline: Live) -> set[Address]:
        """What a pipeline uses, except unowned objects that its file used without declaring."""
        written = self._written(pipeline)
        borrowed = references(written) - self._declared if written else frozenset()
        return {
            address
            for address in self.tenant.keys() & references(self._version(pipeline))
            if address not in borrowed or self.tenant[address].stamp
        }

    def _is_new_draft(self, live: Live) -> bool:
        is_draft = live.address.kind is Kind.PIPELINE and live.status.state == State.DRAFT
        return is_draft and live.address not in self._declared and not self._belongs_elsewhere(live)

    def _belongs_elsewhere(self, live: Live) -> str | None:
        owner, lifecycle = self.desired.owner, self.desired.lifecycle
        if new := lifecycle.successors.get(live.address):
            return f"moved to {new}: edit that file by hand"
        if live.address in lifecycle.keeps:
            return "listed under `removed`"
        if live.stamp and not live.stamp.is_of(owner):
            return f"owned by {live.stamp.owner}"
        if not live.address.name.startswith(self._prefix(live)):
            return f"its name does not start with {owner.prefix}"
        return None

    def _prefix(self, live: Live) -> str:
        return "" if KINDS[live.address.kind].is_tenant_wide else self.desired.owner.prefix

    def _version(self, live: Live) -> Spec:
        return live.spec if self.saved else live.deployed or live.spec

    def _is_untouched(self, live: Live, version: Spec, declared: Declared) -> bool:
        wanted = canonical(live.address.kind, declared.document)
        ignored = self.desired.ignored_fields(live.address)
        return bool(live_form(replace(live, spec=version), wanted, ignored).untouched)

    def _as_dectl_wrote(self, declared: Declared) -> ImportedObject:
        file = declared.location.file
        return ImportedObject(declared.address, Effect.UNCHANGED, file, "still what dectl wrote")

    def _create(self, live: Live) -> ImportedObject:
        spec = self._for_file(live, self._content(live, None))
        if code_only := self.desired.code_only.get(file_address(live.address, self._prefix(live))):
            # A second file would declare the function twice, so this one gains the image.
            folded = self._draft.update(code_only, code_only.document, spec)
            self._diagnostics += left_alone(live.address, folded, "the cluster")
            self._declared.add(live.address)
            return replace(folded_object(code_only, folded), address=live.address)
        path = self._draft.create(live.address.kind, spec, self._never_read_back(live))
        self._declared.add(live.address)
        return ImportedObject(live.address, Effect.CREATED, path)

    def _fold(self, live: Live, declared: Declared) -> ImportedObject:
        untouched = self._is_untouched(live, self._version(live), declared)
        if untouched and not _is_held(live):
            return self._as_dectl_wrote(declared)
        address, ignored = live.address, self.desired.ignored_fields(live.address)
        in_git = canonical(address.kind, declared.document)
        spec = as_asked(address.kind, self._content(live, in_git), in_git)
        spec = with_ignored_from(in_git, spec, ignored)
        if untouched and live.stamp:
            spec = with_undone_fields(live.stamp, in_git, spec)
        elif spec != in_git and (edits := self._edits(live)):
            spec, warnings = keeping_unapplied(declared, edits.declared(), in_git, spec)
            self._diagnostics += warnings
        document = without_prefix(declared.document, self._prefix(live), self._declared)
        folded = self._draft.update(declared, document, self._for_file(live, spec))
        self._diagnostics += left_alone(address, folded, "the cluster")
        return folded_object(declared, folded)

    def _content(self, live: Live, in_git: Spec | None) -> Spec:
        """The live object's content, without the pins and fingerprints that dectl adds."""
        kind, version, written = live.address.kind, self._version(live), self._written(live)
        if in_git is None and written:
            # The object's file was lost. Leave out the defaults that the cluster filled in.
            version = written if as_asked(kind, version, written) == written else version
        if hides_source_types(version):
            message, hint = f"{live.address}: {SOURCE_TYPES_UNKNOWN}", f"{SOURCE_TYPES_HINT}."
            self._diagnostics.append(warning("unknown-source-types", message, hint=hint))
        if kind is not Kind.PIPELINE:
            return version
        functions = {a: self.tenant[a] for a in live.uses & self._declared if a in self.tenant}
        # dectl's own pins are no edit to a file, however far their functions have moved.
        own_pins = pins_of(written) if written and in_git and not _is_held(live) else {}
        spelled = with_pins_as_files_say(version, functions, self.observed, in_git, own_pins)
        return spelled | {"inputs": {}}

    def _written(self, live: Live) -> Spec | None:
        return edits.written() if (edits := self._edits(live)) else None

    def _edits(self, live: Live) -> Edits | None:
        if live.stamp is None:
            return None
        return Edits(live, live.stamp, {}, self.desired, self.observed, self._past)

    def _never_read_back(self, live: Live) -> Document:
        """Recover write-only fields, such as `skip_image_validation`, from the stamped commit."""
        then = self._past(live.stamp.commit.sha) if live.stamp and live.stamp.commit else None
        document = (
            then.objects[live.address].document if then and live.address in then.objects else {}
        )
        rules = KINDS[live.address.kind]
        fields = {name: document[name] for name in rules.write_only if name in document}
        for key in (key for key in rules.sources(live.spec) if key not in fields):
            variable = re.sub(r"[^A-Z0-9]+", "_", f"{live.address}/{key}".upper())
            fields[key] = {"env": variable}
            message = f"the cluster never gives back the {key} of {live.address}"
            hint = f"Set {variable} before you apply, or name another source in the file."
            self._diagnostics.append(warning("credential-to-supply", message, hint=hint))
        return fields

    def _for_file(self, live: Live, spec: Spec) -> Spec:
        kind, prefix = live.address.kind, self._prefix(live)
        for used in references(spec) - self._declared if kind is Kind.PIPELINE else ():
            if (twin := Address(used.kind, prefix + used.name)) in self._declared:
                raise DectlError.of("not-equal", f"its reference to {used} would mean {twin}")
        return canonical(kind, without_prefix(to_document(kind, spec), prefix, self._declared))

    def _checked_project(self, written: Sequence[ImportedObject]) -> Desired:
        loaded = self._draft.load().or_raise()
        for imported in written:
            if imported.address not in loaded.desired.objects:
                message = (
                    f"{imported.address} would go to {imported.file}, which this environment skips"
                )
                hint = "Change .gitignore, or include and exclude in dectl.yaml."
                raise DectlError.of("file-skipped", message, hint=hint)
        objects = (loaded.desired.objects[imported.address] for imported in written)
        refuse_secret_values(self.workspace.host.mask, self.desired, objects)
        return loaded.desired

    def _variables_to_supply(self, written: Sequence[ImportedObject]) -> dict[str, str]:
        """Map each variable that took the place of a credential to its file."""
        files = sorted({imported.file for imported in written if imported.file})
        return {name: file for file in files for name in self._draft.placeholders_in(file)}


def _supply_warning(name: str, file: str) -> Diagnostic:
    message = f"a value that looks like a credential became the variable {name}"
    hint = (
        f"Pass --var {name}=VALUE from now on. After the next apply, you can move it to a secret."
    )
    return warning("variable-to-supply", message, Location(file), hint)


def _is_held(live: Live) -> bool:
    """Whether a pipeline was rolled back. Importing it then makes its file match what runs."""
    return live.address.kind is Kind.PIPELINE and bool(live.stamp and live.stamp.held)


def _left_out(draft: Address) -> ImportedObject:
    reason = "a Draft, which the next apply would deploy; name it to import it"
    return ImportedObject(draft, Effect.SKIPPED, reason=reason)
