"""Gives each declared function its source tag, and the means to read its files."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from dectl.git import Source
from dectl.model.files.build import DEFAULT_ARCHITECTURE, BuildSettings, FunctionBuild
from dectl.model.files.desired import Declared
from dectl.project.templates.source_tag import DIGITS, awaits_source_tag, with_source_tag

if TYPE_CHECKING:
    from dectl.project.code.context import BuildContexts

Tagged = dict[tuple[int, str], tuple[Declared, Declared]]
"""Functions before and after tagging, by the first one's `id()` and the tag's digits."""


class Tagger:
    """Computes source tags. It reads code only for a source tag, or when files are asked for."""

    def __init__(
        self, source: Source, is_left_out: Callable[[str], bool], memo: Tagged | None
    ) -> None:
        self._source = source
        self._is_left_out = is_left_out
        self._memo = memo

    @cached_property
    def contexts(self) -> "BuildContexts":
        return self.contexts_in(self._source)

    def contexts_in(self, source: Source) -> "BuildContexts":
        """The build contexts in another version of the project, leaving out the same files."""
        from dectl.project.code.context import BuildContexts  # few commands need it

        return BuildContexts(source.stored, self._is_left_out)

    def completed(self, function: Declared, settings: BuildSettings | None) -> Declared:
        """The function with its `build` and its tag. Raises if the tag cannot be worked out."""
        assert function.code
        if self._memo is not None and not function.code.uses_source_tag:
            return function  # old commits need no `build`, and the memo relies on identity
        document = function.document
        build = FunctionBuild(
            has_source_tag=function.code.uses_source_tag
            and awaits_source_tag(document["image_tag"]),
            command=function.code.command or (settings.command if settings else None),
            handler=function.code.handler,
            runtime=document.get("runtime"),
            architecture=document.get("architecture"),
            files=lambda: self.contexts.files(function),
        )
        if not function.code.uses_source_tag:
            return replace(function, build=build)
        digits = _digits(self.contexts.fingerprint(function), build)
        known = {} if self._memo is None else self._memo
        key = (id(function), digits)
        if key not in known:
            tagged = replace(function, document=with_source_tag(document, digits), build=build)
            known[key] = function, tagged
        return known[key][1]


def _digits(fingerprint: str, build: FunctionBuild) -> str:
    """Hash everything that decides an image. Changing this gives every image a new tag."""
    architecture = build.architecture or DEFAULT_ARCHITECTURE
    inputs = [fingerprint, build.handler, build.runtime, architecture, build.command]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:DIGITS]
