"""Reads a file into documents, explains its syntax errors, and maps a path to its line."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import yaml

from dectl.git import Source
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError, Diagnostic, Location
from dectl.model.files.desired import DocumentPath
from dectl.model.masking import MASK
from dectl.project import limits
from dectl.project.documents import parsing
from dectl.project.documents.aliases import as_written
from dectl.project.documents.placeholders import as_template
from dectl.project.documents.sensitive import mentions_credential, sensitive_scalars
from dectl.project.findings import Finding, root_causes

EXCLUDE_HINT = (
    "If this file is not for DataEngine, exclude it in dectl.yaml; `dectl init` writes one."
)

_CHECK_THE_SYNTAX = (
    "Check the indentation, and quote values that hold YAML's own signs, such as * { or :."
)
# Without libyaml, the parser's messages end with a piece of the file, which may be a secret.
_QUOTED_TEXT = re.compile(r"(alias|anchor|handle|character|found|got) ['\"].*")
_LONGEST_QUOTE = 1_000
_DEFINITION_KEY = re.compile(
    r"\b(function_deployments|artifact_source|source_bucket(_name)?|cron_schedule|environments)\"?:"
)
_NO_BREAK_SPACE_AS_SYNTAX = re.compile(r"[ -]*(\w+: *)?\N{NO-BREAK SPACE}")
_LINE_ENTRY = re.compile(r"[ -]*+(?P<key>[\w-]+: )?(?P<value>.*?)(?: #.*)?", re.DOTALL)
# Values that YAML takes for its own syntax, each with an example of how to quote it.
_NEEDS_QUOTES = (
    (re.compile(r"\*[/ ].*"), 'cron_schedule: "*/5 * * * *"'),
    (re.compile(r"\{[{%].*"), 'key: "{{ name }}"'),
    (re.compile(r"\A\[(?=.*[${]\{)[^\"']*\]"), 'key: ["{{ name }}-a"]'),
)
_ESCAPED_EMOJI = re.compile(r"(?<!\\)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


@dataclass(frozen=True)
class File:
    """The text of a parsed file, and what is needed to point at its lines."""

    path: str
    text: str

    @cached_property
    def roots(self) -> list[yaml.Node]:
        """The YAML nodes of each document.

        They are parsed again on demand, since they take much memory and few files need them.
        """
        return parsing.compose(self.text)

    @cached_property
    def sensitive(self) -> set[yaml.Node]:
        """The nodes that may hold a credential, and so must not be quoted."""
        return sensitive_scalars(self.roots)

    @cached_property
    def _quotable_lines(self) -> dict[int, str]:
        """The lines that a diagnostic may quote, by their index."""
        lines = dict(enumerate(self.text.splitlines()))
        for node in self.sensitive:
            for index in range(node.start_mark.line, node.end_mark.line + 1):
                lines.pop(index, None)
        return {
            index: line.strip()
            for index, line in lines.items()
            if line and len(line) <= _LONGEST_QUOTE
        }

    @cached_property
    def children(self) -> Callable[[yaml.Node], dict[str | int, tuple[yaml.Node, yaml.Node]]]:
        """A cached function from a node to its key and value nodes, by key or index."""
        return cache(lambda node: dict(_children(node)))

    def locate(self, node: yaml.Node) -> Location:
        """A node's location, with the text of its line unless that may hold a credential."""
        line = self._quotable_lines.get(node.start_mark.line)
        source = line if line and not mentions_credential(line) else None
        return Location(self.path, node.start_mark.line + 1, source)


@dataclass(frozen=True)
class Written:
    """One document as it is written in its file, with its templates not filled in."""

    file: File
    index: int
    """Its position in the file, counting empty documents too."""
    value: Any
    findings: tuple[Finding, ...]
    """The problems that the parser noticed, such as a duplicate key."""

    def nodes_at(self, path: DocumentPath) -> tuple[yaml.Node, yaml.Node]:
        """The key and value nodes at `path`, or at its nearest parent that the file has."""
        key = value = self.file.roots[self.index]
        for step in as_written(self.value, path):
            if (child := self.file.children(value).get(step)) is None:
                break
            key, value = child
        return key, value

    def locate(self, path: DocumentPath) -> Location:
        return self.file.locate(self.nodes_at(path)[0])

    def diagnose(self, finding: Finding) -> Diagnostic:
        """Give a finding its file and line, and mask what it quotes if that is sensitive."""
        key, value = self.nodes_at(finding.path)
        message = finding.message
        if self.file.sensitive & {key, value}:
            message = re.sub(r'".*"', MASK, message, flags=re.DOTALL)
        location = self.file.locate(key)
        hint = finding.hint
        if finding.code == "unquoted-template" and location.source:
            hint = quoting_hint(location.source, may_quote=True) or hint
        return Diagnostic(finding.severity, finding.code, message, location, hint)


def raise_findings(written: Written, findings: Iterable[Finding]) -> None:
    """Raise `DectlError` with the findings, if there are any."""
    if causes := root_causes(findings):
        raise DectlError(dict.fromkeys(map(written.diagnose, causes)))


def _children(node: yaml.Node) -> Iterator[tuple[str | int, tuple[yaml.Node, yaml.Node]]]:
    """Yield each key or index below a node, with its key and value nodes.

    Keys that `<<` merges in come first, so that in a dict the mapping's own keys win.
    """
    if isinstance(node, yaml.SequenceNode):
        yield from enumerate(zip(node.value, node.value, strict=True))
    elif isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            if key.value == parsing.MERGE_KEY:
                for base in value.value[::-1] if isinstance(value, yaml.SequenceNode) else [value]:
                    yield from _children(base)
        yield from ((k.value, (k, v)) for k, v in node.value if isinstance(k.value, str))


def read_documents(
    source: Source, path: str, *, is_secret: bool = False, reader: parsing.NodeReader | None = None
) -> list[Written]:
    """Read and parse a file. With `is_secret`, a syntax error quotes nothing from it."""
    try:
        return parse_documents(path, source.read(path), is_secret=is_secret, reader=reader)
    except FileNotFoundError:
        raise DectlError.of("missing-file", f"{path} does not exist", Location(path)) from None


def parse_documents(
    path: str, data: bytes, *, is_secret: bool = False, reader: parsing.NodeReader | None = None
) -> list[Written]:
    """Parse a file, leaving out its empty documents."""
    text = decode(path, data)
    if path.endswith(".json"):  # JSON escapes an emoji as two halves, which libyaml refuses
        text = _ESCAPED_EMOJI.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    file = File(path, text)
    reader = reader or parsing.NodeReader()
    try:
        documents = [reader.read(node) for node in parsing.compose(file.text)]
    except yaml.YAMLError as problem:
        raise _syntax_error(file, problem, is_secret=is_secret) from None
    except (limits.TooLargeError, RecursionError):
        message = (
            f"the file holds over {limits.MAX_NODES:,} values or {limits.MAX_DEPTH} levels,"
            " once its aliases are expanded"
        )
        hint = None if is_secret else EXCLUDE_HINT
        raise DectlError.of("too-large", message, Location(path), hint) from None
    return [
        Written(file, index, value, findings)
        for index, (value, findings) in enumerate(documents)
        if value is not None
    ]


def decode(path: str, data: bytes) -> str:
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as problem:
        location = Location(path, problem.object.count(b"\n", 0, problem.start) + 1)
        hint = "Save it as UTF-8."
        raise DectlError.of("bad-encoding", "the file is not UTF-8", location, hint) from None


def is_case_file(path: str) -> bool:
    return path.startswith("tests/") and path.lower().endswith((".test.yaml", ".test.yml"))


def looks_like_definition(text: str) -> bool:
    """Whether a text has a key that is typical of dectl's files. It need not be valid YAML."""
    return bool(_DEFINITION_KEY.search(text))


def _syntax_error(file: File, problem: yaml.YAMLError, *, is_secret: bool) -> DectlError:
    """Turn a parser's error into one with a line and a hint, without revealing a secret."""
    exclude_hint = None if is_secret or file.path == CONFIG_FILE else EXCLUDE_HINT
    if not isinstance(problem, yaml.MarkedYAMLError) or problem.problem_mark is None:
        message = "the file holds a control character, which YAML does not allow"
        return DectlError.of("yaml-syntax", message, Location(file.path), exclude_hint)
    lines = file.text.splitlines()
    index = min(problem.problem_mark.line, len(lines) - 1)
    index, hint = _likely_cause(lines, index)
    is_definition = looks_like_definition(file.text) or is_case_file(file.path)
    # In a file that does not parse, any line could hold a secret. So only dectl's own files are
    # quoted, and only if they mention no credential.
    quotable = is_definition and not is_secret and not mentions_credential(file.text)
    if "\t" not in lines[index]:
        hint = quoting_hint(lines[index], may_quote=quotable) or hint
    location = Location(file.path, index + 1, lines[index].strip() if quotable else None)
    cause = problem.problem if quotable else _QUOTED_TEXT.sub(r"\1", problem.problem or "")
    if exclude_hint and not is_definition:
        hint = f"{hint}\n{exclude_hint}" if hint else exclude_hint
    message = f"the file is not valid YAML: {cause}"
    return DectlError.of("yaml-syntax", message, location, hint or _CHECK_THE_SYNTAX)


def _likely_cause(lines: list[str], index: int) -> tuple[int, str | None]:
    """The line that probably caused a syntax error noticed at `index`, and a fix if known."""
    if "\t" in lines[index]:
        return index, "Indent with spaces, not tabs."
    if lines[index].startswith("```"):
        return index, "Remove the Markdown fences (```) around the YAML."
    # YAML reads a no-break space as text, so the parser fails only on a later line.
    for earlier, line in enumerate(lines[: index + 1]):
        if _NO_BREAK_SPACE_AS_SYNTAX.match(line):
            return earlier, "This line holds a no-break space (U+00A0). Type a plain space."
    return index, None


def quoting_hint(line: str, *, may_quote: bool) -> str | None:
    """A hint for a line whose value needs quotes, or None if it needs none.

    With `may_quote`, the hint shows the line fixed. Otherwise it shows an example, since the line
    could hold a secret.
    """
    entry = _LINE_ENTRY.fullmatch(" ".join(line.split()))
    for pattern, example in _NEEDS_QUOTES:
        if entry and pattern.fullmatch(entry["value"]):
            fixed = (entry["key"] or "- ") + _quoted(entry["value"]) if may_quote else example
            advice = " Set the variable under vars." if "${" in entry["value"] else ""
            return f"Put it in quotes: `{fixed}`.{advice}"
    return None


def _quoted(value: str) -> str:
    if value.startswith("["):
        items = [as_template(item.strip()) for item in value[1:-1].split(",")]
        return json.dumps(items, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False)
