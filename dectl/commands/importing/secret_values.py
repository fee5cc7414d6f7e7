"""Keeping the values of secrets, which someone may have typed into an object, out of files."""

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from dectl.model.diagnostics import DectlError, Location, error
from dectl.model.files.desired import Declared, Desired
from dectl.model.masking import OutputMask, is_sensitive, map_leaves


def refuse_secret_values(mask: OutputMask, before: Desired, written: Iterable[Declared]) -> None:
    """Raise if an object that is to be written holds a value that the run knows to be secret.

    Text that the files held `before` is no secret, as when a secret holds a bucket's name too.
    """
    logins: list[str] = []
    for credentials in before.credentials.values():
        with suppress(DectlError):  # an apply reports it
            logins += (credentials.values.entries or {}).values()
    mask.learn(logins, [declared.document for declared in before.objects.values()])
    refusals = [
        error(
            "secret-value",
            f"{declared.address} holds the value of a secret in {field}, so no file was written",
            Location(declared.location.file),
            "Take the value out on the cluster, and import again. Or write that field into the "
            "file yourself, with a variable for the value.",
        )
        for declared in written
        for field in _secret_fields(mask, declared)
    ]
    if refusals:
        raise DectlError(refusals)


def _secret_fields(mask: OutputMask, declared: Declared) -> list[str]:
    fields = []

    def check(path: tuple[str, ...], value: Any) -> None:
        # The mask knows a short value only in quotes. A credential is written as a variable.
        quoted = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else ""
        if mask(quoted) != quoted and not is_sensitive(path, value):
            fields.append(".".join(path))

    map_leaves(declared.document, check)
    return fields
