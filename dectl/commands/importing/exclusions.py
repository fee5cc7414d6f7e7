"""Warning that an import leaves an environment with files for objects that it may not want."""

import re
from collections.abc import Collection, Iterator, Sequence

from dectl.git.source import CONFIG_FILE
from dectl.model.address import Address, listed
from dectl.model.diagnostics import DectlError, Diagnostic, warning
from dectl.model.files.desired import Desired
from dectl.project.config import Config
from dectl.project.editing.writing import dump_inline
from dectl.project.objects.discovery import find_files
from dectl.project.templates.rendering import is_template
from dectl.workspace.workspace import Workspace


def files_without_live_objects(desired: Desired, tenant: Collection[Address]) -> list[str]:
    """Return the files that declare only objects which the tenant lacks."""
    files = {address: declared.location.file for address, declared in desired.objects.items()}
    return sorted(set(files.values()) - {files[address] for address in files if address in tenant})


def unwanted_creates(
    workspace: Workspace, new_files: Sequence[str], absent_files: Sequence[str]
) -> Iterator[Diagnostic]:
    """Warn for each environment whose next apply may create another tenant's objects.

    Other environments may read the `new_files`. This one reads the `absent_files`, whose objects
    its tenant lacks. Previews are left out, because creating copies is their job.
    """
    if not (new_files or absent_files):
        return
    config, own = Config.read(workspace.tree), workspace.environment.name
    sections = config.settings["environments"]
    others = [n for n in sections if n != own and not is_template(sections[n].get("name_prefix"))]
    if not others:
        return
    unwanted = {name: _read_by(workspace, name, new_files) for name in others}
    unwanted[own] = list(absent_files)
    for name, files in unwanted.items():
        if not files:
            continue
        message = (
            f"{name} reads {listed(files)}, whose objects its tenant lacks: an apply creates them"
            if name == own
            else f"{name} will read {listed(files)} too: an apply creates what its tenant lacks"
        )
        lines = [f"To prevent that, set this under the environment {name} in {CONFIG_FILE}:"]
        lines.append(_exclude_line(config, name, files))
        for heir in unwanted:
            if not unwanted[heir] and _inherits_exclude(config, heir, name):
                lines.append(f"{heir} would inherit that list, so set this under {heir}:")
                lines.append(_exclude_line(config, heir, ()))
        yield warning("would-create", message, hint="\n".join(lines))


def _read_by(workspace: Workspace, name: str, files: Sequence[str]) -> list[str]:
    """Return the files that an environment's `include` and `exclude` let through."""
    try:
        environment = workspace.project.environment(name, workspace.variables)
    except DectlError:  # it needs a --var, so it may read any of them
        return list(files)
    found = find_files(files, environment.include, environment.exclude, (), ())
    return [path for path, skip_reason in found if skip_reason is None]


def _exclude_line(config: Config, name: str, files: Sequence[str]) -> str:
    """Return an environment's whole `exclude` setting, with these files added."""
    escaped = (re.sub(r"([*?[\\])", r"\\\1", path) for path in files)
    # A pattern without a slash would match in every folder.
    patterns = [path if "/" in path else f"/{path}" for path in escaped]
    present = config.settings["environments"][name].get("exclude", ())
    return f"  exclude: {dump_inline([*present, *patterns])}"


def _inherits_exclude(config: Config, heir: str, ancestor: str) -> bool:
    for name in config.written.lineages[heir]:
        if name == ancestor:
            return True
        if "exclude" in config.written.sections[name]:
            break
    return False
