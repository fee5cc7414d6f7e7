"""`dead-letters --save`: one test case for each group of letters."""

import json
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, product
from typing import Any

from dectl.commands.dead_letters.anonymizing import Anonymizer, object_of
from dectl.commands.dead_letters.backlog import Letter
from dectl.commands.dead_letters.case_names import events_folder, free_name, is_free
from dectl.commands.dead_letters.case_settings import output_buckets, settings_text
from dectl.commands.dead_letters.wording import shown_error
from dectl.git import WorkingTree
from dectl.model.address import Kind
from dectl.model.canonical import canonical
from dectl.model.command import Command, dectl
from dectl.model.diagnostics import DectlError, Location, warning
from dectl.model.files.desired import Document
from dectl.model.forms.pipeline import deployments, references
from dectl.model.forms.shapes import Spec
from dectl.project import dump
from dectl.project.cases.reading import WHERE_CASES_ARE
from dectl.project.documents.files import is_case_file
from dectl.project.objects.discovery import find_case_files
from dectl.project.templates.rendering import escape
from dectl.report.lines import Line, PlainView, Style, View, counted, printable
from dectl.saving import save_files
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace

_HEADER = """\
# Events that failed, with user names, addresses and secret values replaced.
# Each goes straight to the deployment that failed on it. Say under `expect` what must come of it.
"""
_ABOUT_OBJECTS = """\
# No object's bytes were fetched. If the code reads them, put them in the file under `objects`.
"""
_LONGEST_ERROR_IN_NAME = 80
_BUCKET_AND_KEY = re.compile(r"[^/:]+/.+", re.DOTALL)


@dataclass(frozen=True)
class Saved:
    """What `--save` wrote. Paths are as the user would type them."""

    file: str
    cases: int
    objects: dict[str, str]
    """For each file that may be given an object's bytes, the object."""
    next_command: Command


class _UnusableError(Exception):
    """No case can be made of a letter. The message says why."""


@dataclass
class CaseFile:
    """A new file of cases, and beside it a folder of the same name for their events."""

    workspace: Workspace
    path: str
    """From the project's root."""
    _cases: dict[str, list[Document]] = field(default_factory=dict)
    _events: dict[str, bytes] = field(default_factory=dict)
    _objects: dict[str, str] = field(default_factory=dict)

    @classmethod
    def at(cls, workspace: Workspace, typed: str) -> "CaseFile":
        """Refuse a name that `dectl test` would not find, or that is taken."""
        (path,) = workspace.from_root([typed])
        if not is_case_file(path):
            raise _not_found_by_test(typed)
        file, free = cls(workspace, path), free_name(workspace.root, path)
        if free != path:
            raise DectlError.of(
                "file-exists",
                f"{typed} or its folder of events exists already",
                hint=f"Nothing was written. Use --save {file._as_typed(free)}.",
            )
        return file

    def save(self, letters: Sequence[Letter]) -> Saved:
        workspace = self.workspace
        desired = workspace.load_offline().desired
        pipelines = {
            address.name: canonical(Kind.PIPELINE, declared.document)
            for address, declared in desired.objects.items()
            if address.kind is Kind.PIPELINE
        }
        for letter in letters:
            try:
                self._add(letter, pipelines.get(letter.pipeline))
            except _UnusableError as reason:
                where = f"{letter.pipeline}/{letter.record.route.deployment}"
                message = f"no case was written for a letter of {where}: {reason}"
                workspace.host.warn([warning("case-not-saved", message)])
        if not self._cases:
            message = f"{self._as_typed(self.path)} was not written: there is no letter to save"
            raise DectlError.of("nothing-to-save", message)
        documents = [self._document(name, pipelines[name]) for name in self._cases]
        header = _HEADER + (_ABOUT_OBJECTS if self._objects else "")
        self._write(self._events | {self.path: (header + "---\n".join(documents)).encode()})
        typed = self._as_typed(self.path)
        objects = {self._as_typed(path): name for path, name in self._objects.items()}
        run = dectl("Run the test", "test", typed, *shared_options(workspace, desired=desired))
        return Saved(typed, len(self._events), objects, run)

    def _add(self, letter: Letter, pipeline: Spec | None) -> None:
        record, deployment = letter.record, letter.record.route.deployment
        if record.problem:
            raise _UnusableError(record.problem)
        if pipeline is None or deployment not in deployments(pipeline):
            raise _UnusableError("the project's files do not declare that deployment")
        try:
            original = record.event(Location(self.path))
            anonymizer = Anonymizer(original, self.workspace.host.mask)
            event = self._without_prefix(anonymizer.data(original))
            text = json.dumps(event, indent=2, allow_nan=False)
        except (DectlError, ValueError, RecursionError):
            raise _UnusableError("its value is not JSON") from None
        stem = f"{self._folder}/{len(self._events) + 1}"
        self._events[f"{stem}.json"] = f"{text}\n".encode()
        error = anonymizer.text(shown_error(record, self.workspace.host.mask))
        cases = self._cases.setdefault(letter.pipeline, [])
        taken = {case["name"] for case in cases}
        name = next(name for name in _names(deployment, error) if name not in taken)
        case: Document = {
            "name": name,
            "event": self._from_case_file(f"{stem}.json"),
            "to": deployment,
        }
        if subject := _object_to_read(event):
            self._objects[f"{stem}.bytes"] = subject
            given = {"file": self._from_case_file(f"{stem}.bytes"), "optional": True}
            case["objects"] = {escape(subject): given}
        if others := deployments(pipeline).keys() - {deployment}:
            case["stubs"] = {other: {} for other in sorted(others)}
        cases.append(case | {"expect": {"dead_letters": 0}})

    def _without_prefix(self, event: dict[str, Any]) -> dict[str, Any]:
        """Take `name_prefix` off the event's source, since cases use the names in the files."""
        vendor, colon, name = event["source"].partition(":")
        prefix = self.workspace.environment.owner.prefix
        return event | {"source": vendor + colon + name.removeprefix(prefix)}

    def _document(self, pipeline: str, spec: Spec) -> str:
        prefix = self.workspace.environment.owner.prefix
        name = pipeline.removeprefix(prefix)
        used = references(spec)
        secrets = {
            address.name.removeprefix(prefix) for address in used if address.kind is Kind.SECRET
        }
        settings = settings_text(self.workspace, name, secrets, posixpath.dirname(self.path))
        cases, buckets = self._cases[pipeline], output_buckets(self.workspace, name)
        for case, bucket in product(cases, sorted(buckets)):
            if not any(path.startswith(f"{bucket}/") for path in case.get("objects", ())):
                case.setdefault("objects", {})[f"{bucket}/.keep"] = {}
        return dump([{"pipeline": name}]) + settings + dump([{"cases": cases}])

    def _write(self, files: dict[str, bytes]) -> None:
        root = self.workspace.root
        if not is_free(root, self.path):  # the read of the topic may have taken minutes
            raise DectlError.of("file-exists", f"{self._as_typed(self.path)} was created meanwhile")
        save_files({root / path: content for path, content in files.items()})
        # Git's rules for a file are only known once the file is there.
        if self.path not in find_case_files(WorkingTree(root).paths()):
            for path in files:
                (root / path).unlink()
            (root / self._folder).rmdir()
            raise _not_found_by_test(self._as_typed(self.path))

    @property
    def _folder(self) -> str:
        return events_folder(self.path)

    def _from_case_file(self, path: str) -> str:
        """A path as the case file names it."""
        return escape(posixpath.relpath(path, posixpath.dirname(self.path)))

    def _as_typed(self, path: str) -> str:
        return os.path.relpath(self.workspace.root / path, self.workspace.directory)


def saved_view(listing: View, saved: Saved) -> View:
    run = saved.next_command
    lines = [
        *listing.text(),
        Line(),
        Line(f"Wrote {counted(saved.cases, 'case')} to {saved.file}."),
    ]
    if saved.objects:
        lines.append(Line("No object was fetched. If the code reads one, put its bytes here:"))
        lines += (Line(f"  {file}  for {name}") for file, name in saved.objects.items())
    data = {"file": saved.file, "cases": saved.cases, "objects": saved.objects}
    return PlainView(
        [*lines, Line(f"{run.label}: {run}", Style.BOLD)],
        listing.json() | {"saved": data, "next": [str(run)]},
    )


def _names(deployment: str, error: str) -> Iterator[str]:
    gist = printable(" ".join(error.split()))[:_LONGEST_ERROR_IN_NAME]
    yield escape(f"{deployment} no longer fails with {gist}")
    for number in count(2):
        yield escape(f"{deployment} no longer fails with {gist} ({number})")


def _object_to_read(event: dict[str, Any]) -> str | None:
    """The object that the code may read for this event, unless the event is its deletion."""
    subject = object_of(event)
    is_gone = event["type"].endswith(".ElementDeleted")
    return subject if _BUCKET_AND_KEY.fullmatch(subject) and not is_gone else None


def _not_found_by_test(typed: str) -> DectlError:
    return DectlError.of("usage", f"`dectl test` would not find {typed}", hint=WHERE_CASES_ARE)
