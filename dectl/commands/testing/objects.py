"""Holding what the buckets hold against what a case expects of them."""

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
    """Make what is there before the case begins, which fires nothing."""
    buckets.create(*case.buckets)
    for each in case.objects:
        if each.is_missing:
            continue
        buckets.put(
            each.bucket,
            each.key,
            bytes_of(each.content, root),
            metadata=each.metadata,
            content_type=each.content_type,
        )
        if each.tags:
            buckets.tag(each.bucket, each.key, each.tags)


def object_problems(
    path: str, checks: Mapping[str, Any] | None, buckets: Buckets, root: Path, mask: Mask
) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """Yield the check that fails, if it is one, with a message and then its details."""
    bucket, _, key = path.partition("/")
    found = buckets.get(bucket, key)
    if checks is None:
        if found is not None:
            yield (
                (),
                [f"expected it to be absent, but it is there, with {counted(found.size, 'byte')}"],
            )
    elif found is None:
        yield (), _instead(path, buckets, mask)
    else:
        for check, expected in checks.items():
            if lines := _problem(check, expected, found, root, mask):
                yield (check,), lines


def _instead(path: str, buckets: Buckets, mask: Mask) -> list[str]:
    bucket = path.partition("/")[0]
    everything = [mask(f"{name}/{key}") for name in buckets.names() for key in buckets.keys(name)]
    hint = did_you_mean(mask(path), everything) or ""
    beside = [each for each in everything if each.startswith(f"{bucket}/")]
    if beside:
        heading = f"{bucket} holds:"
    elif everything:
        heading = f"{bucket} is empty; the other buckets hold:"
    else:
        heading = "every bucket is empty"
    listed = first_lines(f"  {clipped(each)}" for each in beside or everything)
    return [f"there is no such object. {hint}".rstrip(), heading, *listed]


def _problem(check: str, expected: Any, found: Object, root: Path, mask: Mask) -> list[str]:
    match check:
        case "size" if found.size != expected:
            return [f"expected a size of {expected}, got {found.size}"]
        case "text" | "same_as" | "contains" | "json" if found.size and not found.content:
            return ["it has only a size to check: put it with file or text"]
        case "same_as" if (wanted := bytes_of(expected, root)) != found.content:
            where, *excerpts = content_difference(wanted, found.content, mask)
            return [f"{expected} {where}", *excerpts]
        case "text" | "contains" | "json":
            return content_problem(check, expected, found.content, mask)
        case "tags" if not has_pairs(found.tags, expected):
            return [f"expected the tags {shown(expected, mask)}, got {shown(found.tags, mask)}"]
        case "metadata":
            # S3 keeps the names in lower case.
            if not has_pairs(found.metadata, {name.lower(): expected[name] for name in expected}):
                actual = shown(found.metadata, mask)
                return [f"expected the metadata {shown(expected, mask)}, got {actual}"]
        case "content_type" if found.content_type != expected:
            actual = shown(found.content_type, mask)
            return [f"expected the content type {shown(expected, mask)}, got {actual}"]
    return []
