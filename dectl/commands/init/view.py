"""What `init` wrote and what to do next; what `schema` prints."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from dectl.report.lines import Line, Style

_WHEN_READY = {
    "dectl plan": "see what would be created",
    "dectl apply --yes": "apply it",
    "dectl status": "see what runs",
    "dectl test": "run the function code on the cases in tests/",
    "dectl dev": "run it on what you upload, and again on each save",
}
_AFTER_WORKFLOWS = {
    "git status": "see the new files, and commit them",
    "git push": "once the above are set; each push to the branch is then applied",
}
_WHEN_INVALID = {
    "dectl validate": "until the errors above are fixed, or their files are under exclude",
    "dectl init": "again, to write the simulator's fixture and find your handlers",
}


@dataclass(frozen=True)
class SetupView:
    written: Sequence[str]
    kept: Sequence[str]
    excluded: Mapping[str, str]
    variables: Mapping[str, str]
    secrets: Mapping[str, str]
    ready: bool
    github_environments: Sequence[str] = ()
    found: Mapping[str, str] = field(default_factory=dict)

    def text(self) -> Iterator[Line]:
        yield from (Line(f"Wrote {path}") for path in self.written)
        yield from (Line(f"Kept  {path}", Style.DIM) for path in self.kept)
        yield from _section("Left out, under exclude in dectl.yaml:", self.excluded)
        yield from _section("Found the code of these functions:", self.found)
        *others, last = self.github_environments or [""]
        where = f"in the GitHub environments {', '.join(others)} and {last}"
        for noun, rows in (("variable", self.variables), ("secret", self.secrets)):
            yield from _section(f"Set these {noun}s {where} (gh {noun} set NAME --env ENV):", rows)
        yield from _section("Next:", self._next_steps())

    def _next_steps(self) -> Mapping[str, str]:
        if not self.ready:
            return _WHEN_INVALID
        return _AFTER_WORKFLOWS if self.github_environments else _WHEN_READY

    def json(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class SchemaView:
    schema: dict[str, Any]

    def text(self) -> Iterator[Line]:
        return map(Line, json.dumps(self.schema, indent=2).splitlines())

    def json(self) -> dict[str, Any]:
        return self.schema


def _section(title: str, rows: Mapping[str, str]) -> Iterator[Line]:
    if rows:
        yield Line("")
        yield Line(title, Style.BOLD)
        width = max(map(len, rows))
        yield from (Line(f"  {name:{width}}  {what}") for name, what in rows.items())
