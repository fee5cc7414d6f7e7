"""What a rollback reads besides its plan: what really ran before, and who runs an image well."""

from collections.abc import Collection, Mapping

from dectl.apply.values import ApplyOptions
from dectl.backend.protocol import KeepsRevisions
from dectl.engine.gathering import with_images
from dectl.engine.git_edits import command_options, tag_variable
from dectl.engine.health import check_health
from dectl.engine.planning import survey
from dectl.git import CommitTree
from dectl.model.address import Address, Kind
from dectl.model.canonical import as_asked, with_ignored_from
from dectl.model.cluster.health import health_of
from dectl.model.cluster.observed import Live, Pin
from dectl.model.command import ROLL_BACK, dectl
from dectl.model.diagnostics import DectlError, Diagnostic, error
from dectl.model.forms.shapes import Spec
from dectl.plan.attempts import Attempt, UsedImage, attempt_of
from dectl.plan.compare.diff import field_changes
from dectl.plan.plan import Plan
from dectl.plan.users import pins_in
from dectl.project import Project
from dectl.workspace.workspace import Workspace

_PIPELINES_CHECKED = 3


def working_images(workspace: Workspace, plan: Plan) -> frozenset[str]:
    """Return the images that a rollback need not hold.

    It takes each of them off some pipelines, but others run it well, and none is about to get it.
    """
    facts = plan.facts
    rolled_back = {
        change.address: change for change in plan.changes if change.rolls and not change.block
    }
    taken = {
        image
        for change in rolled_back.values()
        if change.attempt and change.live
        for image in facts.images_run_by(change.live, saved_too=True)
        if image not in change.attempt.images and not facts.record.holds_of_image(image)
    }
    others = sorted(plan.observed.pipelines_of(plan.desired.owner).keys() - rolled_back.keys())
    if not (taken and others):
        return frozenset()
    try:
        today = survey(workspace, workspace.load().desired)
    except DectlError:
        return frozenset()
    for change in today.changes:
        if change.attempt and change.address not in rolled_back:
            taken -= change.attempt.arriving
    pipelines = [live for address in others if (live := today.facts.owned.get(address))]
    return frozenset(image for image in taken if _is_run_well(workspace, today, pipelines, image))


def _is_run_well(workspace: Workspace, today: Plan, pipelines: Collection[Live], key: str) -> bool:
    users = [live for live in pipelines if key in today.facts.images_run_by(live)]
    users.sort(key=lambda live: health_of(live).is_well)  # doubtful ones first
    sample = users[:_PIPELINES_CHECKED]
    health = check_health(workspace.backend, today.facts, sample, ApplyOptions.timeout)
    return bool(health) and all(result.is_well for result in health.values())


def require_what_ran(workspace: Workspace, plan: Plan, pipelines: Collection[Address]) -> None:
    """Raise unless the plan gives each pipeline the content of its last good revision."""
    attempts = {change.address: change.attempt for change in plan.changes}
    faults = []
    for address in pipelines:
        live = plan.observed.objects[address]
        planned = attempts.get(address) or attempt_of(live.spec, plan.facts.image)
        if fault := _difference(workspace, plan, live, planned):
            faults.append(fault)
    if faults:
        raise DectlError(faults)


def _difference(
    workspace: Workspace, plan: Plan, live: Live, planned: Attempt
) -> Diagnostic | None:
    assert live.stamp
    assert plan.desired.commit
    address, backend, sha = live.address, workspace.backend, plan.desired.commit.sha[:12]
    as_it_is = dectl(ROLL_BACK, "rollback", *command_options(workspace), address, "--to", sha)
    otherwise = f"To deploy that commit all the same, run `{as_it_is}`."
    number = live.stamp.fallback or live.revision - 1
    if not (number and isinstance(backend, KeepsRevisions)):
        message = f"what {address} ran before cannot be read, and may not be what {sha} gives"
        return error("not-what-ran", message, hint=otherwise)
    ran = _attempt_in(workspace, plan, address, backend.revision(live, number), planned.form)
    if ran.content == planned.content:
        return None
    gone, coming = _only_in(ran.images, planned.images), _only_in(planned.images, ran.images)
    what = f"ran {_names(gone)} before (revision {number}), but {sha} gives {_names(coming)}"
    if not (gone and coming):
        paths = (".".join(f.path) for f in field_changes(Kind.PIPELINE, ran.form, planned.form))
        what = f"ran revision {number} before, which differs from {sha} in {', '.join(paths)}"
    way = "Pass the --var values that it was applied with, or apply the files that it had."
    if values := _variables(workspace, sha, address, coming, gone):
        back = dectl(ROLL_BACK, "rollback", *command_options(workspace, values), address)
        way = f"To get it back, run `{back}`."
    message = f"{address} {what}: uncommitted files or --var made the difference"
    return error("not-what-ran", message, hint=f"{way} {otherwise}")


def _attempt_in(
    workspace: Workspace, plan: Plan, address: Address, revision: Spec, planned: Spec
) -> Attempt:
    """Describe an earlier revision so that it compares with the planned content."""
    observed, pins = plan.observed, set(pins_in(address, revision))
    if any(observed.image(pin) is None for pin in pins):
        observed = with_images(workspace.backend, observed, pins)
    ignored = plan.desired.ignored_fields(address)
    spec = with_ignored_from(planned, as_asked(Kind.PIPELINE, revision, planned), ignored)
    return attempt_of(spec, lambda function, number: observed.image(Pin(function, number)))


def _only_in(one: Mapping[str, UsedImage], other: Mapping[str, UsedImage]) -> list[UsedImage]:
    return sorted(image for key, image in one.items() if key not in other)


def _names(images: Collection[UsedImage]) -> str:
    return ", ".join(image.name for image in images)


def _variables(
    workspace: Workspace,
    sha: str,
    address: Address,
    planned: Collection[UsedImage],
    ran: Collection[UsedImage],
) -> dict[str, str]:
    """Return the `--var` values with which the commit gives the images that ran."""
    project, wanted = Project.open(CommitTree(workspace.root, sha)), dict(ran)
    values: dict[str, str] = {}
    for function, image in planned:
        if function in wanted:
            values |= tag_variable(workspace, project, address, image, wanted[function])
    return values
