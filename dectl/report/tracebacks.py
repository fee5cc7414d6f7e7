"""Python tracebacks, with the frames of libraries folded away."""

import re
from collections.abc import Iterable, Iterator

from dectl.report.lines import counted

_FRAME = re.compile(r'(?P<margin>[ |]*)File "(?P<file>.+)", line \d+, in ')
_LIBRARY = re.compile(
    r".*/(?:site|dist)-packages/([^/.]+)|.*/lib(?:64)?/python3\.\d+/([^/.]+)|<frozen (\w+)"
)


def folded(lines: Iterable[str]) -> Iterator[str]:
    """Each run of library frames becomes one line; every other line stays, however indented."""
    libraries: list[str] = []
    margin = ""
    for line in lines:
        frame = _FRAME.match(line)
        if frame and (library := _LIBRARY.match(frame["file"])):
            libraries.append("".join(library.groups("")))
            margin = frame["margin"]
        elif not (libraries and line.startswith(f"{margin}  ")):  # a frame's source is deeper
            yield from _summary(libraries, margin)
            libraries = []
            yield line
    yield from _summary(libraries, margin)


def _summary(libraries: list[str], margin: str) -> Iterator[str]:
    if libraries:
        names = ", ".join(dict.fromkeys(libraries))
        yield f"{margin}... {counted(len(libraries), 'frame')} in {names}"
