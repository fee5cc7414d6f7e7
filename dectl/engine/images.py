"""Asking the registries about a plan's new images. Only a project with `build` imports this."""

from dataclasses import replace

from dectl.backend.connection import is_loopback
from dectl.model.cluster.images import ImageCheck, ImageResult, NewImage
from dectl.model.diagnostics import error
from dectl.model.files.build import ImageTarget
from dectl.model.forms.kinds.function import image_name
from dectl.plan.facts import Facts
from dectl.plan.images import new_images
from dectl.plan.planner import Draft, draft_changes
from dectl.workspace.registries import look_up_images
from dectl.workspace.registry_memory import Answer
from dectl.workspace.workspace import Workspace


def gather_images(workspace: Workspace, draft: Draft, *, before_build: bool) -> Draft:
    """Add what the registries say. If that blocks a function, its pipelines are drafted again."""
    facts = replace(draft.facts, before_build=before_build)
    unblocked = (change for change in draft.changes if not change.block)
    targets = {new: _target(new, facts) for c in unblocked for new in new_images(c, facts)}
    if workspace.is_embedded:  # it pulls no image, and has to work offline
        targets = {new: target for new, target in targets.items() if _is_local(target)}
    answers = look_up_images(workspace, set(filter(None, targets.values())))
    checks = {
        new: _check(new, target, answers[target]) if target else _without_a_registry(new)
        for new, target in targets.items()
    }
    facts = replace(facts, image_checks=checks)
    if any(check.blocks(before_build=before_build) for check in checks.values()):
        return draft_changes(facts)
    return replace(draft, facts=facts)


def _target(new: NewImage, facts: Facts) -> ImageTarget | None:
    revision = {key: value or "" for key, value in new.image._asdict().items()}
    revision["architecture"] = "arm" if new.image.architecture == "arm" else "x86"
    return facts.desired.image_target(new.function, revision)


def _is_local(target: ImageTarget | None) -> bool:
    return target is not None and is_loopback(f"http://{target.registry}")


def _check(new: NewImage, target: ImageTarget, answer: Answer) -> ImageCheck:
    result, architectures = ImageResult.UNKNOWN, frozenset[str]()
    if answer.is_missing:
        result = ImageResult.TO_BE_BUILT if new.has_source_tag else ImageResult.MISSING
    elif answer.found:
        fits, architectures = answer.found.runs_on(target.platform), answer.found.architectures
        result = ImageResult.PRESENT if fits else ImageResult.WRONG_ARCHITECTURE
    return ImageCheck(str(target), result, target.platform, architectures, answer.problem)


def _without_a_registry(new: NewImage) -> ImageCheck:
    message = f"no file gives the url of registry/{new.image.container_registry}"
    problem = error("no-registry", message, hint="Set `registry` under `build` in dectl.yaml.")
    return ImageCheck(image_name(new.image._asdict()), ImageResult.UNKNOWN, problem=problem)
