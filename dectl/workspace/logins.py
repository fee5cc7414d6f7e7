"""Guards the logins of a run over many environments.

One login is never sent to several clusters, and one that has failed is not tried again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from dectl.backend.connection import login_variables, own_suffix, url_variable
from dectl.backend.protocol import BackendError
from dectl.model.address import normal_url
from dectl.model.diagnostics import DectlError
from dectl.project import Environment


class Logins:
    def __init__(self, environments: Iterable[Environment], environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._clusters: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for remote in filter(is_remote, environments):
            self._clusters[login_variables(environ, remote.name)].add(normal_url(remote.url))
        self._refused: dict[tuple[object, ...], str] = {}
        self._unreachable: dict[str, str] = {}

    def refusal(self, environment: Environment) -> DectlError | None:
        """The reason not to contact this environment's cluster, if there is one."""
        if not is_remote(environment):
            return None
        _, password, token = login = login_variables(self._environ, environment.name)
        # A login from variables does not say which cluster it is for, unless DECTL_URL is set.
        has_login = self._environ.get(password) or self._environ.get(token)
        has_url = self._environ.get(url_variable(self._environ, environment.name))
        if has_login and not has_url and (count := len(self._clusters[login])) > 1:
            own = own_suffix(environment.name)
            return DectlError.of(
                "several-clusters",
                f"one login would go to {count} clusters, "
                f"and nothing says that it is for {environment.url}",
                hint="Nothing was sent. Set DECTL_URL to the cluster that the login is for, or "
                f"give each environment its own: DECTL_USERNAME{own} and DECTL_PASSWORD{own}.",
            )
        if name := self._refused.get(self._account(environment)):
            message = f"{environment.url} has refused this login already, for {name}"
            hint = "It was not sent again, as that can lock the account."
            return DectlError.of("unauthorized", message, hint=hint)
        if name := self._unreachable.get(normal_url(environment.url)):
            message = f"{environment.url} could not be reached for {name}, and was not tried again"
            return DectlError.of("cluster-unavailable", message)
        return None

    @contextmanager
    def noting_failure(self, environment: Environment, name: str) -> Iterator[None]:
        """Remember a refused login or an unreachable cluster, under `name` for later messages."""
        try:
            yield
        except BackendError as failure:
            if failure.unreachable:
                self._unreachable[normal_url(environment.url)] = name
            if any(problem.code == "unauthorized" for problem in failure.diagnostics):
                self._refused[self._account(environment)] = name
            raise

    def _account(self, environment: Environment) -> tuple[object, ...]:
        """A key for the user who logs in. A cluster admin is the same user in every tenant."""
        tenant = None if environment.login == "cluster" else environment.tenant
        return normal_url(environment.url), tenant, login_variables(self._environ, environment.name)


def is_remote(environment: Environment) -> bool:
    return not environment.url.startswith("sim:")
