"""One version of a project's files, applied to a simulator and ready for events."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from dectl.local.builder_files import BuilderFileError
from dectl.local.function_code import code_finder
from dectl.local.requirements_file import read_requirements
from dectl.local.scratch import ScratchCluster
from dectl.local.values import with_simulate_values
from dectl.model.diagnostics import DectlError
from dectl.model.files.desired import Declared, Desired
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.code import Code
from dectl.simulator.events.elements import Change
from dectl.simulator.events.journal import Started
from dectl.simulator.events.plane import EventPlane
from dectl.simulator.events.topology import read_topology
from dectl.workspace.workspace import Workspace

Occurrence = Change | str
"""Something from outside: a change to an object, or the name of a schedule trigger that ticks."""

_MOST_AT_ONCE = 1000


class Stage:
    """A project on a throwaway simulator. The buckets and the code's processes outlive it."""

    def __init__(self, workspace: Workspace, code: Code, buckets: Buckets) -> None:
        self._buckets, self._run = buckets, ExitStack()
        self._folders: dict[str, Path] = {}
        self._root, self.environment = workspace.root, workspace.environment
        self._code = with_simulate_values(code, self.environment)
        with ExitStack() as stack:
            self._folder = Path(stack.enter_context(TemporaryDirectory(prefix="dectl-dev-")))
            self._cluster = ScratchCluster(workspace, self._folder)
            self._cluster.apply()
            self.desired = self._cluster.desired
            self._source = code_finder(workspace, self.desired)
            stack.enter_context(self._run)
            self.reset()
            self.mask = self.plane.mask()
            with self._simulator.database.transaction() as store:
                self.topology = read_topology(store, ())
            self.close: Callable[[], None] = stack.pop_all().close

    def reset(self) -> None:
        """Forget every event, queued or past."""
        self._run.close()
        folder = Path(self._run.enter_context(TemporaryDirectory(dir=self._folder)))
        self._simulator = self._run.enter_context(self._cluster.copy(folder / "cluster", time.time))
        self._buckets.take_written()
        self.open_plane()

    def open_plane(self) -> None:
        """Start a new event plane, whose clock starts at the current time."""
        self._buckets.create(*self.environment.simulate.buckets)
        flat = self.environment.simulate.flat_events
        self.plane = EventPlane(
            self._simulator, self._code, buckets=self._buckets, flat_events=flat
        )

    @cached_property
    def watched(self) -> dict[str, str]:
        """The bucket of each element trigger."""
        return {
            trigger["name"]: trigger["source_bucket_name"]
            for trigger in self.topology.element_triggers()
        }

    def schedule(self, name: str) -> str:
        """The cluster's name for a trigger, given that or the file's."""
        name = name.removeprefix("trigger/")
        return name if name in self.topology.triggers else self.environment.owner.prefixed(name)

    def is_like(self, other: "Stage") -> bool:
        ours, theirs = _without_source_tags(self.desired), _without_source_tags(other.desired)
        return (ours, self.environment) == (theirs, other.environment)

    def setup_of(self, function: str) -> object:
        """A function's settings. While they stay equal, its processes need no restart."""
        declared = self.desired.function(function)
        instances = (deployment.instance for deployment in self.topology.deployments.values())
        return (
            declared and _without_source_tag(declared),
            declared and declared.code,
            [i for i in instances if i.function == function],
        )

    @property
    def largest_batch(self) -> int:
        sizes = (deployment.batch_size for deployment in self.topology.deployments.values())
        return min(max(sizes, default=1), _MOST_AT_ONCE)

    @property
    def functions(self) -> list[str]:
        deployments = self.topology.deployments.values()
        return sorted({deployment.instance.function for deployment in deployments})

    def functions_with(self, files: Collection[Path]) -> list[str]:
        """The functions whose folder or includes hold one of the files."""
        return [
            function
            for function, paths in self._code_paths().items()
            if any(file.is_relative_to(path) for file in files for path in paths)
        ]

    def start(self, function: str) -> None:
        for (pipeline, name), deployment in self.topology.deployments.items():
            instance = deployment.instance
            if instance.function == function and (init := self._code.start(instance)):
                self.plane.journal.append(Started(0, pipeline, name, init))

    def queue(self, occurrence: Occurrence) -> None:
        if isinstance(occurrence, Change):
            self.plane.change(occurrence)
        else:
            self.plane.tick(occurrence)

    def code_paths(self) -> set[Path]:
        return {path for paths in self._code_paths().values() for path in paths}

    def _code_paths(self) -> dict[str, list[Path]]:
        """Where each function's code is, or was last seen, and what it includes or installs."""
        for function in self.functions:
            with suppress(DectlError):  # its next start reports it
                if source := self._source(function):
                    self._folders[function] = source if source.is_dir() else source.parent
        return {
            name: [folder, *self._includes(name), *_package_paths(folder)]
            for name, folder in self._folders.items()
        }

    def _includes(self, function: str) -> list[Path]:
        declared = self.desired.function(function)
        include = declared.code.include if declared and declared.code else ()
        return [Path(os.path.realpath(self._root / path)) for path in include]


def _package_paths(folder: Path) -> list[Path]:
    with suppress(BuilderFileError, OSError):  # its next start reports it
        return read_requirements(folder, folder).paths
    return []


def _without_source_tags(desired: Desired) -> Desired:
    objects = {
        address: _without_source_tag(declared) for address, declared in desired.objects.items()
    }
    return replace(desired, objects=objects)


def _without_source_tag(declared: Declared) -> Declared:
    """Drop the source tag: a file that running code writes changes it, and is no save."""
    if not (declared.build and declared.build.has_source_tag):
        return declared
    return replace(declared, document=declared.document | {"image_tag": None})
