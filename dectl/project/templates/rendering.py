"""Fills in templates. They work on parsed values, so a variable cannot inject YAML."""

from typing import Any

from dectl.model.files.desired import DocumentPath
from dectl.model.masking import map_leaves
from dectl.project.findings import Finding
from dectl.project.limits import TOO_LARGE, Budget, TooLargeError
from dectl.project.templates.source_tag import awaits_source_tag, misplaced
from dectl.project.templates.values import BadTemplateError, Variables

UNDEFINED_VARIABLE = "undefined-variable"


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def escape(text: str) -> str:
    """Wrap a text that looks like a template, so that it renders as itself."""
    if not is_template(text):
        return text
    if "endraw" in text or "\r" in text:  # neither survives a raw block
        return f"{{{{ {text!r} }}}}"
    return f"{{% raw %}}{text}{{% endraw %}}"


def escape_all(value: Any) -> Any:
    """`escape` every text under `value`."""
    return map_leaves(value, lambda _, leaf: escape(str(leaf)) if isinstance(leaf, str) else leaf)


def render(
    value: Any,
    variables: Variables,
    at: DocumentPath = (),
    budget: Budget | None = None,
    *,
    source_tag_under: DocumentPath | None = None,
) -> tuple[Any, list[Finding]]:
    """Fill in every template under `value`. One that fails stays as written, with a finding.

    A result may hold the source tag only at or below the path `source_tag_under`.
    """
    findings: list[Finding] = []
    budget = budget or Budget()

    def fill(value: Any, path: DocumentPath) -> Any:
        if isinstance(value, dict):
            return {key: fill(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [fill(item, (*path, index)) for index, item in enumerate(value)]
        if not is_template(value) or is_too_large(findings):
            return value
        from dectl.project.templates import sandbox  # jinja2 is slow to import

        try:
            result = sandbox.evaluate(value, variables, budget)
            may_hold_tag = path[: len(source_tag_under or ())] == source_tag_under
            if may_hold_tag or not awaits_source_tag(result):
                return result
            findings.append(misplaced(path))
        except TooLargeError as limit:
            findings.append(too_large(path, limit))
        except sandbox.UnsetVariableError as unset:
            findings.append(Finding(path, UNDEFINED_VARIABLE, *unset.args))
        except BadTemplateError as problem:
            findings.append(Finding(path, "bad-template", *problem.args))
        except Exception as problem:  # an expression can raise whatever Python can
            hint = "For literal braces, write {% raw %}...{% endraw %}."
            findings.append(Finding(path, "bad-template", f'the template fails: "{problem}"', hint))
        return value

    return fill(value, at), findings


def too_large(path: DocumentPath, limit: TooLargeError) -> Finding:
    """The finding for a limit that was exceeded at `path`."""
    return Finding(path, TOO_LARGE, str(limit), "Make it smaller, or split the project.")


def is_too_large(findings: list[Finding]) -> bool:
    """Whether rendering exceeded a limit. It stops there, so that is the last finding."""
    return bool(findings) and findings[-1].code == TOO_LARGE
