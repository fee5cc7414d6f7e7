"""One login serves a whole run: it goes to one cluster, and is not repeated in vain."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from dectl.backend.connection import normal_url
from dectl.backend.protocol import BackendError
from dectl.model.diagnostics import DectlError
from dectl.project import Environment


class Logins:
    def __init__(self, environments: Iterable[Environment], environ: Mapping[str, str]) -> None:
        self._clusters = {normal_url(each.url) for each in environments if _is_remote(each)}
        # vastde's login names its own cluster; these name none, unless DECTL_URL does.
        has_login = environ.get("DECTL_PASSWORD") or environ.get("DECTL_TOKEN")
        self._is_ambiguous = has_login and not environ.get("DECTL_URL") and len(self._clusters) > 1
        self._refused: dict[tuple[str, str | None], str] = {}
        self._unreachable: dict[str, str] = {}

    def objection(self, environment: Environment) -> DectlError | None:
        """Why nothing may be sent to this environment's cluster."""
        if not _is_remote(environment):
            return None
        if self._is_ambiguous:
            return DectlError.of(
                "several-clusters",
                f"the projects use {len(self._clusters)} clusters, "
                f"and nothing says that the login is for {environment.url}",
                hint="Nothing was sent. Set DECTL_URL to the cluster that the login is for.",
            )
        if folder := self._refused.get(_account(environment)):
            message = f"{environment.url} has refused this login already, for {folder}"
            hint = "It was not sent again, as that can lock the account."
            return DectlError.of("unauthorized", message, hint=hint)
        if folder := self._unreachable.get(normal_url(environment.url)):
            message = (
                f"{environment.url} could not be reached for {folder}, and was not tried again"
            )
            return DectlError.of("cluster-unavailable", message)
        return None

    @contextmanager
    def noting_failure(self, environment: Environment, folder: str) -> Iterator[None]:
        try:
            yield
        except BackendError as failure:
            if failure.unreachable:
                self._unreachable[normal_url(environment.url)] = folder
            if any(found.code == "unauthorized" for found in failure.diagnostics):
                self._refused[_account(environment)] = folder
            raise


def _is_remote(environment: Environment) -> bool:
    return not environment.url.startswith("sim:")


def _account(environment: Environment) -> tuple[str, str | None]:
    """A cluster admin is the same user in every tenant."""
    tenant = None if environment.login == "cluster" else environment.tenant
    return normal_url(environment.url), tenant
