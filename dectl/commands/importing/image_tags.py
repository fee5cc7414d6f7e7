"""Saying when an import has pinned a deployment to an image tag."""

from collections.abc import Iterator

from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.files.desired import Declared
from dectl.model.forms.pipeline import function_of


def new_image_tags(before: Declared | None, after: Declared) -> Iterator[Diagnostic]:
    """Warn of each deployment that has an `image_tag` in its file now, and had none before."""
    pinned_before = {entry["name"] for _, entry in before.tagged_deployments()} if before else ()
    for location, entry in after.tagged_deployments():
        if entry["name"] not in pinned_before:
            yield warning(
                "pinned-image",
                f'{after.address}: deployment "{entry["name"]}" runs {entry["image_tag"]}, not the '
                f"image of {function_of(entry)}, so it was pinned with `image_tag`",
                location,
                "It stays on that tag in every environment that reads this file. "
                "Remove the line to follow the function's file.",
            )
