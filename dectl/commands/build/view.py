"""What `dectl build` prints."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dectl.commands.build.images import BuildReport, ImageOutcome, ImageResult
from dectl.model.address import Address
from dectl.report.lines import Line, Style, table

_STYLES = {
    ImageResult.BUILT: Style.GREEN,
    ImageResult.FAILED: Style.RED,
    ImageResult.MISSING: Style.YELLOW,
    ImageResult.PRESENT: Style.PLAIN,
}


@dataclass(frozen=True)
class BuildView:
    report: BuildReport

    def text(self) -> Iterator[Line]:
        if not self.report.outcomes:
            yield Line('Nothing to build: no function has image_tag: "{{ source_tag }}".')
            yield Line("A function with a fixed tag is built only when you name it.")
            return
        for image, outcome in self.report.outcomes:
            if outcome.result is ImageResult.FAILED:
                yield Line(f"{image.functions[0]} failed: {outcome.message}", Style.RED)
                yield from (Line(f"    | {line}") for line in outcome.log)
                yield Line()
        rows = (
            ((str(address), outcome.result, image), _STYLES[outcome.result])
            for address, image, outcome in self._by_function()
        )
        yield from table(("FUNCTION", "RESULT", "IMAGE"), rows)
        yield Line()
        yield Line(self._summary(), Style.BOLD)

    def json(self) -> dict[str, Any]:
        return {
            "images": [
                {
                    "address": str(address),
                    "image": image,
                    "result": outcome.result,
                    "digest": outcome.digest,
                    "message": outcome.message,
                    "log": list(outcome.log),
                }
                for address, image, outcome in self._by_function()
            ]
        }

    def _by_function(self) -> list[tuple[Address, str, ImageOutcome]]:
        rows = [
            (address, str(image.target), outcome)
            for image, outcome in self.report.outcomes
            for address in image.functions
        ]
        return sorted(rows, key=lambda row: row[0])

    def _summary(self) -> str:
        counts = {result: self.report.count(result) for result in _STYLES}
        summary = ", ".join(f"{count} {result}" for result, count in counts.items() if count)
        if self.report.interrupted:
            return f"Interrupted. Images: {summary}. The next build goes on from here."
        return f"Images: {summary}."
