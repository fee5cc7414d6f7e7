"""After a rollback: how to make the branch say what now runs, and what did not go back."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

from dectl.engine.git_edits import (
    Objects,
    command_options,
    declared_deployments,
    declared_image,
    declared_images,
    earlier_commits,
    edits_back_to,
)
from dectl.engine.taking_back import Advice, ImagesLeft, KeepBehind
from dectl.model.address import Address, Kind
from dectl.model.command import ROLL_BACK, dectl
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Document
from dectl.model.forms.kinds.function import Image
from dectl.model.forms.pipeline import function_of
from dectl.model.record import image_key
from dectl.plan.lifecycle.entries import renamed_since
from dectl.plan.plan import Plan
from dectl.project.objects.renames import names_among, renamed
from dectl.workspace.workspace import Workspace


def rollback_advice(workspace: Workspace, plan: Plan) -> Advice:
    assert plan.desired.commit
    sha = plan.desired.commit.sha
    new = workspace.project.load(workspace.environment).desired.objects
    names = names_among(new, plan.desired.objects, plan.desired.lifecycle)
    old = renamed(plan.desired, names).objects
    stopped = plan.stopped_by()
    going = [c.address for c in plan.changes if not c.block and c.address not in stopped]
    rolled_back = [names.get(a, a) for a in going if a in plan.desired.objects]
    behind = {address: list(_deployments_behind(address, old, new)) for address in rolled_back}
    differing = {address for address in rolled_back if old[address] != new.get(address)}
    differing |= {
        function_of(deployment) for deployments in behind.values() for deployment in deployments
    } & old.keys()
    differing |= renamed_since(plan.desired, plan.selected).keys()
    return Advice(
        edits_back_to(workspace, sha, old, new, differing),
        [pin for a in rolled_back if a in new for pin in _pins(workspace, plan, new, a, behind[a])],
        list(_images_left(workspace, plan, rolled_back)),
    )


def _deployments_behind(address: Address, old: Objects, new: Objects) -> Iterator[Document]:
    """Yield a pipeline's old deployments whose function's file gives them another image today."""

    def image(objects: Objects, deployment: Document) -> object:
        fields = declared_image(objects, deployment)
        return Image.of(fields), fields.get("default_revision_number")

    for deployment in declared_deployments(old[address]):
        if "revision" not in deployment and image(old, deployment) != image(new, deployment):
            yield deployment


def _pins(
    workspace: Workspace, plan: Plan, new: Objects, address: Address, behind: Collection[Document]
) -> Iterator[KeepBehind]:
    """Offer to pin deployments to their old image, where others run the new image well."""
    for deployment in behind:
        tag = declared_image(plan.desired.objects, deployment).get("image_tag")
        if image_key(declared_image(new, deployment)) in plan.desired.working_images:
            command = dectl("Keep it behind", "import", *command_options(workspace), address)
            line, file = f"image_tag: {json.dumps(tag)}", new[address].location.file
            yield KeepBehind(address, deployment["name"], file, line, command)


def _images_left(
    workspace: Workspace, plan: Plan, rolled_back: Collection[Address]
) -> Iterator[ImagesLeft]:
    """Name the images of the pipelines that go back, but keep every image that they have."""
    unchanged = {
        change.address: tuple(sorted(image.name for image in change.attempt.images.values()))
        for change in plan.changes
        if change.address in rolled_back and change.address.kind is Kind.PIPELINE
        if change.attempt and change.attempt.images and change.live
        if change.attempt.images.keys()
        == plan.facts.images_run_by(change.live, saved_too=True).keys()
    }
    commits = _commits_with_other_images(workspace, plan, unchanged)
    groups: dict[tuple[tuple[str, ...], str | None], list[Address]] = defaultdict(list)
    for address, images in unchanged.items():
        groups[images, commits.get(address)].append(address)
    for (images, sha), pipelines in groups.items():
        options = command_options(workspace)
        back = dectl(ROLL_BACK, "rollback", *options, *pipelines, "--to", sha[:12]) if sha else None
        yield ImagesLeft(tuple(pipelines), images, back)


def _commits_with_other_images(
    workspace: Workspace, plan: Plan, pipelines: Collection[Address]
) -> dict[Address, str]:
    """For each pipeline, find the newest earlier commit that gave it other images, none held."""
    assert plan.desired.commit
    held = {hold.image for hold in plan.facts.record.holds}
    commits: dict[Address, str] = {}
    if not pipelines:
        return commits
    with suppress(DectlError):
        for sha, older in earlier_commits(workspace, plan.desired.commit.sha):
            for address in pipelines:
                images = declared_images(older.objects, address)
                is_other = images != declared_images(plan.desired.objects, address)
                if images and is_other and held.isdisjoint(images):
                    commits.setdefault(address, sha)
            if len(commits) == len(pipelines):
                break
    return commits
