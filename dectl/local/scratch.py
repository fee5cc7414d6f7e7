"""A throwaway simulator that runs a project, whatever cluster its environment names."""

import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from dectl.apply.values import ApplyOptions
from dectl.backend.clock import Clock
from dectl.engine.applying import apply_plan
from dectl.engine.planning import plan_loaded
from dectl.local.fixture import fixture_text
from dectl.model.diagnostics import DectlError, error
from dectl.model.files.desired import Declared
from dectl.model.files.rollout import AT_ONCE
from dectl.model.forms.pipeline import without_pin
from dectl.model.results import Result
from dectl.plan.change import PlanOptions
from dectl.project import Loaded
from dectl.simulator import Simulator
from dectl.workspace.host import Host
from dectl.workspace.workspace import Workspace

CASES_BEGIN = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
_DAY = 24 * 3600


class _VirtualClock(Clock):
    def __init__(self, start: float) -> None:
        self._time = start

    def now(self) -> float:
        return self._time

    def wall(self) -> float:
        return self._time

    def sleep(self, seconds: float, wake: threading.Event | None = None) -> None:
        self._time += seconds


class ScratchCluster:
    """A simulator in `folder`, to which the project is applied.

    It writes nowhere else, and sees no credentials and no secret's value.
    """

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._applied, self._fixture = folder / "applied", folder / "fixture.yaml"
        host = Host(environ={}, clock=_VirtualClock(CASES_BEGIN - _DAY))
        real = workspace.environment
        secret_files = [f"/{path}" for secret in real.secrets.values() for path in secret.files]
        self._workspace = Workspace(workspace.root, host=host)
        self._workspace.environment = environment = replace(
            real,
            url=f"sim:{self._applied / 'state.db'}",
            tenant=None,
            ca_file=None,
            fixture=self._fixture,
            lock=False,
            owner=real.owner._replace(prefix=""),
            exclude=(*real.exclude, *secret_files),
            secrets={},
        )
        loaded = workspace.project.load(environment).or_raise()
        objects = {
            address: _unpinned(declared) for address, declared in loaded.desired.objects.items()
        }
        self.desired = replace(
            loaded.desired, objects=objects, credentials={}, rollout=AT_ONCE, build=None
        )

    def apply(self) -> None:
        self._fixture.write_text(fixture_text(self.desired), encoding="utf-8")
        with self._workspace as workspace:
            plan = plan_loaded(workspace, Loaded(self.desired, ()), PlanOptions())
            applied = apply_plan(workspace, plan, ApplyOptions(parallelism=1))
        if applied.interrupted:
            raise KeyboardInterrupt
        if not applied.succeeded:
            raise DectlError(
                error(
                    "simulator", f"the simulator did not take {outcome.address}: {outcome.message}"
                )
                for outcome in applied.outcomes
                if outcome.result is not Result.DONE
            )

    @contextmanager
    def copy(
        self, folder: Path, now: Callable[[], float] = lambda: CASES_BEGIN
    ) -> Iterator[Simulator]:
        """Copy the cluster into `folder` as it was just after the apply, and open the copy."""
        shutil.copytree(self._applied, folder)
        with closing(Simulator(folder / "state.db", now=now)) as simulator:
            yield simulator


def _unpinned(declared: Declared) -> Declared:
    """Drop an object's pins and registry credentials.

    A new cluster has no earlier revisions to pin. It runs the code in the files, so it pulls no
    image.
    """
    dropped = ("default_revision_number", "auth_type", "username", "password")
    document = {key: value for key, value in declared.document.items() if key not in dropped}
    if manifest := document.get("manifest"):
        deployments = [without_pin(deployment) for deployment in manifest["function_deployments"]]
        document["manifest"] = manifest | {"function_deployments": deployments}
    return replace(declared, document=document)
