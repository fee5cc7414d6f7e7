"""Running the simulator as a server."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from dectl.model.diagnostics import DectlError, did_you_mean
from dectl.simulator import Credentials, Settings, Simulator, SimulatorError, Switch, serve
from dectl.simulator.odd_answers import OddAnswer
from dectl.simulator.state.fixture import read_fixture
from dectl.workspace.embedded import open_simulator
from dectl.workspace.host import Host

Choice = TypeVar("Choice", bound=StrEnum)
_LOOK_SECONDS = 0.1


@contextmanager
def serving(
    host: Host,
    state: Path,
    fixture: Path | None,
    *,
    tell: Callable[[str], None],
    port: int,
    tls_cert: Path | None,
    tls_key: Path | None,
    tls_client_ca: Path | None,
    cluster_admin: bool,
    switches: Sequence[str],
    fault_answer: str | None = None,
    **settings: Any,
) -> Iterator[str]:
    """Serve on loopback for as long as the block lasts, and yield the URL."""
    setup = {
        "credentials": replace(_credentials(host), cluster_admin=cluster_admin),
        "settings": Settings(
            switches=frozenset(_chosen(Switch, "switch", name) for name in switches),
            fault_answer=_chosen(OddAnswer, "odd answer", fault_answer) if fault_answer else None,
            **settings,
        ),
        "on_request": lambda request: host.trace(str(request)),
    }
    with (
        open_simulator(state, fixture, host.clock, **setup) as simulator,
        _following(fixture, simulator, tell) if fixture else nullcontext(),
        serve(
            simulator, port=port, tls_cert=tls_cert, tls_key=tls_key, tls_client_ca=tls_client_ca
        ) as url,
    ):
        yield url


@contextmanager
def _following(fixture: Path, simulator: Simulator, tell: Callable[[str], None]) -> Iterator[None]:
    """Load the fixture again whenever it is saved, for as long as the block lasts."""
    stopped = threading.Event()

    def follow(loaded: int | None) -> None:
        seen = loaded
        while not stopped.wait(_LOOK_SECONDS):
            before, seen = seen, _saved_at(fixture)
            if seen == before != loaded:  # a file that is still changing may be half written
                loaded = seen
                try:
                    simulator.load(read_fixture(fixture))
                    tell(f"Loaded {fixture} again.")
                except SimulatorError as mistake:
                    tell(f"{mistake} The last good fixture still applies.")

    thread = threading.Thread(target=follow, args=[_saved_at(fixture)], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _saved_at(file: Path) -> int | None:
    try:
        return file.stat().st_mtime_ns
    except OSError:
        return None


def _credentials(host: Host) -> Credentials:
    username, password, token = (
        host.environ.get(f"DECTL_{name}") or None for name in ("USERNAME", "PASSWORD", "TOKEN")
    )
    if not (token or (username and password)):
        raise DectlError.of(
            "credentials",
            "the server has no credentials to accept",
            hint="Set DECTL_USERNAME and DECTL_PASSWORD, or DECTL_TOKEN, here and for its clients.",
        )
    return Credentials(username, password, token)


def _chosen(choices: type[Choice], what: str, name: str) -> Choice:
    if name not in set(choices):
        hint = did_you_mean(name, choices) or f"There are: {', '.join(choices)}."
        raise DectlError.of("usage", f'there is no {what} "{name}"', hint=hint)
    return choices(name)
