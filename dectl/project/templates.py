"""Templates work on parsed values, so no variable can change the structure of a file."""

from collections.abc import Mapping
from typing import Any

from dectl.model.desired import DocumentPath
from dectl.project.findings import Finding

UNDEFINED_VARIABLE = "undefined-variable"

Variables = Mapping[str, Any]


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def escape(text: str) -> str:
    """Spell text so that it renders as itself."""
    if not is_template(text):
        return text
    if "endraw" in text or "\r" in text:  # neither survives a raw block
        return f"{{{{ {text!r} }}}}"
    return f"{{% raw %}}{text}{{% endraw %}}"


def render(value: Any, variables: Variables, at: DocumentPath = ()) -> tuple[Any, list[Finding]]:
    """Fill in every template under `value`; one that fails stays as written."""
    findings: list[Finding] = []

    def fill(value: Any, path: DocumentPath) -> Any:
        if isinstance(value, dict):
            return {key: fill(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [fill(item, (*path, index)) for index, item in enumerate(value)]
        if not is_template(value):
            return value
        from dectl.project import sandbox  # jinja2 is slow to import

        try:
            return sandbox.evaluate(value, variables)
        except sandbox.UnsetVariableError as unset:
            findings.append(Finding(path, UNDEFINED_VARIABLE, str(unset), unset.hint(variables)))
        except Exception as problem:  # an expression can raise whatever Python can
            hint = "For literal braces, write {% raw %}...{% endraw %}."
            findings.append(Finding(path, "bad-template", f'the template fails: "{problem}"', hint))
        return value

    return fill(value, at), findings


def as_text(value: object) -> str:
    """Spell a scalar as YAML does."""
    return str(value).lower() if isinstance(value, bool) else str(value)
