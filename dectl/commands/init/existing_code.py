"""The files that connect a repository's own handlers to its pipelines: sources and first cases."""

import os
import posixpath
import re
from dataclasses import dataclass, field, replace
from itertools import chain, count

from dectl.commands.init.first_case import first_case
from dectl.commands.init.handlers import Handler, PythonFiles
from dectl.commands.init.matching import candidates, certain
from dectl.commands.init.scaffold.starter import modeline
from dectl.commands.init.stand_ins import StandIns
from dectl.model.address import Address, Kind
from dectl.model.canonical import canonical
from dectl.model.diagnostics import DectlError, Diagnostic, Location, has_errors, warning
from dectl.model.files.build import DEFAULT_HANDLER
from dectl.model.files.desired import Desired, Document
from dectl.model.forms.pipeline import deployments, function_of
from dectl.project import Environment, Project, dump
from dectl.project.cases.reading import read_cases
from dectl.project.editing.writing import dump_inline
from dectl.project.templates.rendering import escape_all

_CODE_ONLY = "# Says where the code is. Without an image, it owns nothing on the cluster.\n"


@dataclass
class ExistingCode:
    files: dict[str, str] = field(default_factory=dict)
    found: dict[str, str] = field(default_factory=dict)
    """The `source` of each function that got a file, from the project's root."""
    diagnostics: list[Diagnostic] = field(default_factory=list)


def connect_existing_code(project: Project, environment: Environment) -> ExistingCode:
    """Draft the files for the handlers in a project. If the project has errors, draft none."""
    python = PythonFiles(project.source)
    if not python.handlers:
        return ExistingCode(diagnostics=python.diagnostics)
    in_files = environment.owner._replace(prefix="")
    loaded = project.load(replace(environment, owner=in_files))
    if has_errors(loaded.diagnostics):
        return ExistingCode(diagnostics=list(loaded.diagnostics))
    connector = _Connector(project, loaded.desired, python)
    connector.write_sources()
    connector.write_cases(environment)
    connector.result.diagnostics += python.diagnostics
    return connector.result


class _Connector:
    def __init__(self, project: Project, desired: Desired, python: PythonFiles) -> None:
        self._source, self._desired, self._python = project.source, desired, python
        self._paths = set(project.source.paths())
        self.result = ExistingCode()
        self._pipelines = {
            address.name: canonical(Kind.PIPELINE, declared.document)
            for address, declared in desired.objects.items()
            if address.kind is Kind.PIPELINE
        }
        self._pipeline_of = {
            function_of(deployment).name: name
            for name, pipeline in self._pipelines.items()
            for deployment in deployments(pipeline).values()
        }
        # For each function that has code: its folder, and then what it includes.
        self._code: dict[str, list[str]] = {}

    def write_sources(self) -> None:
        """Give a file to each function whose code dectl would not find, or not find whole."""
        handlers = self._python.handlers
        declared = {
            a.name
            for a in (*self._desired.objects, *self._desired.code_only)
            if a.kind is Kind.FUNCTION
        }
        sources = {name: self._known_source(name) for name in {*self._pipeline_of, *declared}}
        unused = [
            candidate
            for candidate in handlers
            if not {candidate.source, candidate.file} & {*sources.values()}
        ]
        lacking = sorted(name for name in self._pipeline_of if not sources[name])
        fitting = candidates(lacking, unused, self._source.root.name)
        if len(sources) == len(handlers) == 1:  # there is nothing to choose, whatever the names
            fitting = dict.fromkeys(lacking, unused)
        matched = certain(fitting)
        for name in sorted(self._pipeline_of):
            known = (
                candidate
                for candidate in handlers
                if sources[name] in (candidate.source, candidate.file)
            )
            if handler := matched.get(name) or next(known, None):
                self._connect(name, handler, is_found_already=name not in matched)
            elif source := sources[name]:
                self._code[name] = [source]
            elif unused:
                self.result.diagnostics.append(self._unmatched(name, fitting[name]))
        for handler in unused:
            if handler in chain(*fitting.values()):
                continue
            message = "no function that a pipeline names was matched to this handler"
            hint = "If one runs it, give that function a file with `name` and `source`."
            self._warn("unmatched-handler", message, Location(handler.file), hint)

    def write_cases(self, environment: Environment) -> None:
        """Give a first case to each pipeline that has code and no case."""
        try:
            cases = read_cases(self._source, environment.variables)
        except DectlError:  # a broken case file may be about any pipeline
            return
        tested = {name for case in cases for name in case.pipelines}
        for name, pipeline in self._pipelines.items():
            functions = {
                function_of(deployment).name for deployment in deployments(pipeline).values()
            }
            if name in tested or not (with_code := sorted(functions & self._code.keys())):
                continue
            places = [place for function in with_code for place in self._code[function]]
            stand_ins = StandIns(self._source, pipeline, places, self._python.syntax_below(*places))
            path = self._free_path("tests", name, ".test.yaml")
            event_path = self._free_path("tests/events", name, ".yaml")
            event_name = event_path.removeprefix("tests/")
            case, event = first_case(pipeline, self._desired, with_code, stand_ins, event_name)
            self.result.files[path] = modeline("test", path) + case
            if event:
                self.result.files[event_path] = event

    def _known_source(self, name: str) -> str | None:
        """Where dectl already looks for a function's code, unless that is an empty default."""
        declared, default = self._desired.function(name), f"functions/{name}"
        if declared and declared.source:
            return declared.source
        return default if f"{default}/{DEFAULT_HANDLER}" in self._paths else None

    def _connect(self, name: str, handler: Handler, *, is_found_already: bool) -> None:
        declared = self._desired.function(name)
        included = declared.code.include if declared and declared.code else ()
        shared = list(included) or self._python.shared_code(handler)
        is_complete = is_found_already and shared == list(included)
        if is_complete or not declared:
            self._code[name] = [handler.folder, *shared]
        if is_complete:
            return
        path = declared.location.file if declared else self._free_path("functions", name, ".yaml")
        folder = posixpath.dirname(path) or "."
        keys: Document = {"source": posixpath.relpath(handler.source, folder)}
        if shared and not included:
            keys["build"] = {"include": [posixpath.relpath(place, folder) for place in shared]}
        if declared:
            if is_found_already:
                del keys["source"]
            lines = " and ".join(f"`{key}: {dump_inline(value)}`" for key, value in keys.items())
            message = (
                f"this file was left as it is, so function/{name} lacks some or all of its code"
            )
            hint = f"Add {lines}, and run `dectl init` again."
            self._warn("file-exists", message, declared.location, hint)
        else:
            text = dump([escape_all({"name": name} | keys)])
            self.result.files[path] = modeline("function", path) + _CODE_ONLY + text
            self.result.found[name] = handler.source

    def _unmatched(self, name: str, fitting: list[Handler]) -> Diagnostic:
        message = f"no handler was found for function/{name}"
        if len(fitting) > 1:
            message = f"function/{name} may be {' or '.join(handler.source for handler in fitting)}"
        elif fitting:
            message = f"{fitting[0].source} may be function/{name}, or another of a similar name"
        pipeline = self._desired.objects[Address(Kind.PIPELINE, self._pipeline_of[name])]
        hint = f"If its code is here, write a file with `name: {name}` and `source: PATH`."
        if declared := self._desired.function(name):
            hint = f"If its code is here, add `source: PATH` to {declared.location.file}."
        return warning("unmatched-function", message, Location(pipeline.location.file), hint)

    def _warn(self, code: str, message: str, location: Location, hint: str) -> None:
        self.result.diagnostics.append(warning(code, message, location, hint))

    def _free_path(self, folder: str, name: str, ending: str) -> str:
        stem = re.sub(r"[^\w-]+", "-", name)[:100]
        stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
        return next(
            path
            for path in (f"{folder}/{candidate}{ending}" for candidate in stems)
            if path not in self.result.files and not os.path.lexists(self._source.root / path)
        )
