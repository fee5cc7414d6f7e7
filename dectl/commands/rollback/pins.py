"""Whether an old commit's revision numbers still mean the images that they meant then."""

from collections.abc import Iterator

from dectl.engine.git_edits import (
    command_options,
    declared_deployments,
    declared_images,
    earlier_commits,
)
from dectl.model.address import Address, Kind
from dectl.model.cluster.observed import Pin
from dectl.model.command import ROLL_BACK, dectl
from dectl.model.diagnostics import DectlError, error
from dectl.model.forms.kinds.function import image_name
from dectl.model.forms.pipeline import function_of
from dectl.plan.plan import Plan
from dectl.workspace.workspace import Workspace


def require_same_numbering(workspace: Workspace, plan: Plan) -> None:
    """Raise if a pin may count the revisions of a function that was since replaced or moved."""
    assert plan.desired.commit
    sha, faults = plan.desired.commit.sha[:12], []
    users: dict[Pin, list[Address]] = {}
    for address, pin in _numbered_pins(plan):
        users.setdefault(pin, []).append(address)
    for pin, pipelines in users.items():
        if (image := plan.observed.image(pin)) and _is_renumbered(
            workspace, plan, pin, image_name(image)
        ):
            edit = dectl(ROLL_BACK, "import", *command_options(workspace), "--ref", sha, *pipelines)
            message = (
                f"{sha} pins {', '.join(map(str, pipelines))} to revision {pin.revision} of "
                f"{pin.function}, which is {image_name(image)} now, but may have been another "
                "image then: a replaced or moved function counts from 1 again"
            )
            hint = (
                f"Run `{edit}`, give the deployment the `image_tag` that it is to run "
                "in place of a revision number, commit, and apply."
            )
            faults.append(error("renumbered-pin", message, hint=hint))
    if faults:
        raise DectlError(faults)


def _numbered_pins(plan: Plan) -> Iterator[tuple[Address, Pin]]:
    objects = plan.desired.objects
    for address in sorted(a for a in objects.keys() & plan.selected if a.kind is Kind.PIPELINE):
        for deployment in declared_deployments(objects[address]):
            if (function := objects.get(function_of(deployment))) and "image_tag" not in deployment:
                default = function.document.get("default_revision_number")
                if number := deployment.get("revision") or default:
                    yield address, Pin(function.address, number)


def _is_renumbered(workspace: Workspace, plan: Plan, pin: Pin, image: str) -> bool:
    """Whether the pinned revision may hold another image than it did at the commit.

    It is trusted if Git had declared that image by then, or if the commit's own image is in a
    later revision.
    """

    def is_declared_by(sha: str) -> bool:
        return any(
            image in declared_images(desired.objects, pin.function).values()
            for _, desired in earlier_commits(workspace, sha)
        )

    assert plan.desired.commit
    own = image_name(plan.desired.objects[pin.function].document)
    if image == own or is_declared_by(plan.desired.commit.sha):
        return False
    numbers = range(pin.revision + 1, plan.observed.objects[pin.function].revision + 1)
    later = filter(None, (plan.facts.image(pin.function, number) for number in numbers))
    return own not in map(image_name, later) or is_declared_by("HEAD")
