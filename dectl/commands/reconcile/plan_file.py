"""Saved plans. A plan file holds no objects: only how to plan again, and hashes of the result."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from dectl.engine.applying import stale_plan
from dectl.engine.planning import plan_loaded, with_settings
from dectl.model.address import Address
from dectl.model.diagnostics import DectlError, Location
from dectl.plan.basis import Basis, basis_of, stale_parts
from dectl.plan.change import PlanOptions
from dectl.plan.facts import Traffic
from dectl.plan.plan import Plan
from dectl.saving import save_files
from dectl.workspace.workspace import Workspace

FORMAT = "dectl-plan"
FORMAT_VERSION = 1

_USAGE = "Write one with `dectl plan --out FILE`. To apply one object, use --target."
_TEXT, _TEXT_OR_NULL = {"type": "string"}, {"type": ["string", "null"]}
_OPTIONS = {
    name: {"type": "boolean"} if isinstance(default, bool) else {"type": "array", "items": _TEXT}
    for name, default in asdict(PlanOptions()).items()
}
_HASHES = {"type": "object", "required": ["live", "change"], "additionalProperties": _TEXT}
_PARTS = {
    **dict.fromkeys(("environment", "owner", "url"), _TEXT),
    **dict.fromkeys(("tenant", "commit", "ref"), _TEXT_OR_NULL),
    "variables": {"type": "object", "additionalProperties": _TEXT_OR_NULL},
    "options": {"type": "object", "properties": _OPTIONS, "additionalProperties": False},
    "basis": {"type": "object", "additionalProperties": _HASHES},
}
_PIPELINES = {"type": "array", "items": {"type": "string", "pattern": "^pipeline/."}}
_SCHEMA = {
    "properties": _PARTS | {"busy": _PIPELINES, "failing": _PIPELINES},
    "required": list(_PARTS),
    "additionalProperties": False,
}


@dataclass(frozen=True)
class SavedPlan:
    environment: str
    owner: str
    url: str
    tenant: str | None
    commit: str | None
    ref: str | None
    """The commit to read the files from, if not the working tree."""
    variables: dict[str, str | None]
    """From --var; None for a value that may be a credential, and must be given again."""
    options: PlanOptions
    basis: Basis
    busy: Sequence[str] = ()
    failing: Sequence[str] = ()
    """With `busy`, what the traces showed of the pipelines. It decided which ones go first."""


def write_plan_file(path: Path, workspace: Workspace, plan: Plan, *, from_commit: bool) -> None:
    environment, commit = workspace.environment, plan.desired.commit
    variables = workspace.variables | dict.fromkeys(workspace.credential_variables(plan.desired))
    saved = SavedPlan(
        environment.name,
        str(environment.owner),
        environment.url,
        environment.tenant,
        commit and str(commit),
        commit.sha if commit and from_commit else None,
        variables,
        plan.options,
        basis_of(plan),
        sorted(map(str, plan.facts.traffic.busy)),
        sorted(map(str, plan.facts.traffic.failing)),
    )
    document = {"format": FORMAT, "format_version": FORMAT_VERSION} | asdict(saved)
    try:
        if path.is_file() and path.stat().st_size and FORMAT.encode() not in path.read_bytes()[:40]:
            raise _bad_file(path, "this file is not a plan, so it is not overwritten")
        save_files({path: f"{json.dumps(document, indent=2)}\n".encode()})
    except OSError as failure:
        raise _bad_file(path, f"the plan cannot be saved: {failure.strerror}") from None


def read_plan_file(path: Path) -> SavedPlan:
    from jsonschema import Draft202012Validator  # slow to import

    try:
        document = json.loads(path.read_bytes())
    except OSError as failure:
        raise _bad_file(path, f"the plan cannot be read: {failure.strerror}", _USAGE) from None
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict) and document.keys() >= {"format", "format_version"}:
        if (document.pop("format"), document.pop("format_version")) != (FORMAT, FORMAT_VERSION):
            raise _bad_file(path, "another dectl wrote this plan", "Upgrade dectl, or plan again.")
        if Draft202012Validator(_SCHEMA).is_valid(document):
            options: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in document["options"].items()
            }
            document["options"] = PlanOptions(**options)
            return SavedPlan(**document)
    raise _bad_file(path, "this is not a plan file", _USAGE)


def saved_variables(saved: SavedPlan, given: dict[str, str]) -> dict[str, str]:
    if missing := [
        name for name, value in saved.variables.items() if value is None and name not in given
    ]:
        raise DectlError.of(
            "plan-file",
            f"the plan file leaves out {', '.join(missing)}, which may be a credential",
            hint=f"Pass it again: --var {missing[0]}=VALUE.",
        )
    return {name: value for name, value in saved.variables.items() if value is not None} | given


def resume_plan(workspace: Workspace, saved: SavedPlan) -> Plan:
    """Plan again, and raise unless the result is the plan that was saved."""
    now = workspace.environment
    targets = {
        "owner": (saved.owner, str(now.owner)),
        "url": (saved.url, now.url),
        "tenant": (saved.tenant, now.tenant),
    }
    if differences := [
        f"its {name} was {old}, not {new}" for name, (old, new) in targets.items() if old != new
    ]:
        raise stale_plan(differences)
    workspace.refresh()
    traffic = Traffic(
        *(frozenset(map(Address.parse, names)) for names in (saved.busy, saved.failing))
    )
    options = with_settings(workspace, saved.options)
    loaded = workspace.load_to_apply(saved.ref)
    plan = plan_loaded(workspace, loaded, options, traffic, before_build=True)
    if differences := stale_parts(saved.basis, plan):
        raise stale_plan(differences)
    return plan


def _bad_file(path: Path, message: str, hint: str | None = None) -> DectlError:
    return DectlError.of("plan-file", message, Location(str(path)), hint)
