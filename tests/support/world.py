"""A project, a simulated cluster and a virtual clock, driven through the real CLI."""

import io
import shlex
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import yaml

from dectl.backend.connection import Login
from dectl.backend.rest import RestBackend
from dectl.cli import Terminal, main
from dectl.simulator import Settings, Simulator, Switch, serve
from dectl.workspace.host import Host
from support import snapshots
from support.clock import VirtualClock
from support.faults import KILLED, Killed
from support.folder import Folder
from support.recorder import Recorder
from support.run import Run, Stream
from support.ui import Ui

_LOGIN = Login("sim", "sim", "sim")
_APPLIED = {}


class World(Folder):
    """Every `sim:` URL in the project leads to this world's one simulator.

    With `http`, it does so through a socket on loopback, whose address is `url`.
    Use a world as a context manager, or call `close`.
    """

    def __init__(self, example="thumbnails", *, http=False):
        self._cleanup = ExitStack()
        self.scratch = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory())).resolve()
        super().__init__(self.scratch / "project")
        if example:
            self.example(example)
        self.environ = {}
        self.clock = VirtualClock()
        self._fixture = {}
        self._database = self.scratch / "cluster.db"
        self._database.write_bytes(snapshots.empty_database())
        self.simulator = self._open(Settings(rollout_seconds=1))
        self._recorder = self._app = Recorder(self._cluster)
        self.ui = Ui(self._cluster, self.settle)
        self._cleanup.callback(self.ui.close)
        self.url = self._cleanup.enter_context(serve(self._front, port=0)) if http else None
        self.backends = {"sim": self._connect}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._cleanup.close()

    def dectl(self, command, *, env=None, stdin="", tty=False):
        """Run a command line, given as text or as a list, in the project's folder."""
        screen = io.StringIO()
        stdout, stderr = Stream(screen=screen, tty=tty), Stream(screen=screen, tty=tty)
        environ = {"DECTL_NO_INSTALL": "1"} | self.environ | (env or {})
        earlier = len(self._recorder.requests)
        typed = Stream(stdin, tty=tty) if isinstance(stdin, str) else stdin
        try:
            code = main(
                shlex.split(command) if isinstance(command, str) else command,
                host=Host(environ=environ, cwd=self.root, clock=self.clock, backends=self.backends),
                terminal=Terminal(typed, stdout, stderr),
            )
        except Killed:
            code = KILLED
        requests = self._recorder.requests[earlier:]
        return Run(code, screen.getvalue(), stdout.getvalue(), stderr.getvalue(), requests)

    @property
    def requests(self):
        """Every request that dectl has made so far."""
        return self._recorder.requests

    def apply(self, options="", *, code=0, **keywords):
        """Apply without asking, and check the exit code."""
        run = self.dectl(f"apply --yes {options}", **keywords)
        assert run.code == code, f"exit {run.code}\n{run.output}"
        return run

    def establish(self, options="", *, env=None):
        """An apply that only sets the scene, and is copied if this process has made it before.

        It must depend on nothing but its arguments, the project's files, the cluster and the time.
        """
        if self._app is not self._recorder or self.backends != {"sim": self._connect}:
            self.apply(options, env=env)
            return
        start = self.clock.now()
        given = (
            repr((options, self.environ, env, start, self.simulator.settings)),
            snapshots.digest_of_files(self),
            snapshots.digest_of_database(self._database),
        )
        if known := _APPLIED.get(given):
            snapshots.restore(known.database, self._database)
            self._recorder.requests += known.requests
            self._recorder.names |= known.names
            self.clock.sleep(known.seconds)
        else:
            requests = self.apply(options, env=env).requests
            database, names = snapshots.copy_of(self._database), dict(self._recorder.names)
            _APPLIED[given] = snapshots.Snapshot(
                database, requests, names, self.clock.now() - start
            )

    def plan(self, options="", *, code=0, **keywords):
        """Plan as JSON, and check the exit code and that nothing was written."""
        run = self.dectl(f"plan -o json {options}", **keywords)
        assert run.code == code, f"exit {run.code}\n{run.output}"
        assert [request for request in run.requests if request.is_write] == []
        return run

    def assert_converged(self, options="", **keywords):
        """The plan is empty, and an apply writes nothing, not even a lease."""
        changes = self.plan(options, **keywords).json["changes"]
        assert changes == [], changes
        requests = self.apply(options, **keywords).requests
        assert [request for request in requests if request.is_write] == []

    def holds(self, **sections):
        """Set sections of the simulator's fixture: `holds(images={"a:1": "crashes"})`."""
        self._fixture |= sections
        self.simulator = self._open(self.simulator.settings)

    def configure(self, *switches, **settings):
        """Turn on exactly these switches, and change other simulator settings."""
        on = frozenset(map(Switch, switches))
        self.simulator.settings = replace(self.simulator.settings, switches=on, **settings)

    def wrap(self, middleware):
        """Put `middleware(app)` between dectl and the cluster; `wrap(None)` takes it away.

        The UI goes around it, and only requests that it lets through are recorded.
        """
        self._app = middleware(self._recorder) if middleware else self._recorder

    @contextmanager
    def wrapped(self, middleware):
        """The same, for one block."""
        self.wrap(middleware)
        try:
            yield
        finally:
            self.wrap(None)

    def settle(self):
        """Let rollouts and deletes finish."""
        self.clock.sleep(self.simulator.settings.rollout_seconds + 10)

    def _open(self, settings):
        fixture = self.scratch / "fixture.yaml"
        fixture.write_text(yaml.safe_dump(self._fixture))
        simulator = Simulator(
            self._database, fixture=fixture, settings=settings, now=self.clock.wall
        )
        self._cleanup.callback(simulator.close)
        return simulator

    def _cluster(self, environ, start_response):
        return self.simulator(environ, start_response)

    def _front(self, environ, start_response):
        return self._app(environ, start_response)

    def _connect(self, connection):
        if self.url:
            return RestBackend(replace(connection, url=self.url), login=_LOGIN)
        return RestBackend(connection, app=self._front, login=_LOGIN)
