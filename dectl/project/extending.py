"""The `extends` key, with which an environment starts from another one's settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import yaml

from dectl.model.diagnostics import Diagnostic, did_you_mean, warning
from dectl.model.files.desired import Document, DocumentPath
from dectl.model.forms.shapes import value_at
from dectl.project.documents.files import Written, raise_findings
from dectl.project.documents.merging import deciding_layer, merged
from dectl.project.findings import Finding
from dectl.project.limits import MAX_ENVIRONMENTS, MAX_WORK, TooLargeError, size_of
from dectl.project.templates.rendering import too_large
from dectl.project.templates.values import as_text

_EXTENDS = "extends"


@dataclass(frozen=True)
class ExtendedConfig(Written):
    """dectl.yaml with each environment's inherited settings merged in.

    An inherited value is located at the line of the environment that sets it.
    """

    sections: Mapping[str, Document] = field(repr=False)
    """The environments as they are written, without what they inherit."""
    lineages: Mapping[str, Sequence[str]]
    """For each environment: its own name, the name that it extends, and so on."""

    @classmethod
    def of(cls, written: Written) -> Self:
        given = written.value.get("environments")
        if not isinstance(given, dict) or len(given) > MAX_ENVIRONMENTS:
            given = {}  # `Config.read` reports this
        sections = {name: own if isinstance(own, dict) else {} for name, own in given.items()}
        lineages = {name: _lineage(written, sections, name) for name in sections}
        complete, size_left = dict(given), MAX_WORK
        for name, *ancestors in sorted(lineages.values(), key=len):
            if ancestors:
                complete[name] = _extend(complete[ancestors[0]] or {}, sections[name])
                if (size_left := size_left - size_of(complete[name])) < 0:
                    excess = TooLargeError(f"extends copies over {MAX_WORK:,} characters")
                    raise_findings(written, [too_large(("environments", name, _EXTENDS), excess)])
        value = written.value | ({"environments": complete} if complete else {})
        return cls(written.file, written.index, value, written.findings, sections, lineages)

    def nodes_at(self, path: DocumentPath) -> tuple[yaml.Node, yaml.Node]:
        match path:
            case ("environments", str(name), *rest) if name in self.lineages:
                path = ("environments", self._environment_setting(name, tuple(rest)), *rest)
        return super().nodes_at(path)

    def check_overridden_vars(
        self, name: str, variable_files: Mapping[str, str]
    ) -> Iterator[Diagnostic]:
        """Warn of an environment's own `vars` that lose to `var_files` that it only inherits."""
        if (ancestor := self._environment_setting(name, ("var_files",))) == name:
            return
        for key in self.sections[name].get("vars") or ():
            if (file := variable_files.get(key, self.file.path)) != self.file.path:
                message = f"{key} is not used: {file}, inherited from {ancestor}, wins over vars"
                hint = f"Give {name} its own `var_files`."
                location = self.locate(("environments", name, "vars", key))
                yield warning("unused-variable", message, location, hint)

    def _environment_setting(self, name: str, path: DocumentPath) -> str:
        """Which environment in the lineage of `name` sets the value at `path`."""
        lineage = self.lineages[name]
        return lineage[deciding_layer([self.sections[ancestor] for ancestor in lineage], path)]


def _lineage(written: Written, sections: Mapping[str, Document], name: str) -> list[str]:
    """`name` and its ancestors, nearest first. Raises for an unknown parent or a cycle."""
    lineage = [name]
    while (given := sections[lineage[-1]].get(_EXTENDS)) is not None:
        at, parent = ("environments", lineage[-1], _EXTENDS), as_text(given)
        if isinstance(given, dict | list):
            message = "extends must be the name of one environment"
            raise_findings(
                written, [Finding(at, "wrong-type", message, "That one may extend another.")]
            )
        if parent not in sections:
            others = [other for other in sections if other != lineage[-1]]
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
    """Merge an environment's own settings over those of its parent."""
    section: Document = merged(base, own)
    del section[_EXTENDS]
    if isinstance(earlier := value_at(base, ["vars"]), dict):
        # Null unsets an inherited variable. An empty `vars:` unsets none.
        section["vars"] = section["vars"] or {}
        if isinstance(later := section["vars"], dict):
            section["vars"] = {
                key: value
                for key, value in (earlier | later).items()
                if value is not None or earlier.get(key) is None
            }
    if "secrets" in own:
        section["secrets"] = _with_own_sources(section["secrets"], own["secrets"])
    return section


def _with_own_sources(secrets: Any, own: Any) -> Any:
    """Drop a secret's inherited source (`file`, `env`, `entries`) where `own` gives another.

    `secrets` is the deep merge of the inherited secrets and `own`, so it holds both sources.
    """

    def keep_own_source(merged_secret: Any, own_secret: Any) -> Any:
        if not (isinstance(own_secret, dict) and own_secret):
            return merged_secret
        return {
            key: _with_own_sources(merged_secret[key], own_secret[key])
            if key == "entries"
            else merged_secret[key]
            for key in own_secret
        }

    if not isinstance(own, dict):
        return secrets
    return secrets | {
        name: keep_own_source(secrets[name], own_secret) for name, own_secret in own.items()
    }
