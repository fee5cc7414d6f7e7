"""After a failed apply: what its pipelines logged, what runs where, and what to run next."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from dectl.apply.values import Applied, Running
from dectl.engine.gathering import with_images
from dectl.engine.git_edits import command_options
from dectl.engine.taking_back import good_tag_variables
from dectl.model.address import Address, Kind, listed
from dectl.model.cluster.health import health_of
from dectl.model.cluster.observed import Live, Observed, Pin, State
from dectl.model.cluster.telemetry import Query
from dectl.model.command import APPLY_AGAIN, LOST_EVENTS, ROLL_BACK, Command, dectl
from dectl.model.diagnostics import DectlError, warning
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import deployments, function_of, references
from dectl.model.results import Result
from dectl.workspace.workspace import Workspace

ERROR_LOGS_SHOWN = 5
RELEASE_THE_REST = "Release it to the others"

_CLOCK_SLACK_SECONDS = 5
_MOST_NAMES_IN_A_COMMAND = 8


def with_aftermath(workspace: Workspace, applied: Applied) -> Applied:
    """Add what runs where after a failed release. It is read afresh, to include earlier runs."""
    plan, applied = applied.plan, with_stranded_pipelines(workspace, applied)
    pipelines = {change.address for change in plan.changes if change.rolls} | plan.waves.reached
    if plan.options.rollback or not pipelines:
        return applied
    if not any(outcome.is_failure for outcome in applied.outcomes):
        is_waiting = any(outcome.result is Result.BLOCKED for outcome in applied.outcomes)
        if applied.has_freed_an_image and is_waiting:
            again = dectl(RELEASE_THE_REST, "apply", *command_options(workspace))
            return replace(applied, next_commands=(again,))
        return applied
    applied = replace(applied, list_dead_letters=_list_dead_letters(workspace, applied))
    with suppress(DectlError):
        now = workspace.backend.observe(
            lambda address, _: (
                address in pipelines
                or (address.kind is Kind.FUNCTION and address in plan.desired.objects)
            )
        )
        lives = [now.objects[address] for address in sorted(pipelines & now.objects.keys())]
        now = with_images(workspace.backend, now, {pin for live in lives for pin in _pins(live)})
        commands = _rollbacks(applied, lives, _rollback_options(workspace, applied, now))
        failed = {outcome.address for outcome in applied.outcomes if outcome.is_failure}
        return replace(
            applied,
            running=_grouped(lives, failed, now) if len(pipelines) > 1 else (),
            next_commands=commands or (dectl(APPLY_AGAIN, "apply", *command_options(workspace)),),
        )
    return applied


def _list_dead_letters(workspace: Workspace, applied: Applied) -> Command | None:
    """Return the command that lists lost events, for the pipelines that failed once deployed."""
    held = {hold.address for hold in applied.holds}
    names = [
        outcome.address.name
        for outcome in applied.outcomes
        if outcome.is_failure and outcome.address.kind is Kind.PIPELINE
        if outcome.code == "verify" or outcome.address in held
    ]
    if not names:
        return None
    arguments = names if len(names) <= _MOST_NAMES_IN_A_COMMAND else []
    return dectl(LOST_EVENTS, "dead-letters", *arguments, *command_options(workspace))


def with_stranded_pipelines(workspace: Workspace, applied: Applied) -> Applied:
    """Warn of each new pipeline that runs a held image. It has no revision to roll back to."""
    plan, warnings = applied.plan, []
    held = {hold.image.name for hold in applied.holds if hold.image}
    if plan.options.rollback or not held:
        return applied
    failed = {hold.address for hold in applied.holds}
    for address, images in sorted(_images_of_new_pipelines(applied).items()):
        if address not in failed and (names := sorted(held.intersection(images))):
            stop = dectl("", "destroy", "--target", address, *command_options(workspace))
            message = (
                f"{address} stays on the held image {listed(names)}, "
                "as it has no earlier revision to go back to"
            )
            hint = f"Put another image in Git, and apply. To stop it until then, run `{stop}`."
            warnings.append(warning("on-held-image", message, hint=hint))
    return replace(applied, diagnostics=(*applied.diagnostics, *warnings))


def _images_of_new_pipelines(applied: Applied) -> dict[Address, list[str]]:
    """Name the images of the pipelines that have had only one release, in this run or earlier."""
    facts = applied.plan.facts
    images = {
        address: list(facts.images_run_by(live).values())
        for address, live in facts.owned.items()
        if address.kind is Kind.PIPELINE and live.revision == 1
    }
    done = {outcome.address for outcome in applied.outcomes if outcome.result is Result.DONE}
    for change in applied.plan.changes:
        if change.address in done and not change.keeps_content:
            images.pop(change.address, None)
            if change.attempt and change.attempt.predecessor is None:
                images[change.address] = list(change.attempt.images.values())
    return {address: [image.name for image in used] for address, used in images.items()}


def _grouped(pipelines: Iterable[Live], failed: set[Address], now: Observed) -> tuple[Running, ...]:
    groups: dict[tuple[str, tuple[str, ...]], list[Address]] = defaultdict(list)
    for live in pipelines:
        state = live.status.state
        if state == State.READY and health_of(live).is_unverified:
            state = "Ready, but failed" if live.address in failed else "Ready, not verified"
        images = filter(None, map(now.image, _pins(live)))
        names = set(map(image_name, images))
        groups[state, tuple(sorted(names))].append(live.address)
    running = (
        Running(state, images, tuple(members)) for (state, images), members in groups.items()
    )
    return tuple(sorted(running, key=lambda group: group.state == State.READY))


def _pins(live: Live) -> Iterator[Pin]:
    if not live.deployed:
        return
    for deployment in deployments(live.deployed).values():
        if "revision" in deployment:
            yield Pin(function_of(deployment), deployment["revision"])


def _rollback_options(workspace: Workspace, applied: Applied, now: Observed) -> list[str]:
    """Return this run's options. A `--var` that gave a held tag gets the last good tag."""
    good = good_tag_variables(workspace, applied, now) if workspace.variables else {}
    return command_options(workspace, {k: v for k, v in good.items() if k in workspace.variables})


def _rollbacks(
    applied: Applied, pipelines: Iterable[Live], options: Sequence[str]
) -> tuple[Command, ...]:
    """Return the commands that roll back the pipelines that have this release."""
    plan = applied.plan
    # An earlier run wrote these, so their stamps may name an earlier commit.
    failed_again = {
        outcome.address for outcome in applied.outcomes if outcome.is_failure
    }.intersection(change.address for change in plan.changes if change.keeps_content)
    # With --var or uncommitted files, different releases stamp the same commit. The stamp alone
    # then does not show that a pipeline has this release.
    is_dirty = plan.desired.commit is None or plan.desired.commit.dirty
    unwritten = (Result.BLOCKED, Result.SKIPPED, Result.NOT_STARTED)
    reached = plan.waves.reached.union(
        outcome.address for outcome in applied.outcomes if outcome.result not in unwritten
    )
    # A failed verification that made no hold does not blame the release, so it needs no rollback.
    blameless = {o.address for o in applied.outcomes if o.code == "verify" and not applied.holds}
    previous = {
        str(live.address): live.stamp.previous
        for live in pipelines
        if live.stamp and live.stamp.previous and live.address not in blameless
        if (live.is_from(plan.desired.commit) and (live.address in reached or not is_dirty))
        or (live.address in failed_again and not health_of(live).is_well)
    }
    by_commit: dict[str, list[str]] = defaultdict(list)
    for address, commit in previous.items():
        by_commit[commit.sha].append(address)
    rollback = ("rollback", *options)
    if len(previous) > _MOST_NAMES_IN_A_COMMAND and len(by_commit) == 1:
        return (dectl(ROLL_BACK, *rollback, "--to", *by_commit),)
    return tuple(dectl(ROLL_BACK, *rollback, *addresses) for addresses in by_commit.values())


def with_error_logs(workspace: Workspace, applied: Applied, seconds: float) -> Applied:
    """Add what each failed pipeline logged in the last `seconds`, if the cluster will say.

    A pipeline's logs are left out unless this run has sent, and so can mask, all its secrets.
    """
    error_logs, left_out = {}, []
    for change, outcome in zip(applied.plan.changes, applied.outcomes, strict=False):
        if not (change.rolls and change.write) or not outcome.is_failure:
            continue
        secrets = {used for used in references(change.write.spec) if used.kind is Kind.SECRET}
        if unknown := secrets - applied.plan.facts.fingerprints.keys():
            names = listed(sorted(map(str, unknown)))
            message = f"the logs of {change.address} are left out, as they may quote {names}"
            logs = dectl("", "logs", change.address.name, *command_options(workspace))
            left_out.append(warning("logs-left-out", message, hint=f"`{logs}` shows them."))
            continue
        since = seconds + _CLOCK_SLACK_SECONDS
        query = Query(
            pipeline=change.address.name, since=since, limit=ERROR_LOGS_SHOWN, min_severity="ERROR"
        )
        with suppress(DectlError):
            error_logs[change.address] = workspace.host.mask(workspace.backend.logs(query))
    return replace(applied, error_logs=error_logs, diagnostics=(*applied.diagnostics, *left_out))
