"""`init`: the files that make a folder a project. It adds what is missing and changes nothing."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path

from dectl.commands.init.existing_code import ExistingCode, connect_existing_code
from dectl.commands.init.github import Ci, CiOptions, plan_workflows
from dectl.commands.init.scaffold import starter
from dectl.commands.init.survey import Survey, survey
from dectl.git.source import CONFIG_FILE
from dectl.local.fixture import fixture_text
from dectl.model.diagnostics import DectlError, Diagnostic, Location, has_errors, warning
from dectl.project import Project, dump
from dectl.project.checks.editor_schema import editor_schema
from dectl.project.checks.schemas import KINDS
from dectl.project.config import Config
from dectl.project.editing.overlay import Overlay
from dectl.saving import save_files
from dectl.workspace.workspace import Workspace

# A .gitignore is never edited, so the state folder also gets one of its own.
_IGNORES = {".gitignore": ".dectl/\n", ".dectl/.gitignore": "*\n"}


@dataclass(frozen=True)
class Initialised:
    written: list[str]
    """From the top of the repository if workflows were asked for, else from the project."""
    kept: list[str]
    excluded: dict[str, str]
    found: dict[str, str]
    """Where the code was found, for each function that got a file."""
    ci: Ci | None
    diagnostics: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class _Draft:
    files: dict[str, str] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)
    diagnostics: tuple[Diagnostic, ...] = ()


def init(
    workspace: Workspace,
    url: str | None = None,
    tenant: str | None = None,
    ci_options: CiOptions | None = None,
) -> Initialised:
    """`url` and `tenant` give a new project a `prod` environment."""
    _check_options(workspace, url, tenant, ci_options)
    root, surveyed = workspace.root, survey(workspace.tree)
    draft = _Draft() if workspace.project.has_config else _new_project(root, surveyed, url, tenant)
    tree = Overlay(root, {path: text.encode() for path, text in draft.files.items()})
    fixtures = _missing_fixtures(tree, workspace.variables)
    # In a project that exists, --ci asks for workflows alone.
    wants_code = not (ci_options and workspace.project.has_config)
    code = _existing_code(tree, workspace.variables) if wants_code else ExistingCode()
    tree = Overlay(root, {path: text.encode() for path, text in (draft.files | code.files).items()})
    ci = plan_workflows(workspace, tree, ci_options) if ci_options else None

    schemas = {starter.schema_path(kind): _json(editor_schema(kind)) for kind in KINDS}
    settings = {starter.SETTINGS_FILE: _json(starter.editor_settings(surveyed.kinds))}
    own = draft.files | code.files | fixtures.files | schemas | settings | _IGNORES
    top, workflows = (ci.top, ci.files) if ci else (root, {})
    folder = root.relative_to(top)
    files = workflows | {(folder / path).as_posix(): text for path, text in own.items()}
    written = [path for path in files if not os.path.lexists(top / path)]
    save_files({top / path: files[path].encode() for path in written})
    diagnostics = (
        *draft.diagnostics,
        *dict.fromkeys([*fixtures.diagnostics, *code.diagnostics]),
        *_differing(top, workflows),
        *_differing(root, schemas),
        *_editor_not_set_up(root),
        *(ci.diagnostics if ci else ()),
    )
    kept = [path for path in files if path not in written]
    return Initialised(written, kept, draft.excluded, code.found, ci, diagnostics)


def _check_options(
    workspace: Workspace, url: str | None, tenant: str | None, ci: CiOptions | None
) -> None:
    if workspace.project.has_config and (url or tenant):
        message = f"--url and --tenant are for a new project, and {CONFIG_FILE} exists"
        raise DectlError.of("usage", message, hint="Add the environment to that file.")
    if tenant and not url:
        raise DectlError.of("usage", "--tenant needs --url")
    if ci and not url and not workspace.project.has_config:
        message = f"there is no {CONFIG_FILE} in {workspace.root} to name the cluster for CI"
        hint = "Add --url https://HOST --tenant NAME to have one written, or pass -C DIR."
        raise DectlError.of("no-project", message, hint=hint)


def _new_project(root: Path, surveyed: Survey, url: str | None, tenant: str | None) -> _Draft:
    is_empty = not any(surveyed.kinds.values()) and not surveyed.diagnostics
    examples = starter.objects() if is_empty else {}
    names = chain(["sim.yaml"], (f"sim-{number}.yaml" for number in count(2)))
    fixture = next(name for name in names if not os.path.lexists(root / name))
    local: dict[str, object] = {"url": "sim:.dectl/local.db", "fixture": fixture}
    prod: dict[str, object] = {"url": url, "tenant": tenant} if tenant else {"url": url}
    if is_empty:
        local |= starter.LOCAL
        prod |= starter.PROD
    settings = {
        "project": re.sub(r"[^\w.-]+", "-", root.name).strip("-") or "project",
        "default_environment": "local",
        "exclude": list(surveyed.excluded),
        "vars": starter.VARIABLES if is_empty else None,
        "environments": {"local": local} | ({"prod": prod} if url else {}),
    }
    config = dump([{key: value for key, value in settings.items() if value}])
    files = {CONFIG_FILE: starter.modeline("dectl", CONFIG_FILE) + config}
    files |= {path: text for path, text in examples.items() if not os.path.lexists(root / path)}
    return _Draft(files, surveyed.excluded, surveyed.diagnostics)


def _missing_fixtures(tree: Overlay, variables: dict[str, str]) -> _Draft:
    """Draft each missing fixture. With errors in the files, it could list the wrong objects."""
    config = Config.read(tree)
    project = Project(tree, config)
    files: dict[str, str] = {}
    diagnostics: list[Diagnostic] = []
    for name, section in config.settings["environments"].items():
        path = section.get("fixture")
        if not path or os.path.lexists(tree.root / path):
            continue
        if not (tree.root / path).resolve().is_relative_to(tree.root):
            message = f"the fixture {path} is outside the project, and was not written"
            diagnostics.append(warning("missing-file", message, Location(CONFIG_FILE)))
            continue
        loaded = project.load(project.environment(name, variables))
        diagnostics += loaded.diagnostics
        if not has_errors(loaded.diagnostics):
            files[path] = fixture_text(loaded.desired)
    return _Draft(files, diagnostics=tuple(diagnostics))


def _existing_code(tree: Overlay, variables: dict[str, str]) -> ExistingCode:
    project = Project.open(tree)
    try:
        environment = project.environment(None, variables)
    except DectlError:  # there is no default environment, or it needs a --var
        return ExistingCode()
    return connect_existing_code(project, environment)


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def _text_of(file: Path) -> str:
    return file.read_text("utf-8", errors="replace") if file.is_file() else ""


def _differing(folder: Path, files: dict[str, str]) -> Iterator[Diagnostic]:
    message = "this file differs from what init would write, and was left as it is"
    hint = "Delete it to have it written again."
    for path, text in files.items():
        if _text_of(folder / path) != text:
            yield warning("file-exists", message, Location(path), hint)


def _editor_not_set_up(root: Path) -> Iterator[Diagnostic]:
    if starter.schema_path("pipeline") not in _text_of(root / starter.SETTINGS_FILE):
        message = "this file was left as it is, so it does not point the editor at the schemas"
        hint = f'Add "yaml.schemas": {{"./{starter.schema_path("pipeline")}": ["pipeline.yaml"]}}.'
        yield warning("file-exists", message, Location(starter.SETTINGS_FILE), hint)
