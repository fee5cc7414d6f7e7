"""Choosing a backend by the scheme of an environment's URL."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from dectl.backend.connection import Connection, Login, check_expected_url
from dectl.backend.protocol import Backend
from dectl.backend.trust import trust_warnings, with_operators_trust
from dectl.git.source import CONFIG_FILE
from dectl.model.diagnostics import DectlError, Location
from dectl.model.files.desired import Desired
from dectl.project import Environment
from dectl.workspace.host import Host

ENTRY_POINT_GROUP = "dectl.backends"
REST_SCHEMES = ("https", "http")


@contextmanager
def open_backend(
    environment: Environment, root: Path, host: Host, desired: Callable[[], Desired]
) -> Iterator[Backend]:
    connection = Connection(
        environment.url,
        environment.tenant,
        environment.ca_file,
        environment.insecure_skip_verify,
        host.environ,
        host.clock,
        host.trace,
        cluster_login=environment.login == "cluster",
        client_cert=environment.client_cert,
        client_key=environment.client_key,
        environment=environment.name,
    )
    check_expected_url(connection)
    host.warn(list(trust_warnings(connection, Location(CONFIG_FILE))))
    connection = with_operators_trust(connection, host.cwd)
    scheme, _, rest = connection.url.partition(":")
    if scheme == "sim" and scheme not in host.backends:
        with _embedded(connection, root / rest, environment.fixture, host, desired) as backend:
            yield backend
    else:
        with closing(_remote(scheme, connection, host)) as backend:
            yield backend


@contextmanager
def _embedded(
    connection: Connection,
    state: Path,
    fixture: Path | None,
    host: Host,
    desired: Callable[[], Desired],
) -> Iterator[Backend]:
    from dectl.backend.rest import RestBackend
    from dectl.workspace.embedded import clear_placeholders, open_simulator, state_or_stand_in

    with (
        state_or_stand_in(state, host) as file,
        open_simulator(file, fixture, connection.clock) as simulator,
        closing(RestBackend(connection, simulator, Login("sim", "sim", "sim"))) as backend,
    ):
        clear_placeholders(simulator, desired)
        yield backend


def _remote(scheme: str, connection: Connection, host: Host) -> Backend:
    if scheme in host.backends:
        return host.backends[scheme](connection)
    if scheme in REST_SCHEMES:
        from dectl.backend.rest import RestBackend

        return RestBackend(connection)
    from importlib.metadata import entry_points

    for plugin in entry_points(group=ENTRY_POINT_GROUP, name=scheme):
        backend: Backend = plugin.load()(connection)
        return backend
    raise DectlError.of(
        "bad-url",
        f'no backend handles a url that starts with "{scheme}"',
        hint="Write https://HOST for a cluster, or sim:FILE for the simulator.",
    )
