"""`extends`: an environment that starts from another one's settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import yaml

from dectl.model.desired import Document, DocumentPath
from dectl.model.diagnostics import Diagnostic, did_you_mean, warning
from dectl.model.shapes import value_at
from dectl.project.documents.files import Written, raise_findings
from dectl.project.documents.merging import deciding_layer, merged
from dectl.project.findings import Finding
from dectl.project.limits import MAX_ENVIRONMENTS, MAX_WORK, TooLargeError, size_of
from dectl.project.templates.rendering import too_large
from dectl.project.templates.values import as_text

_EXTENDS = "extends"


@dataclass(frozen=True)
class ExtendedConfig(Written):
    """dectl.yaml with each environment complete. An inherited value keeps its own line."""

    sections: Mapping[str, Document] = field(repr=False)
    """The environments as they are written."""
    lineages: Mapping[str, Sequence[str]]
    """Each environment, the one that it extends, and so on."""

    @classmethod
    def of(cls, written: Written) -> Self:
        given = written.value.get("environments")
        if not isinstance(given, dict) or len(given) > MAX_ENVIRONMENTS:
            given = {}  # refused with the other settings
        sections = {name: each if isinstance(each, dict) else {} for name, each in given.items()}
        lineages = {name: _lineage(written, sections, name) for name in sections}
        complete, room = dict(given), MAX_WORK
        for name, *ancestors in sorted(lineages.values(), key=len):
            if ancestors:
                complete[name] = _extend(complete[ancestors[0]] or {}, sections[name])
                if (room := room - size_of(complete[name])) < 0:
                    excess = TooLargeError(f"extends copies over {MAX_WORK:,} characters")
                    raise_findings(written, [too_large(("environments", name, _EXTENDS), excess)])
        value = written.value | ({"environments": complete} if complete else {})
        return cls(written.file, written.index, value, written.findings, sections, lineages)

    def nodes_at(self, path: DocumentPath) -> tuple[yaml.Node, yaml.Node]:
        match path:
            case ("environments", str(name), *rest) if name in self.lineages:
                path = ("environments", self._setter(name, tuple(rest)), *rest)
        return super().nodes_at(path)

    def check_overridden_vars(
        self, name: str, variable_files: Mapping[str, str]
    ) -> Iterator[Diagnostic]:
        """`var_files` win over `vars`, which surprises where only the files are inherited."""
        if (ancestor := self._setter(name, ("var_files",))) == name:
            return
        for key in self.sections[name].get("vars") or ():
            if (file := variable_files.get(key, self.file.path)) != self.file.path:
                message = f"{key} is not used: {file}, inherited from {ancestor}, wins over vars"
                hint = f"Give {name} its own `var_files`."
                location = self.locate(("environments", name, "vars", key))
                yield warning("unused-variable", message, location, hint)

    def _setter(self, name: str, path: DocumentPath) -> str:
        lineage = self.lineages[name]
        return lineage[deciding_layer([self.sections[each] for each in lineage], path)]


def _lineage(written: Written, sections: Mapping[str, Document], name: str) -> list[str]:
    lineage = [name]
    while (given := sections[lineage[-1]].get(_EXTENDS)) is not None:
        at, parent = ("environments", lineage[-1], _EXTENDS), as_text(given)
        if isinstance(given, dict | list):
            message = "extends must be the name of one environment"
            raise_findings(
                written, [Finding(at, "wrong-type", message, "That one may extend another.")]
            )
        if parent not in sections:
            others = [each for each in sections if each != lineage[-1]]
            hint = did_you_mean(parent, others) or "Name another environment of this file."
            message = f'there is no environment "{parent}"'
            raise_findings(written, [Finding(at, "unknown-environment", message, hint)])
        if parent in lineage:
            circle = " -> ".join([*lineage[lineage.index(parent) :], parent])
            message = f"extends goes in a circle: {circle}"
            raise_findings(
                written, [Finding(at, "extends-cycle", message, "Remove one `extends`.")]
            )
        lineage.append(parent)
    return lineage


def _extend(base: Any, own: Document) -> Document:
    section: Document = merged(base, own)
    del section[_EXTENDS]
    if isinstance(earlier := value_at(base, ["vars"]), dict):
        # As in every layer of variables, null leaves the earlier value.
        section["vars"] = section["vars"] or {}
        if isinstance(later := section["vars"], dict):
            section["vars"] = earlier | {
                key: earlier.get(key) if value is None else value for key, value in later.items()
            }
    if "secrets" in own:
        section["secrets"] = _one_source(section["secrets"], own["secrets"])
    return section


def _one_source(secrets: Any, own: Any) -> Any:
    """A secret, like each of its entries, has one source: a new one replaces the inherited."""

    def chosen(both: Any, given: Any) -> Any:
        if not (isinstance(given, dict) and given):
            return both
        return {
            key: _one_source(both[key], given[key]) if key == "entries" else both[key]
            for key in given
        }

    if not isinstance(own, dict):
        return secrets
    return secrets | {name: chosen(secrets[name], given) for name, given in own.items()}
