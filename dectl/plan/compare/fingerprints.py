"""The hashes in `DECTL_INPUTS`, which make a pipeline roll when something that it uses changes."""

import hashlib
import json
from collections.abc import Callable, Mapping

from dectl.model.address import Address
from dectl.model.forms.kinds.function import IMAGE_FIELDS
from dectl.model.forms.pipeline import deployments, function_of
from dectl.model.forms.shapes import Spec
from dectl.model.stamp import Owner, short_hash


def function_fingerprint(
    function: Address, pipeline: Spec, image_of: Callable[[int], Spec | None]
) -> str:
    images = {
        json.dumps([image.get(name) for name in IMAGE_FIELDS])
        for deployment in deployments(pipeline).values()
        if function_of(deployment) == function and "revision" in deployment
        if (image := image_of(deployment["revision"]))
    }
    return short_hash("".join(sorted(images)), 12)


def secret_fingerprint(owner: Owner, name: str, entries: Mapping[str, str]) -> str:
    """Hash a secret's values. Anyone can read the result, so it is salted and slow to compute."""
    values = json.dumps(dict(entries), sort_keys=True).encode()
    salt = f"dectl/{owner}/{name}".encode()
    return hashlib.scrypt(values, salt=salt, n=2**14, r=8, p=1, dklen=8).hex()
