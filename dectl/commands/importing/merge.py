"""Which of the differences between a file and a live object are the cluster's own edits."""

from collections.abc import Mapping
from typing import Any

from dectl.model.address import Address
from dectl.model.cluster.observed import Live, Observed, Pin
from dectl.model.diagnostics import Diagnostic, warning
from dectl.model.files.desired import Declared
from dectl.model.forms.kinds.function import Image
from dectl.model.forms.pipeline import (
    deployments,
    function_of,
    with_deployments,
    without_pin,
)
from dectl.model.forms.shapes import Spec, value_at
from dectl.plan.compare.diff import differing_paths


def with_pins_as_files_say(
    pipeline: Spec,
    functions: Mapping[Address, Live],
    observed: Observed,
    in_git: Spec | None,
    own_pins: Mapping[str, int],
) -> Spec:
    """Spell pins as files do: drop those that dectl adds, and turn others into `image_tag`."""
    written = deployments(in_git) if in_git else {}
    kept = dict(deployments(pipeline))
    for name, deployment in kept.items():
        function, in_file = functions.get(function_of(deployment)), written.get(name, {})
        if not function or "revision" in in_file or "revision" not in deployment:
            continue
        tag = in_file.get("image_tag")
        if deployment["revision"] != own_pins.get(name):
            default = function.spec.get("default_revision_number") or function.revision
            held, followed = (
                Image.of(observed.image(Pin(function.address, number)) or {})
                for number in (deployment["revision"], default)
            )
            if held == followed and held.image_tag != tag:
                tag = None
            elif held == Image.of(function.spec)._replace(image_tag=held.image_tag):
                tag = held.image_tag
            else:
                continue
        kept[name] = without_pin(deployment) | ({"image_tag": tag} if tag else {})
    return with_deployments(pipeline, kept)


def keeping_unapplied(
    declared: Declared, applied: Spec | None, in_git: Spec, live: Spec
) -> tuple[Spec, list[Diagnostic]]:
    """Merge the cluster's edits into the file, and warn of Git's changes not yet applied."""
    address, location = declared.address, declared.location
    if applied is None:
        message = f"{address}: the commit it was applied from is unknown, so every difference"
        message += " is taken for the cluster's edit"
        hint = "Check in `git diff` that no change that is waiting to be applied was undone."
        return live, [warning("applied-unknown", message, location, hint)]
    merged = _merge(applied, in_git, live)
    warnings = []
    for path in differing_paths(applied, in_git):
        subject = f"{address}: the change to {'.'.join(path)} in Git is not applied yet"
        if value_at(merged, path) != value_at(in_git, path):
            message = f"{subject}, and the cluster's edit replaces it"
            warnings.append(warning("unapplied-replaced", message, location))
        elif value_at(live, path) != value_at(in_git, path):
            hint = "The next apply will write both."
            warnings.append(warning("unapplied-kept", f"{subject}, and is kept", location, hint))
    return merged, warnings


def _merge(applied: Any, in_git: Any, live: Any) -> Any:
    if live == applied:
        return in_git
    if not all(isinstance(side, dict) for side in (applied, in_git, live)):
        return live
    parts = {key: _merge(applied.get(key), in_git.get(key), live.get(key)) for key in live | in_git}
    return {key: part for key, part in parts.items() if part is not None}
