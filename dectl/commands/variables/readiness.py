"""`--require-ready`: whether an environment runs a variable's value now, and runs it well."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from dectl.commands.variables.variables import values_in
from dectl.engine.planning import survey
from dectl.engine.status import ObjectStatus, status_of
from dectl.model.address import Address, Kind
from dectl.model.cluster.health import Condition
from dectl.model.diagnostics import DectlError, Diagnostic, error, warning
from dectl.model.files.desired import Desired
from dectl.model.forms.shapes import value_at
from dectl.plan.between import changes_between
from dectl.workspace.logins import Logins
from dectl.workspace.workspace import Workspace


def prove_ready(target: Workspace, source: str, keys: Sequence[str]) -> dict[str, list[Address]]:
    """Return the pipelines of `source` that run each key's value; raise unless all do, and well."""
    if not keys:
        message = f"no variable that feeds an image tag differs from {source}, so none was checked"
        hint = f"Name the keys, or use `dectl status -e {source} --check`."
        raise DectlError.of("affects-nothing", message, hint=hint)
    values = values_in(target, source, keys)
    with target.sibling(source) as there:
        desired = there.load().desired
        affected = {
            key: _affected(there, desired, _other_values(key, value, target))
            for key, value in values.items()
        }
        pipelines = {
            key: sorted(a for a in addresses if a.kind is Kind.PIPELINE and a in desired.objects)
            for key, addresses in affected.items()
        }
        _refuse(source, [_unproven(key, source) for key in values if not pipelines[key]])
        wanted = set[Address]().union(*affected.values())
        logins = Logins((target.environment, there.environment), there.host.environ)
        if refusal := logins.refusal(there.environment):
            raise refusal
        there.host.tell(f"Checking {source}: {there.environment.url}")
        statuses = status_of(there, survey(there, desired), only=wanted, check=True)
    faults = []
    for status in statuses:
        if fault := _why_unproven(status):
            decided_by = ", ".join(key for key in affected if status.address in affected[key])
            faults.append(error("not-ready", f"{decided_by}: {status.address} {fault}"))
    _refuse(source, faults)
    if not desired.rollout.is_checked:
        message = f"{source} is Ready, but whether its events fail was not checked"
        hint = (
            f"Remove `verify: {{for: 0}}`, or see `dectl logs -e {source} NAME --severity error`."
        )
        target.host.warn([warning("events-unchecked", message, hint=hint)])
    return pipelines


def _other_values(key: str, value: Any, target: Workspace) -> Iterator[dict[str, str]]:
    """Other values to try for a key, as `--var`s: a made-up one, and the one being replaced."""
    if isinstance(value, dict | list):
        yield {key.partition(".")[0]: "0"}
        return
    if isinstance(value, bool):
        yield {key: str(not value).lower()}
        return
    yield {key: str(value + 1) if isinstance(value, int | float) else f"{value}x"}
    old = value_at(target.environment.variables, key.split("."))
    if isinstance(old, str | int | float) and old != value:
        yield {key: str(old)}


def _affected(
    source: Workspace, desired: Desired, others: Iterator[dict[str, str]]
) -> set[Address]:
    """What would have to change, had the variable held another value.

    That leaves out a pipeline that is pinned to another image, and so proves nothing.
    """
    affected: set[Address] = set()
    for other in others:
        try:
            environment = source.project.environment(
                source.environment.name, source.variables | other
            )
        except DectlError:  # the settings themselves depend on it
            return set(desired.objects)
        objects = source.project.load(environment).desired.objects
        valid = {address: declared for address, declared in objects.items() if declared.is_valid}
        changes = changes_between(replace(desired, objects=valid), desired)
        affected.update(change.address for change in changes)
    return affected


def _why_unproven(status: ObjectStatus) -> str | None:
    live, pending, health = status.live, status.pending, status.health
    if live is None:
        return "was deleted on the cluster" if status.is_deleted else "has not been applied"
    if not status.declared:
        return "still runs, though it is no longer declared"
    if live.is_held:
        return "is held by a rollback"
    if pending and pending.block:
        return f"is blocked ({pending.block.guard}): {pending.block.why}"
    if health and health.condition is not Condition.READY:
        return f"is not healthy ({health.condition}): {health.detail}"
    if status.holds:
        return f"proves nothing, as {status.holds[0]}"
    if pending:
        return f"waits for an apply: {pending.reason}"
    if health and health.is_unverified:
        return "has not been verified since its release"
    return None


def _unproven(key: str, source: str) -> Diagnostic:
    message = f"{key} affects no pipeline in {source}, so nothing there shows that it works"
    return error("affects-nothing", message, hint="To copy it anyway, leave out --require-ready.")


def _refuse(source: str, faults: Sequence[Diagnostic]) -> None:
    if faults:
        message = f"nothing was set, as {source} does not show that it works"
        hint = f"See `dectl status -e {source} --check`."
        raise DectlError([*faults, error("not-set", message, hint=hint)])
