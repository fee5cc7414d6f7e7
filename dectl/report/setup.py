"""What `init` wrote, and what is left to set by hand."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dectl.report.lines import Line, Style


@dataclass(frozen=True)
class SetupView:
    written: Sequence[str]
    kept: Sequence[str]
    variables: Mapping[str, str]
    secrets: Mapping[str, str]

    def text(self) -> Iterator[Line]:
        yield from (Line(f"Wrote {path}") for path in self.written)
        yield from (Line(f"Kept  {path}", Style.DIM) for path in self.kept)
        for noun, settings in (("variable", self.variables), ("secret", self.secrets)):
            yield Line("")
            yield Line(f"Set these repository {noun}s (gh {noun} set NAME):", Style.BOLD)
            width = max(map(len, settings))
            yield from (Line(f"  {name:{width}}  {what}") for name, what in settings.items())

    def json(self) -> dict[str, Any]:
        return asdict(self)
