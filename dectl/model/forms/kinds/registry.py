"""A container registry: where images come from, and which namespaces may pull them."""

from collections.abc import Iterator

from dectl.model.address import Kind
from dectl.model.files.desired import Document
from dectl.model.forms.kinds.rules import COMMON, Fault, Rules
from dectl.model.forms.pipeline import Place, place
from dectl.model.forms.shapes import TEXT, Keyed, Spec, Struct, Value

_LINK = Struct({"kubernetes_cluster_vrn": TEXT, "namespace": TEXT})
_LOGINS = {"password": ("username", "password"), "secret": ("secret",)}


def places(registry: Spec) -> frozenset[Place]:
    links = registry["additional_kubernetes_clusters"].values()
    return frozenset(map(place, filter(None, (registry["primary_kubernetes_cluster"], *links))))


def host_of(url: str) -> str:
    """Return the scheme, host and port of a registry's URL, whose scheme may be left out."""
    scheme, _, rest = (url if "://" in url else f"https://{url}").lower().partition("://")
    return f"{scheme}://{rest.partition('/')[0]}"


def _implied(document: Document) -> Document:
    given = (auth for auth, keys in _LOGINS.items() if any(map(document.get, keys)))
    return {"auth_type": next(given, "none")}


def _faults(document: Document) -> Iterator[Fault]:
    chosen = document["auth_type"]
    for auth, keys in _LOGINS.items():
        for key in keys:
            if auth == chosen and key not in document:
                yield key, "missing-key", f"auth_type {auth} needs {key}", "Add it."
            elif auth != chosen and key in document:
                message = f"{key} is only for auth_type {auth}"
                yield key, "conflicting-keys", message, "Remove it, or change auth_type."
    if "@" in str(document.get("url")):
        hint = "Give them as username and password, each {env: NAME} or {file: PATH}."
        yield "url", "bad-value", "url cannot hold credentials", hint


RULES = Rules(
    kind=Kind.REGISTRY,
    folder="registries",
    fields=Struct(
        {
            **COMMON,
            "url": TEXT,
            "primary_kubernetes_cluster": _LINK,
            "additional_kubernetes_clusters": Keyed(_LINK, key=lambda link: "/".join(place(link))),
            "auth_type": Value(default="none"),
            "secret": TEXT,
            "is_accessible_to_data_engine": Value(bool, True),
        },
        absent=lambda registry: () if registry.get("auth_type") == "secret" else ("secret",),
    ),
    write_only=("email", *_LOGINS["password"]),
    sources=lambda registry: _LOGINS["password"] if registry.get("auth_type") == "password" else (),
    is_tenant_wide=True,
    used_by=Kind.FUNCTION,
    telltale_keys=frozenset({"primary_kubernetes_cluster", "additional_kubernetes_clusters"}),
    # Too many other files have a name and a url for those to tell anything.
    is_certain=lambda keys: keys.keys() >= {"url", "primary_kubernetes_cluster"},
    implied=_implied,
    faults=_faults,
)
