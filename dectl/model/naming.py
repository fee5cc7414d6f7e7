"""From an address as someone typed it to the objects that it means."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from dectl.model.address import Address
from dectl.model.diagnostics import DectlError, did_you_mean
from dectl.model.forms.kinds import KINDS


def resolve(typed: Iterable[str], known: Collection[Address], prefix: str) -> set[Address]:
    """Each text is an address or a pattern, spelt as the cluster or as the files have it."""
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
    if found := _meant(text, known, prefix):
        return sorted(found)
    check_address(text)
    raise DectlError.of(code, otherwise, hint=suggestion(text, known, prefix) or hint)


def suggestion(text: str, known: Collection[Address], prefix: str) -> str | None:
    return did_you_mean(text, {*map(str, known), *(str(file_address(each, prefix)) for each in known)})


def check_address(text: str) -> None:
    if not is_pattern(text):
        Address.parse(text)


def is_pattern(text: str) -> bool:
    return any(sign in text for sign in "*?[")


def prefixed_pattern(pattern: str, prefix: str) -> str:
    """A pattern over the files' addresses, as one over the cluster's."""
    kind, slash, name = pattern.partition("/")
    keeps_name = kind in {each for each, rules in KINDS.items() if rules.is_tenant_wide}
    return pattern if keeps_name or not slash else f"{kind}/{prefix}{name}"


def _meant(text: str, known: Collection[Address], prefix: str) -> list[Address]:
    """Names with the prefix come first: a preview's `pipeline/ocr` is not production's."""

    def fits(spelling: str) -> bool:
        return spelling == text or fnmatchcase(spelling, text)

    prefixed = [address for address in known if file_address(address, prefix) != address]
    return (
        [address for address in prefixed if fits(str(address))]
        or [address for address in prefixed if fits(str(file_address(address, prefix)))]
        or [address for address in known if fits(str(address))]
    )


def file_address(address: Address, prefix: str) -> Address:
    """How the files name an object of the cluster."""
    if address.kind in KINDS and KINDS[address.kind].is_tenant_wide:
        return address
    return address._replace(name=address.name.removeprefix(prefix))
