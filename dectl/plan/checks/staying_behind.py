"""The pipelines that a function's new image will not reach."""

from collections.abc import Iterable, Iterator

from dectl.model.address import Kind
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.forms.pipeline import function_of
from dectl.plan.change import Change
from dectl.plan.facts import Facts


def staying_behind(facts: Facts, changes: Iterable[Change]) -> Iterator[Diagnostic]:
    """Warn of each deployment whose own `image_tag` keeps it from its function's new tag."""
    new_tags = {
        change.address: change.write.spec["image_tag"]
        for change in changes
        if change.address.kind is Kind.FUNCTION and not change.block
        if change.write and change.existing
        if change.write.spec["image_tag"] != change.existing.spec.get("image_tag")
    }
    if not new_tags or facts.options.rollback:
        return
    for pipeline in sorted(facts.declarations.uses):
        for location, entry in facts.desired.objects[pipeline].tagged_deployments():
            function, tag = function_of(entry), entry["image_tag"]
            if new_tags.get(function, tag) != tag:
                yield warning(
                    "stays-on-image-tag",
                    f"{pipeline} does not get {new_tags[function]} of {function}: "
                    f'its deployment "{entry["name"]}" is pinned to {tag}',
                    location,
                    "Remove this `image_tag` to follow the function's file.",
                )
