"""What the files ask for, in one environment."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from dectl.model.address import Address, Kind
from dectl.model.diagnostics import Diagnostic, Location
from dectl.model.files.build import (
    BuildSettings,
    FunctionBuild,
    FunctionCode,
    ImageTarget,
    image_target,
)
from dectl.model.files.lifecycle import Lifecycle, Move
from dectl.model.files.rollout import AT_ONCE, RolloutPolicy
from dectl.model.files.settings import Requirements
from dectl.model.stamp import Commit, Owner

Document = dict[str, Any]
"""An object as a tidy file would hold it: `vastde`'s form for a pipeline, flat keys otherwise."""

DocumentPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Declared:
    """An object of a file: rendered, valid, and in its preferred spelling."""

    address: Address
    document: Document
    locate: Callable[[DocumentPath], Location] = field(compare=False, repr=False)
    """Where a path of the document was written, or else its nearest written parent."""
    index: int = field(default=0, compare=False)
    """Which document of its file it is."""
    source: str | None = field(default=None, compare=False)
    """Where a function's file says its code is, from the project's root. No cluster sees it."""
    code: FunctionCode | None = field(default=None, compare=False, repr=False)
    """Set for a valid function."""
    build: FunctionBuild | None = field(default=None, compare=False, repr=False)
    """What a function's image is built from. No cluster sees it."""
    is_code_only: bool = False
    """Whether this only says where a function's code is, and so asks nothing of the cluster."""

    @property
    def location(self) -> Location:
        return self.locate(("name",))

    @property
    def is_valid(self) -> bool:
        """Whether the document passed its checks. Of one that did not, only the name is kept."""
        return len(self.document) > 1

    def tagged_deployments(self) -> Iterator[tuple[Location, Document]]:
        """Yield each deployment of a pipeline that has its own `image_tag`, with that line."""
        entries = self.document.get("manifest", {}).get("function_deployments", ())
        for index, entry in enumerate(entries):
            if "image_tag" in entry:
                yield self.locate(("manifest", "function_deployments", index, "image_tag")), entry


@dataclass(frozen=True)
class SecretValues:
    entries: Mapping[str, str] | None = field(repr=False)
    """None when a value is not available, as in a pull request."""
    missing: tuple[str, ...] = ()
    """What is not available, such as `environment variable S3_KEY`."""
    warnings: tuple[Diagnostic, ...] = ()
    unfilled: tuple[str, ...] = ()
    """The keys whose values are still placeholders, such as `<access key>`."""

    @property
    def missing_note(self) -> str:
        """What is missing, in brackets, for the end of a message."""
        return f"(no {', no '.join(self.missing)})"


@dataclass(frozen=True)
class DeclaredSecret:
    name: str
    location: Location
    fetch: Callable[[], SecretValues] = field(compare=False, repr=False)

    @cached_property
    def values(self) -> SecretValues:
        """Fetched once, on first use: a command that compares and sends none never reads them."""
        return self.fetch()


@dataclass(frozen=True)
class IgnoreRule:
    """Fields that belong to the cluster; both parts are shell-style patterns."""

    object: str
    field: str


@dataclass(frozen=True)
class Desired:
    owner: Owner
    objects: Mapping[Address, Declared]
    secrets: Mapping[str, DeclaredSecret] = field(default_factory=dict)
    commit: Commit | None = None
    ignore: tuple[IgnoreRule, ...] = ()
    protect: tuple[str, ...] = ()
    """Shell-style patterns over addresses."""
    lint_levels: Mapping[str, str] = field(default_factory=dict)
    """The level of each lint rule. A plan needs it for `pin-behind-image`."""
    skipped_file_with: Callable[[str], str | None] = field(
        default=lambda name: None, compare=False, repr=False
    )
    """From an object's name to a skipped file that mentions it, and so may be meant to declare it.
    """
    credentials: Mapping[Address, DeclaredSecret] = field(default_factory=dict)
    """The login of each object that has one, such as a registry. It cannot be read back."""
    rollout: RolloutPolicy = field(default_factory=RolloutPolicy)
    require: Requirements | None = None
    """None if nothing is required, and always for a rollback or a destroy."""
    lifecycle: Lifecycle = field(default_factory=Lifecycle)
    working_images: frozenset[str] = frozenset()
    """For a rollback: the keys of the images that others run well, and that it does not hold."""
    build: BuildSettings | None = None
    """None if dectl.yaml sets no `build` for this environment."""
    code_only: Mapping[Address, Declared] = field(default_factory=dict)
    """The functions whose files only say where the code is. Their names have no prefix."""

    def declares(self, address: Address) -> bool:
        if address.kind is Kind.SECRET:
            return address.name in self.secrets
        return address in self.objects

    def function(self, name: str) -> Declared | None:
        """What the files say of the function with this name on the cluster, if anything."""
        address = Address(Kind.FUNCTION, name)
        return self.objects.get(address) or self.code_only.get(address)

    @cached_property
    def builds(self) -> Mapping[Address, FunctionBuild]:
        """What each function is built from: its `source`, or else functions/NAME."""
        return {a: declared.build for a, declared in self.objects.items() if declared.build}

    def image_target(
        self, function: Address, revision: dict[str, Any] | None = None
    ) -> ImageTarget | None:
        """Name a function's image; None if neither `build` nor a declared registry says where.

        Given another `revision` of the function than the one in its file, name that one's image.
        """
        document = revision or self.objects[function].document
        url = self.build.registry if self.build else None
        registry = self.objects.get(Address(Kind.REGISTRY, document["container_registry"]))
        if url is None and registry:
            url = registry.document.get("url")
        return image_target(url, document) if url else None

    @property
    def addresses(self) -> set[Address]:
        """The addresses of all that is declared, secrets included."""
        return {*self.objects, *(Address(Kind.SECRET, name) for name in self.secrets)}

    def for_rollback(self, moved: tuple[Move, ...]) -> "Desired":
        """Return an old commit's objects as a rollback applies them: all at once, and unverified.

        A rollback adopts and removes nothing, as objects may have changed owners since. `moved`
        holds today's renames, which the old commit cannot know.
        """
        return replace(self, rollout=AT_ONCE, lifecycle=Lifecycle(moved))

    def ignored_fields(self, address: Address) -> tuple[str, ...]:
        if not self.ignore:
            return ()
        rules = (rule for rule in self.ignore if fnmatchcase(str(address), rule.object))
        return tuple(sorted({rule.field for rule in rules}))

    def protects(self, address: Address) -> bool:
        return any(fnmatchcase(str(address), pattern) for pattern in self.protect)
