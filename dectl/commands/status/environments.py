"""What runs in each environment. If one cannot be read, the others are still shown."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import Timer

from dectl.backend.parallel import in_parallel
from dectl.engine.planning import survey
from dectl.engine.status import ObjectStatus, require_a_pipeline, status_of
from dectl.model.address import Address, normal_url
from dectl.model.diagnostics import DectlError, Diagnostic
from dectl.model.files.desired import Desired
from dectl.model.naming import file_address, require, resolve
from dectl.model.stamp import Owner
from dectl.project.config import Config
from dectl.project.templates.rendering import UNDEFINED_VARIABLE, is_template
from dectl.workspace.batch import BatchItem
from dectl.workspace.logins import Logins, is_remote
from dectl.workspace.typed_options import shared_options
from dectl.workspace.workspace import Workspace

PATIENCE_SECONDS = 5.0


@dataclass
class Column(BatchItem):
    """One environment, and what runs in it."""

    name: str
    url: str | None = None
    prefix: str = ""
    options: Sequence[str] = ()
    """The flags, such as `-e prod`, that suggested commands need for this environment."""
    objects: Mapping[Address, ObjectStatus] = field(default_factory=dict)
    """By their addresses in the files."""
    is_applied: bool = False
    """Whether any of its objects exists, chosen or not."""
    other_owners: Collection[Owner] = ()
    """The project's other owners that have objects in the same tenant."""

    def labelled(self, diagnostic: Diagnostic) -> Diagnostic:
        return replace(diagnostic, message=f"{self.name}: {diagnostic.message}")


_Reading = tuple[Column, Workspace, Desired]


def unnamed_previews(base: Workspace) -> dict[str, str]:
    """The environments to skip, with the reason: their `name_prefix` needs a missing `--var`."""
    names, previews = base.project.environment_names, {}
    for name in names:
        try:
            base.project.environment(name, base.variables)
        except DectlError as failure:
            settings = Config.read(base.tree).settings["environments"][name]
            lacks_variable = all(
                diagnostic.code == UNDEFINED_VARIABLE for diagnostic in failure.diagnostics
            )
            if lacks_variable and is_template(settings.get("name_prefix")):
                previews[name] = str(failure)
    return previews if len(previews) < len(names) else {}


def read_environments(
    base: Workspace, skipped: Collection[str], *, check: bool, timeout: float
) -> list[Column]:
    """Read the clusters in parallel. One's environments go in turn, so a login fails once."""
    if not base.project.has_config:
        base.load()  # says that there is no project
    columns = [Column(name) for name in base.project.environment_names if name not in skipped]
    base.share_variables(column.name for column in columns)
    clusters: dict[str, list[_Reading]] = defaultdict(list)
    for column in columns:
        with column.catching_failures():
            workspace = _open(base, column)
            environment = workspace.environment
            column.url, column.prefix = environment.url, environment.owner.prefix
            desired = workspace.load().desired
            column.options = shared_options(workspace)
            clusters[normal_url(environment.url)].append((column, workspace, desired))
    environments = (
        workspace.environment for cluster in clusters.values() for _, workspace, _ in cluster
    )
    logins = Logins(environments, base.host.environ)

    def read(cluster: list[_Reading]) -> None:
        for column, workspace, desired in cluster:
            with column.catching_failures(), workspace, _reporting_if_slow(workspace):
                if refusal := logins.refusal(workspace.environment):
                    raise refusal
                with logins.noting_failure(workspace.environment, column.name):
                    plan = survey(workspace, desired)
                    statuses = status_of(workspace, plan, check=check, timeout=timeout)
                column.objects = {
                    file_address(status.address, column.prefix): status for status in statuses
                }
                column.is_applied = any(status.live for status in statuses)
                column.other_owners = [
                    owner
                    for owner in plan.observed.other_owners
                    if owner and owner.project == desired.owner.project
                ]

    in_parallel(read, clusters.values())
    return columns


def live_prefixes(columns: Sequence[Column], environment: str) -> list[str]:
    """The name prefixes under which an environment has objects, in the tenants that were read."""
    owners = (owner for column in columns for owner in column.other_owners)
    return sorted({o.prefix for o in owners if o.environment == environment and o.prefix})


def narrowed(columns: Sequence[Column], typed: Sequence[str], *, check: bool) -> list[Column]:
    """Keep the rows that a text names in any environment."""
    if not typed:
        return list(columns)
    rows = {address for column in columns for address in column.objects}
    kept: set[Address] = set()
    for text in typed:
        named = {
            file_address(address, column.prefix)
            for column in columns
            for address in resolve(
                [text], [status.address for status in column.objects.values()], column.prefix
            )
        }
        if not named and not all(column.failure for column in columns):
            require(text, rows, "", f"{text} is in no environment that was read")
        if check and named:
            require_a_pipeline(text, named)
        kept |= named

    def chosen(column: Column) -> dict[Address, ObjectStatus]:
        objects = column.objects.items()
        return {
            a: status.with_required_health() if check else status
            for a, status in objects
            if a in kept
        }

    return [replace(column, objects=chosen(column)) for column in columns]


@contextmanager
def _reporting_if_slow(workspace: Workspace) -> Iterator[None]:
    """Say which environment is slow, since one that hangs holds up the whole table."""
    environment = workspace.environment
    text = f"Still waiting for {environment.name}: {environment.url}. Read another alone with -e."
    timer = Timer(PATIENCE_SECONDS, workspace.host.tell, [text])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def _open(base: Workspace, column: Column) -> Workspace:
    workspace = Workspace(base.directory, column.name, base.variables, host=base.host)
    workspace.variables_used_elsewhere = base.variables_used_elsewhere
    environ = dict(base.host.environ)
    if not is_remote(workspace.environment):  # it is sent no login, so there is none to guard
        environ.pop("DECTL_URL", None)
    workspace.host = replace(base.host, environ=environ, warn=column.diagnostics.extend)
    return workspace
