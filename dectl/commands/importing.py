"""Bringing live objects into the project's files. Never writes to the cluster."""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from dectl.commands.import_merge import applied_form, keeping_unapplied, without_followed_pins
from dectl.commands.past import past_of
from dectl.commands.workspace import Workspace
from dectl.model.address import Address, Kind, in_write_order
from dectl.model.canonical import Spec, canonical, to_document, with_ignored_from
from dectl.model.desired import Declared, Desired
from dectl.model.diagnostics import (
    DectlError,
    Diagnostic,
    Location,
    did_you_mean,
    warning,
)
from dectl.model.imported import Effect, Imported, ImportedObject
from dectl.model.observed import Live, Observed
from dectl.model.pipeline import pins_of, references
from dectl.model.server_chosen import as_asked
from dectl.plan.edits import live_form
from dectl.plan.written import Edits
from dectl.project import Project
from dectl.project.draft import Draft, Folded
from dectl.project.prefixes import without_prefix


def import_objects(
    workspace: Workspace, addresses: Sequence[str] = (), *, saved: bool = False
) -> Imported:
    """Import what `addresses` match and what that uses; with none, the whole tenant."""
    patterns = [Address.parse(text) for text in addresses]
    desired = workspace.load().desired
    observed = workspace.backend.observe(lambda *_: True)
    tenant = {address: live for address, live in observed.objects.items() if not live.is_deleting}
    asked = {a for pattern in patterns for a in _matching(pattern, tenant, desired.owner.prefix)}
    importer = _Importer(workspace, desired, observed, tenant, asked, saved=saved)
    return importer.run(asked if patterns else tenant)


def _matching(pattern: Address, tenant: Collection[Address], prefix: str) -> list[Address]:
    if pattern.kind is Kind.SECRET:
        message = f"{pattern} cannot be imported: the cluster never gives a secret back"
        raise DectlError.of("bad-address", message, hint="Declare it under secrets in dectl.yaml.")
    for name in (prefix + pattern.name, pattern.name):
        if found := [
            address
            for address in tenant
            if address.kind is pattern.kind
            and (address.name == name or fnmatchcase(address.name, name))
        ]:
            return found
    hint = did_you_mean(str(pattern), map(str, tenant))
    raise DectlError.of("unknown-address", f"{pattern} is not on the cluster", hint=hint)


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
        self._past = past_of(self.workspace)
        self._diagnostics: list[Diagnostic] = []

    def run(self, chosen: Collection[Address]) -> Imported:
        used = {
            address
            for live in (self.tenant[address] for address in chosen)
            if live.address.kind is Kind.PIPELINE and not self._belongs_elsewhere(live)
            for address in references(self._version(live)) & self.tenant.keys()
        }
        # Pipelines come last: their pins and references depend on what else has a file.
        ordered = sorted({*chosen, *used}, key=in_write_order)
        objects = tuple(self._import(self.tenant[address]) for address in ordered)
        written = [each for each in objects if each.is_written]
        self._check_project(written)
        self._draft.save()
        self._diagnostics += self._variables_to_supply(written)
        return Imported(objects, tuple(self._diagnostics))

    def _import(self, live: Live) -> ImportedObject:
        address = live.address
        if reason := self._belongs_elsewhere(live):
            complete = address not in self.named
            return ImportedObject(address, Effect.SKIPPED, reason=reason, complete=complete)
        declared = self.desired.objects.get(address)
        if declared and self._is_untouched(live, live.spec, declared):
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

    def _belongs_elsewhere(self, live: Live) -> str | None:
        owner = self.desired.owner
        if live.stamp and live.stamp.owner != owner:
            return f"owned by {live.stamp.owner}"
        if not live.address.name.startswith(owner.prefix):
            return f"its name does not start with {owner.prefix}"
        return None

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
        path = self._draft.create(live.address.kind, spec)
        self._declared.add(live.address)
        return ImportedObject(live.address, Effect.CREATED, path)

    def _fold(self, live: Live, declared: Declared) -> ImportedObject:
        if self._is_untouched(live, self._version(live), declared):
            return self._as_dectl_wrote(declared)
        address, ignored = live.address, self.desired.ignored_fields(live.address)
        in_git = canonical(address.kind, declared.document)
        spec = as_asked(address.kind, self._content(live, in_git), in_git)
        spec = with_ignored_from(in_git, spec, ignored)
        if live.stamp and spec != in_git:
            applied = applied_form(self._past, live, in_git, ignored)
            spec, warnings = keeping_unapplied(declared, applied, in_git, spec)
            self._diagnostics += warnings
        document = without_prefix(declared.document, self.desired.owner.prefix, self._declared)
        folded = self._draft.fold(declared, document, self._for_file(live, spec))
        self._diagnostics += [_left_alone(address, each) for each in folded if each.obstacle]
        fields = tuple((each.field, each.value) for each in folded if not each.obstacle)
        complete = len(fields) == len(folded)
        outcome = Effect.UPDATED if fields else Effect.UNCHANGED
        reason = None if complete else "some values must be changed by hand"
        return ImportedObject(address, outcome, declared.location.file, reason, fields, complete)

    def _content(self, live: Live, in_git: Spec | None) -> Spec:
        """The live object, less what dectl adds by itself."""
        if live.address.kind is not Kind.PIPELINE:
            return live.spec
        functions = {a: self.tenant[a] for a in live.uses & self._declared if a in self.tenant}
        spec = without_followed_pins(self._version(live), functions, in_git, self._own_pins(live))
        return spec | {"inputs": {}}

    def _own_pins(self, live: Live) -> dict[str, int]:
        """Those that dectl wrote to a declared pipeline, however far its functions have moved."""
        if not live.stamp or live.address not in self.desired.objects:
            return {}
        written = Edits(live, live.stamp, {}, self.desired, self.observed, self._past).written()
        return pins_of(written) if written else {}

    def _for_file(self, live: Live, spec: Spec) -> Spec:
        kind, prefix = live.address.kind, self.desired.owner.prefix
        for used in references(spec) - self._declared if kind is Kind.PIPELINE else ():
            if (twin := Address(used.kind, prefix + used.name)) in self._declared:
                raise DectlError.of("not-equal", f"its reference to {used} would mean {twin}")
        return canonical(kind, without_prefix(to_document(kind, spec), prefix, self._declared))

    def _check_project(self, written: Sequence[ImportedObject]) -> None:
        environment = replace(self.workspace.environment, variables=self._draft.variables)
        loaded = Project.open(self._draft.source).load(environment).or_raise()
        for each in written:
            if each.address not in loaded.desired.objects:
                message = f"{each.address} would go to {each.file}, which this environment skips"
                hint = "Change .gitignore, or include and exclude in dectl.yaml."
                raise DectlError.of("file-skipped", message, hint=hint)

    def _variables_to_supply(self, written: Sequence[ImportedObject]) -> Iterator[Diagnostic]:
        for path in sorted({each.file for each in written if each.file}):
            for name in self._draft.placeholders_in(path):
                message = f"a value that looks like a credential became the variable {name}"
                hint = f"Pass --var {name}=VALUE from now on, or move the value to a secret."
                yield warning("variable-to-supply", message, Location(path), hint)


def _left_alone(address: Address, folded: Folded) -> Diagnostic:
    message = f"{address}: {'.'.join(folded.field)} was left alone, because {folded.obstacle}"
    value = json.dumps(folded.value, ensure_ascii=False)
    message += "; the cluster " + ("does not have it" if folded.value is None else f"has {value}")
    return warning("not-folded", message, folded.location, "Make this change by hand.")
