"""Rendered objects."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dectl.model.address import Address
from dectl.model.desired import Document
from dectl.report.lines import Line


@dataclass(frozen=True)
class RenderView:
    documents: Mapping[Address, Document]
    yaml: str

    def text(self) -> Iterator[Line]:
        return map(Line, self.yaml.splitlines())

    def json(self) -> dict[str, Any]:
        objects = [{"address": str(a), "document": each} for a, each in self.documents.items()]
        return {"objects": objects}
