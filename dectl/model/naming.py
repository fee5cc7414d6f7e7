"""Finds the objects that an address or a pattern means, typed with or without the prefix."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from dectl.model.address import Address
from dectl.model.diagnostics import DectlError, closest_name, did_you_mean
from dectl.model.forms.kinds import KINDS


def resolve(typed: Iterable[str], known: Collection[Address], prefix: str) -> set[Address]:
    """Return the known objects that any of these addresses or patterns means."""
    return {address for text in typed for address in _meant(text, known, prefix)}


def require(
    text: str,
    known: Collection[Address],
    prefix: str,
    otherwise: str,
    *,
    code: str = "unknown-address",
    hint: str | None = None,
) -> list[Address]:
    """Resolve one text; raise the message `otherwise` if it means nothing."""
    if matches := _meant(text, known, prefix):
        return sorted(matches)
    check_address(text)
    raise DectlError.of(code, otherwise, hint=suggestion(text, known, prefix) or hint)


def suggestion(text: str, known: Collection[Address], prefix: str) -> str | None:
    """A hint that names the address that was probably meant. A shared kind is no likeness."""
    addresses = {*map(str, known), *(str(file_address(address, prefix)) for address in known)}
    closest = closest_name(text, addresses)
    if closest and closest_name(text.rpartition("/")[2], [closest.partition("/")[2]]):
        return did_you_mean(text, [closest])
    return None


def check_address(text: str) -> None:
    if not is_pattern(text):
        Address.parse(text)


def is_pattern(text: str) -> bool:
    return any(sign in text for sign in "*?[")


def prefixed_pattern(pattern: str, prefix: str) -> str:
    """Add the prefix to a pattern from the files, so that it matches names on the cluster."""
    kind, slash, name = pattern.partition("/")
    keeps_name = any(rules.kind == kind and rules.is_tenant_wide for rules in KINDS.values())
    return pattern if keeps_name or not slash else f"{kind}/{prefix}{name}"


def _meant(text: str, known: Collection[Address], prefix: str) -> list[Address]:
    """Return the objects that one text means, preferring those with the prefix.

    So in a preview, `pipeline/ocr` means `pipeline/pr-42-ocr`, and never production's pipeline.
    """

    def fits(spelling: str) -> bool:
        return spelling == text or fnmatchcase(spelling, text)

    prefixed = [address for address in known if file_address(address, prefix) != address]
    return (
        [address for address in prefixed if fits(str(address))]
        or [address for address in prefixed if fits(str(file_address(address, prefix)))]
        or [address for address in known if fits(str(address))]
    )


def file_address(address: Address, prefix: str) -> Address:
    """Return an object's address as the files have it, without the prefix."""
    if address.kind in KINDS and KINDS[address.kind].is_tenant_wide:
        return address
    return address._replace(name=address.name.removeprefix(prefix))
