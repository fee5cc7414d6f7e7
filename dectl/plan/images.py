"""The images that a change brings in, and what their registry says of them."""

from collections.abc import Iterable, Iterator

from dectl.model.address import Address, Kind
from dectl.model.cluster.images import ImageCheck, NewImage
from dectl.model.diagnostics import Diagnostic, Severity
from dectl.model.forms.kinds.function import Image
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.record import image_key
from dectl.plan.change import Change
from dectl.plan.facts import Facts


def new_images(change: Change, facts: Facts) -> list[NewImage]:
    """Return the images that a change asks for, less those of their function's latest revision."""
    images = []
    for function, image in _asked_for(change, facts):
        build, live = facts.desired.builds.get(function), facts.observed.existing(function)
        if live:  # a file may leave these two to the cluster
            latest = Image.of(live.spec)
            architecture = image.architecture or latest.architecture
            image = image._replace(architecture=architecture, runtime=latest.runtime)
            if image == latest:
                continue
        own_tag = facts.declarations.specs[function]["image_tag"]
        has_source_tag = bool(build and build.has_source_tag) and image.image_tag == own_tag
        images.append(NewImage(function, image._replace(runtime=None), has_source_tag))
    return list(dict.fromkeys(images))


def checks_of(change: Change, facts: Facts) -> tuple[ImageCheck, ...]:
    if not facts.image_checks:
        return ()
    return tuple(filter(None, map(facts.image_checks.get, new_images(change, facts))))


def unchecked_images(changes: Iterable[Change]) -> Iterator[Diagnostic]:
    for check in dict.fromkeys(check for change in changes for check in change.images):
        if check.problem:
            yield Diagnostic(Severity.NOTE, "image-unchecked", check.doubt, hint=check.problem.hint)


def _asked_for(change: Change, facts: Facts) -> Iterator[tuple[Address, Image]]:
    """Yield the images that a change needs: a function's own, or a pipeline's new pins."""
    if change.write is None:
        return
    if change.address.kind is Kind.FUNCTION and change.address in facts.desired.objects:
        yield change.address, Image.of(change.write.spec)
    for pin in change.new_images:
        yield pin.function, pin.image
    if change.attempt:
        for deployment in deployments(change.write.spec).values():
            function, number = function_of(deployment), deployment.get("revision")
            if isinstance(number, int) and function in facts.desired.objects:
                revision = facts.image(function, number)
                if revision and image_key(revision) in change.attempt.arriving:
                    yield function, Image.of(revision)
