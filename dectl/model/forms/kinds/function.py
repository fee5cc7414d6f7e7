"""A function: a container image, with a revision for each one that it has had."""

from typing import NamedTuple, Self

from dectl.model.address import Address, Kind
from dectl.model.forms.kinds.rules import COMMON, Rules, left_open, unless_given
from dectl.model.forms.shapes import NUMBER, TEXT, Spec, Struct, Value

IMAGE_FIELDS = ("container_registry", "artifact_source", "image_tag")
REVISION_FIELDS = (*IMAGE_FIELDS, "artifact_type", "architecture", "runtime")
"""A change to one of these adds a function revision."""

SKIP_IMAGE_VALIDATION = "skip_image_validation"
"""The key that makes the cluster accept a new revision without checking its image."""


class Image(NamedTuple):
    """What a revision runs. Revisions with equal images are as good as each other."""

    container_registry: str | None
    artifact_source: str | None
    image_tag: str | None
    architecture: str | None
    runtime: str | None

    @classmethod
    def of(cls, revision: Spec) -> Self:
        return cls._make(revision.get(name) or None for name in cls._fields)


def image_name(revision: Spec) -> str:
    return f"{revision.get('artifact_source')}:{revision.get('image_tag')}"


def _already_published(live: Spec, asked: Spec) -> Spec:
    """The mask that lets `publish: false` match a published revision, which cannot be undone."""
    return live if asked.get("publish") else live | {"publish": False}


RULES = Rules(
    kind=Kind.FUNCTION,
    folder="functions",
    fields=Struct(
        {
            **COMMON,
            "container_registry": TEXT,
            "artifact_source": TEXT,
            "image_tag": TEXT,
            "artifact_type": Value(default="image"),
            "architecture": TEXT,
            "runtime": TEXT,
            "publish": Value(bool, True),
            "default_revision_number": NUMBER,
        }
    ),
    write_only=(
        "revision_alias",
        "revision_description",
        SKIP_IMAGE_VALIDATION,
        "force_new_revision",
    ),
    masks=(unless_given("architecture"), unless_given("runtime"), _already_published),
    kept=left_open("architecture", "runtime"),
    references=lambda image: frozenset(
        [Address(Kind.REGISTRY, image.get("container_registry", ""))]
    ),
    telltale_keys=frozenset({*IMAGE_FIELDS, "container_registry_vrn", "artifact_type"}),
    aliases={"container_registry": ("container_registry_vrn",), "publish": ("is_published",)},
    ignored_keys={
        "handler": "Remove it: the handler is chosen when the image is built.",
        "resources": "Move it to the function's entry under function_deployments in a pipeline.",
    },
)
