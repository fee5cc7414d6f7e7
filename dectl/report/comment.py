"""A run as one Markdown document, which a workflow can find again by its first line."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import quote

from dectl.model.diagnostics import Diagnostic, Severity
from dectl.model.stamp import Owner
from dectl.report.diagnostics import diagnostic_lines, with_other_places
from dectl.report.lines import View
from dectl.report.markdown import HasPage, Page, Section, code_span, texts

_LONGEST_MARKER_PART = 500


def comment(
    command: str,
    owner: Owner,
    url: str | None,
    view: View | None,
    diagnostics: Iterable[Diagnostic],
) -> str:
    """Render a result, or the errors of a run that has none."""
    kind = "plan" if command == "diff" else command  # either answers "what will this change?"
    marker = f"<!-- dectl:{_marker_part(kind)}:{_marker_part(str(owner))} -->"
    title = code_span(f"dectl {command}".strip())
    title += f" for {code_span(str(owner))}" if any(owner) else ""
    title += f" on {code_span(url)}" if url else ""
    page = _page(view)
    errors, warnings = _findings(list(diagnostics))
    page = replace(page, sections=(errors, *page.sections, warnings))
    return page.render(f"{marker}\n### {title}")


def _page(view: View | None) -> Page:
    if view is None:
        return Page("Failed.")
    if isinstance(view, HasPage):
        return view.page()
    return Page(sections=[Section("", texts(view.text()))])


def _findings(diagnostics: list[Diagnostic]) -> Iterator[Section]:
    for severity, title in ((Severity.ERROR, "Errors"), (Severity.WARNING, "Warnings")):
        findings = with_other_places(d for d in diagnostics if d.severity is severity)
        lines = []
        for diagnostic, others in findings.items():
            lines += texts(diagnostic_lines(diagnostic, others))
        yield Section(title, lines, count=len(findings))


def _marker_part(text: str) -> str:
    encoded = quote(text, errors="backslashreplace").replace("--", "-%2D")
    return encoded[:_LONGEST_MARKER_PART]
