"""Combines the layers of variables with the values of `--var`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dectl.model.diagnostics import DectlError, Diagnostic, Severity, warning
from dectl.model.files.desired import DocumentPath
from dectl.project.documents.files import Written, raise_findings
from dectl.project.documents.parsing import NO_BREAK_SPACE, read_scalar
from dectl.project.limits import Budget
from dectl.project.templates.rendering import is_template, render
from dectl.project.templates.values import Variables

_BUILT_IN = "environment"


class Located(NamedTuple):
    """A variable's value or a whole layer of variables, and where it is written."""

    value: Any
    written: Written
    at: DocumentPath


class CombinedVariables(NamedTuple):
    values: Variables
    files: Mapping[str, str]
    """For each variable that did not come from the command line, the file that sets it."""
    diagnostics: tuple[Diagnostic, ...]


def combine(
    layers: Sequence[Located], overrides: Mapping[str, str], environment: str | None
) -> CombinedVariables:
    """Merge the layers, then fill in the variables that are templates, in written order."""
    given = typed_variables(overrides)
    fixed = {key: value for key, value in given.items() if "." not in key}
    fixed |= {_BUILT_IN: environment} if environment else {}
    declared: dict[str, Located] = {}
    diagnostics = []
    for layer in layers:
        for key, value in layer.value.items():
            setting = Located(value, layer.written, (*layer.at, key))
            if key == _BUILT_IN and value != environment:
                diagnostics.append(_built_in_warning(setting))
            elif key not in fixed and (value is not None or key not in declared):
                diagnostics += _check_variable(key, setting, declared.get(key))
                declared[key] = setting

    templates = {key: declared[key] for key in declared if is_template(repr(declared[key].value))}
    values = {key: declared[key].value for key in declared if key not in templates} | fixed
    dotted_overrides = {key: value for key, value in given.items() if "." in key}

    def override(name: str) -> None:
        for key, value in dotted_overrides.items():
            first, *steps = key.split(".")
            if first == name:
                values[name] = with_value(values.get(name), steps, value, key)

    for name in {key.partition(".")[0] for key in dotted_overrides} - templates.keys():
        override(name)
    budget = Budget()
    for name, (template, written, at) in templates.items():
        values[name], findings = render(template, values, at, budget, source_tag_under=())
        raise_findings(written, findings)
        override(name)
    files = {key: setting.written.file.path for key, setting in declared.items()}
    return CombinedVariables(values, files, tuple(diagnostics))


def typed_variables(texts: Mapping[str, str]) -> dict[str, Any]:
    """Read `--var` values as unquoted scalars, except that none is ever null."""
    return {
        key: text if (value := read_scalar(text)) is None else value for key, text in texts.items()
    }


def with_value(current: Any, steps: Sequence[str], value: Any, key: str) -> Any:
    """A copy of the variable `current` with the entry at `steps` set to `value`.

    `key` is the dotted name as the user typed it, for messages.
    """
    new = {} if steps else value
    if not all(steps):
        raise DectlError.of("bad-variable", f'"{key}" is not a variable that can be set')
    if current is not None and any(
        isinstance(current, shape) != isinstance(new, shape) for shape in (dict, list)
    ):
        message = f"setting {key} would change the variable's shape"
        hint = "Use KEY.PART for one entry of a map; edit a list in its file."
        raise DectlError.of("bad-variable", message, hint=hint)
    if not steps:
        return value
    entries = current or {}
    return entries | {steps[0]: with_value(entries.get(steps[0]), steps[1:], value, key)}


def _check_variable(name: str, setting: Located, earlier: Located | None) -> Iterator[Diagnostic]:
    """Report a variable that drops an earlier map's keys, or has an unusable name or value."""
    value, written, at = setting
    if earlier and not is_template(value) and (lost := list(_lost_keys(earlier.value, value))):
        was = earlier.written.locate(earlier.at)
        message = f"{name} replaces the map at {was} whole, which drops {', '.join(lost)}"
        hint = "Repeat the keys that should stay."
        yield Diagnostic(Severity.NOTE, "map-replaced", message, written.locate(at), hint)
    if "." in name:
        message = f"no template can read {name}: in a file, a dot does not reach into a map"
        yield warning("unused-variable", message, written.locate(at), "Write the map out.")
    if not name.isprintable():
        message = f"no template can read {name!a}: the name holds an invisible character"
        yield warning("unused-variable", message, written.locate(at), "Type the name again.")
    if isinstance(value, str) and value != value.strip(NO_BREAK_SPACE):
        message = f"{name} begins or ends with a no-break space (U+00A0)"
        yield warning("no-break-space", message, written.locate(at), "Delete it.")


def _lost_keys(old: Any, new: Any) -> Iterator[str]:
    """The dotted keys that have a value in the map `old`, but not in `new`."""
    if not isinstance(old, dict):
        return
    kept = new if isinstance(new, dict) else {}
    for key, value in old.items():
        if kept.get(key) is not None:
            yield from (f"{key}.{part}" for part in _lost_keys(value, kept[key]))
        elif value is not None:
            yield key


def _built_in_warning(setting: Located) -> Diagnostic:
    message = f"{_BUILT_IN} is always the environment's name, so this value is not used"
    location = setting.written.locate(setting.at)
    return warning("unused-variable", message, location, "Give the variable another name.")
