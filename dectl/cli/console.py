"""Where a run's output goes: results to stdout, everything else to stderr. All is masked."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO, cast

from dectl.cli.process import SafeStream
from dectl.model.diagnostics import DectlError, Diagnostic, Severity, error, warning
from dectl.model.stamp import Owner
from dectl.report import actions
from dectl.report.diagnostics import diagnostic_lines, diagnostics_json, with_other_places
from dectl.report.lines import Line, Style, View
from dectl.workspace.host import Host

if TYPE_CHECKING:
    from dectl.report.progress import OnProgress

FORMAT_VERSION = 1

_CHANGING = ("init", "set", "import", "apply", "rollback", "redrive", "destroy", "forget", "unlock")
_READING = (
    *("plan", "status", "drift", "doctor", "import", "history"),
    *("logs", "traces", "metrics", "dead-letters"),
)
"""The commands that connect to a cluster only to read it."""
_STREAMING = ("dev", "watch")
"""The commands whose JSON is one object a line, even when they fail."""


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


@dataclass(frozen=True)
class Terminal:
    stdin: TextIO = field(default_factory=lambda: sys.stdin)
    stdout: TextIO = field(default_factory=lambda: sys.stdout)
    stderr: TextIO = field(default_factory=lambda: sys.stderr)


class Console:
    def __init__(self, terminal: Terminal, host: Host, output: Format, command: str) -> None:
        environ, self._mask = host.environ, host.mask
        self.output = output
        self.verbose = False
        self.has_result = False
        self.is_only_output = command not in _CHANGING
        """Whether printing is the run's only effect. If so, lost output fails the run."""
        self.only_reads_cluster = command in _READING
        self.is_stream = command in _STREAMING
        self.root = Path()
        """The folder that the files in findings are relative to."""
        self.find_owner: Callable[[], Owner] = lambda: Owner("", "")
        self._command = command
        self._colour = not environ.get("NO_COLOR")
        self._in_actions = environ.get("GITHUB_ACTIONS") == "true"
        self._stdout, self._stderr = SafeStream(terminal.stdout), SafeStream(terminal.stderr)
        self._stdin = terminal.stdin
        self._environ = environ
        self._diagnostics: dict[Diagnostic, None] = {}
        self._target: dict[str, Any] = {}

    @property
    def is_on_screen(self) -> bool:
        """Whether the result goes to a terminal as text."""
        return self.output is Format.TEXT and self._is_screen(self._stdout)

    def announce(self, environment: str, url: str) -> None:
        self._target = {"environment": environment, "url": url}
        self.note(Line(f"Environment {environment}: {url}", Style.DIM))

    def qualify(self, words: str) -> None:
        """Extend the command's name in Markdown, so that it gets a PR comment of its own."""
        self._command += f" {words}"

    def note(self, *lines: Line) -> None:
        self._write(self._stderr, lines)

    def tell(self, text: str) -> None:
        self.note(Line(text, Style.DIM))

    def trace(self, text: str) -> None:
        if self.verbose:
            self.tell(text)

    def diagnose(self, diagnostics: Iterable[Diagnostic]) -> None:
        """Show the diagnostics that were not shown before. Notes need -v."""
        new = dict.fromkeys(
            diagnostic
            for diagnostic in diagnostics
            if diagnostic not in self._diagnostics
            and (self.verbose or diagnostic.severity is not Severity.NOTE)
        )
        self._diagnostics |= new
        for diagnostic, others in with_other_places(new).items():
            self.note(*diagnostic_lines(diagnostic, others))
        if self._in_actions:
            checkout = Path(self._environ.get("GITHUB_WORKSPACE") or self.root)
            for diagnostic in new:
                self._stderr.write(actions.annotation(self._mask(diagnostic), self.root, checkout))

    def preview(self, view: View) -> None:
        """Show a plan before the result: on stdout as text, but on stderr with JSON or Markdown."""
        self._write(self._stdout if self.output is Format.TEXT else self._stderr, view.text())

    def stream(self, view: View) -> bool:
        """Write one entry of a stream, and return whether stdout still works."""
        if self.output is Format.JSON:
            self._send_json({"format_version": FORMAT_VERSION, **view.json()}, indent=None)
        else:
            self._write(self._stdout, view.text())
        return self._stdout.failure is None

    def result(self, view: View | None) -> None:
        """Write the run's one result; None if it failed before it had one."""
        self.has_result = True
        if self._in_actions and (summary := self._environ.get("GITHUB_STEP_SUMMARY")):
            self._append_summary(Path(summary), view)
        if self.output is Format.JSON:
            document = {
                "format_version": FORMAT_VERSION,
                **self._target,
                "diagnostics": diagnostics_json(self._diagnostics),
                **(view.json() if view else {}),
            }
            self._send_json(document, indent=None if self.is_stream else 2)
        elif self.output is Format.MARKDOWN:
            self._send(self._stdout, self._markdown(view))
        elif view:
            self._write(self._stdout, view.text())

    def failed_to_print(self) -> bool:
        """Report a failed write to stdout, and return whether that fails the run."""
        if (failure := self._stdout.failure) is None:
            return False
        message = f"cannot write to standard output: {failure.strerror}"
        if not self.is_only_output:
            hint = "The work went on without it, and the exit code says how it ended."
            self.diagnose([warning("output-lost", message, hint=hint)])
        elif not isinstance(failure, BrokenPipeError):  # `dectl plan | head` needs no comment
            self.diagnose([error("output-lost", message)])
        return self.is_only_output

    def confirm(self, question: str, word: str | None = None) -> None:
        """Ask a question, and raise unless the user types yes, or `word` if one is given."""
        if not self._stdin.isatty():
            hint = "Pass --yes to go ahead without being asked."
            raise DectlError.of("not-confirmed", "there is no terminal to confirm on", hint=hint)
        self._stderr.write(f"\n{question} Type {word or 'yes'} to go ahead: ")
        if self._stdout.failure or self._stderr.failure:
            raise DectlError.of("not-confirmed", "what to confirm could not be shown")
        answer = self._stdin.readline().strip()
        if not (answer == word if word else answer.lower() in ("yes", "y")):
            raise DectlError.of("not-confirmed", "cancelled; nothing was changed")

    @contextmanager
    def progress(self, now: Callable[[], float]) -> Iterator["OnProgress"]:
        from dectl.report.progress import ProgressLog, live_progress

        stream = self._stderr
        if self._is_screen(stream) and not self.verbose and not self._environ.get("CI"):
            with live_progress(cast("TextIO", stream), now, colour=self._colour) as show:
                yield lambda event: show(self._mask(event))
        else:
            yield ProgressLog(self.note, now)

    def _markdown(self, view: View | None) -> str:
        from dectl.report.comment import comment

        url = self._target.get("url")
        return self._mask(comment(self._command, self.find_owner(), url, view, self._diagnostics))

    def _append_summary(self, path: Path, view: View | None) -> None:
        try:
            with path.open("a", encoding="utf-8") as summary:
                summary.write(self._markdown(view) + "\n")
        except OSError as failure:  # the work is done, and its exit code must say so
            self.diagnose([warning("job-summary", f"cannot write {path}: {failure.strerror}")])

    def _is_screen(self, stream: SafeStream) -> bool:
        return stream.isatty() and self._environ.get("TERM") != "dumb"

    def _write(self, stream: SafeStream, lines: Iterable[Line]) -> None:
        colour = self._is_screen(stream) and self._colour
        masked = map(self._mask, lines)
        self._send(stream, "".join(f"{line.render(colour=colour)}\n" for line in masked))

    def _send_json(self, document: Mapping[str, Any], indent: int | None) -> None:
        text = json.dumps(self._mask(document), indent=indent) + "\n"
        self._stdout.write(actions.inert_json(text) if self._in_actions else text)

    def _send(self, stream: SafeStream, text: str) -> None:
        stream.write(actions.inert(text) if self._in_actions else text)
