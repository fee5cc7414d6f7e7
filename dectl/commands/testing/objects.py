"""Fills a case's buckets, and compares their objects with what the case expects."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dectl.commands.testing.differences import (
    content_difference,
    content_problem,
    first_lines,
    has_pairs,
    shown,
)
from dectl.git.source import unreadable
from dectl.local.journal import clipped
from dectl.model.diagnostics import did_you_mean
from dectl.model.files.cases import Case, Content
from dectl.report.lines import counted
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.masking import Mask
from dectl.simulator.events.objects import Object


def bytes_of(content: Content, root: Path) -> bytes:
    try:
        return content if isinstance(content, bytes) else (root / content).read_bytes()
    except OSError as problem:
        raise unreadable(str(content), problem.strerror) from None


def fill(buckets: Buckets, case: Case, root: Path) -> None:
    """Create the buckets and objects that a case starts with. No trigger fires."""
    buckets.create(*case.buckets)
    for given in case.objects:
        if given.is_missing:
            continue
        buckets.put(
            given.bucket,
            given.key,
            bytes_of(given.content, root),
            metadata=given.metadata,
            content_type=given.content_type,
        )
        if given.tags:
            buckets.tag(given.bucket, given.key, given.tags)


def object_problems(
    path: str, checks: Mapping[str, Any] | None, buckets: Buckets, root: Path, mask: Mask
) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yield the check that fails, if it is one, with a message and then its details."""
    bucket, _, key = path.partition("/")
    stored = buckets.get(bucket, key)
    if checks is None:
        if stored is not None:
            yield (
                (),
                [f"expected it to be absent, but it is there, with {counted(stored.size, 'byte')}"],
            )
    elif stored is None:
        yield (), _explain_absence(path, buckets, mask)
    else:
        for check, expected in checks.items():
            if lines := _problem(check, expected, stored, root, mask):
                yield (check,), lines


def _explain_absence(path: str, buckets: Buckets, mask: Mask) -> list[str]:
    bucket = path.partition("/")[0]
    everything = [mask(f"{name}/{key}") for name in buckets.names() for key in buckets.keys(name)]
    hint = did_you_mean(mask(path), everything) or ""
    beside = [name for name in everything if name.startswith(f"{bucket}/")]
    if beside:
        heading = f"{bucket} holds:"
    elif everything:
        heading = f"{bucket} is empty; the other buckets hold:"
    else:
        heading = "every bucket is empty"
    listed = first_lines(f"  {clipped(name)}" for name in beside or everything)
    return [f"there is no such object. {hint}".rstrip(), heading, *listed]


def _problem(check: str, expected: Any, stored: Object, root: Path, mask: Mask) -> list[str]:
    match check:
        case "size" if stored.size != expected:
            return [f"expected a size of {expected}, got {stored.size}"]
        case "text" | "same_as" | "contains" | "json" if stored.size and not stored.content:
            return ["it has only a size to check: put it with file or text"]
        case "same_as" if (wanted := bytes_of(expected, root)) != stored.content:
            where, *excerpts = content_difference(wanted, stored.content, mask)
            return [f"{expected} {where}", *excerpts]
        case "text" | "contains" | "json":
            return content_problem(check, expected, stored.content, mask)
        case "tags" if not has_pairs(stored.tags, expected):
            return [f"expected the tags {shown(expected, mask)}, got {shown(stored.tags, mask)}"]
        case "metadata":
            # S3 keeps the names in lower case.
            if not has_pairs(stored.metadata, {name.lower(): expected[name] for name in expected}):
                actual = shown(stored.metadata, mask)
                return [f"expected the metadata {shown(expected, mask)}, got {actual}"]
        case "content_type" if stored.content_type != expected:
            actual = shown(stored.content_type, mask)
            return [f"expected the content type {shown(expected, mask)}, got {actual}"]
    return []
