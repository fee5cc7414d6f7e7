"""The loop of `dev`: reload after each save, and run each upload or tick. It has one thread."""

import gc
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from dectl.commands.dev.narrator import Narrator, OutputClosedError
from dectl.commands.dev.saves import Saves, SupersededError
from dectl.commands.dev.stage import Occurrence, Stage
from dectl.commands.dev.suggestions import upload_command
from dectl.commands.dev.view import applied_entry, entry, error_entry, ready_entry, saved_entry
from dectl.git.source import is_document
from dectl.local.function_code import CodeOptions, open_code
from dectl.local.virtualenvs import RequirementsError
from dectl.model.diagnostics import DectlError, Diagnostic, error
from dectl.model.files.desired import Desired
from dectl.report.lines import Style, View
from dectl.simulator import SimulatorError
from dectl.simulator.events.buckets import Buckets
from dectl.simulator.events.code import Attempt, Event, Instance
from dectl.simulator.events.elements import Action, Change
from dectl.simulator.events.objects import Object
from dectl.simulator.events.s3_access import WithS3
from dectl.workspace.workspace import Workspace

_ALLOCATIONS_BETWEEN_COLLECTIONS = 2000
_POLL_SECONDS = 0.05
_MOST_STARTED_AHEAD = 10
_FATAL_AT_START = ("no-project", "no-environment", "unknown-environment")


@dataclass(frozen=True)
class DevOptions:
    code: CodeOptions
    s3_port: int = 0
    tick: str | None = None
    fold_tracebacks: bool = True


def develop(workspace: Workspace, options: DevOptions, show: Callable[[View], bool]) -> None:
    """Runs until it is interrupted, or until `show` says that nobody reads any more."""
    with ExitStack() as stack:
        try:
            _Session(workspace, options, Narrator(show, options.fold_tracebacks), stack).run()
        except OutputClosedError:
            return
        except SimulatorError as failure:
            raise DectlError.of("simulator", str(failure)) from None


class _Session:
    """One run of `dev`. It also wraps each call of function code, as the simulator's `Code`."""

    def __init__(
        self, workspace: Workspace, options: DevOptions, narrator: Narrator, stack: ExitStack
    ) -> None:
        self._workspace, self._tick, self._narrator = workspace, options.tick, narrator
        self._failed_installs = options.code.failed_installs
        self._buckets = stack.enter_context(Buckets(options.s3_port))
        self._url = self._buckets.url
        self._stage: Stage | None = None
        stack.callback(lambda: self._stage and self._stage.close())
        self._processes = stack.enter_context(open_code(workspace, self._desired, options.code))
        self._processes.on_log = narrator.log
        self._code = WithS3(self._processes, self._buckets)
        self._saves = stack.enter_context(Saves(workspace.root, self._processes.interrupt))
        self._waiting: deque[Occurrence] = deque()
        self._last: Occurrence | None = None
        self._last_object: Object | None = None
        self._unstarted: set[str] = set()
        self._failed_starts: dict[tuple[str, str], Attempt] = {}
        self._faults: Sequence[Diagnostic] = ()

    def run(self) -> None:
        self._begin()
        # The program starts with a setting for short runs, which lets garbage pile up.
        gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
        while True:
            if saved := self._saves.take():
                self._follow(saved)
            is_busy = self._stage and (self._waiting or self._unstarted)
            self._waiting += self._buckets.take(0 if is_busy else _POLL_SECONDS)
            if (stage := self._stage) and self._waiting:
                count = min(stage.largest_batch, len(self._waiting))
                self._play(stage, [self._waiting.popleft() for _ in range(count)])
            elif stage and self._unstarted:
                with self._running(stage):
                    stage.start(self._unstarted.pop())

    def start(self, instance: Instance) -> Attempt | None:
        self._unstarted.discard(instance.function)
        self._narrator.catch_up()
        key = instance.pipeline, instance.deployment
        if key in self._failed_starts:  # Ten retries of a typo would hold up its fix.
            return self._failed_starts[key]
        with self._saves.while_code_runs():
            init = self._code.start(instance)
        if init and init.error is not None:
            self._failed_starts[key] = replace(init, logs=())
        return init and self._narrator.untold(init)

    def call(self, instance: Instance, events: Sequence[Event], trace_id: str) -> Attempt:
        self._narrator.catch_up()
        with self._saves.while_code_runs():
            attempt = self._code.call(instance, events, trace_id)
        return self._narrator.untold(attempt)

    def _desired(self) -> Desired:
        assert self._stage, "code runs only on a stage"
        return self._stage.desired

    def _begin(self) -> None:
        stage = self._load()
        if any(fault.code in _FATAL_AT_START for fault in self._faults):
            raise DectlError(self._faults)
        if stage:
            self._switch_to(stage)
        self._announce()
        if self._faults:
            self._narrator.say(error_entry(self._faults))

    def _announce(self) -> None:
        tries: list[str] = []
        if stage := self._stage:
            triggers = stage.topology.triggers_in_use()
            tries += filter(None, [upload_command(triggers, self._url, self._workspace)])
            schedules = (trigger["name"] for trigger in triggers if trigger["type"] == "Schedule")
            tries += [f"dectl dev --tick {name}" for name in schedules if not self._tick][:1]
        name = stage.environment.name if stage else None
        self._narrator.say(ready_entry(name, self._url, self._buckets.names(), tries))

    def _load(self) -> Stage | None:
        self._workspace.refresh()
        self._faults = ()
        try:
            return Stage(self._workspace, self, self._buckets)
        except DectlError as failure:
            self._faults = failure.diagnostics
            return None

    def _switch_to(self, stage: Stage) -> None:
        old, self._stage = self._stage, stage
        self._saves.code_folders = stage.code_paths()
        if old:
            old.close()
            for function in old.functions:
                if old.setup_of(function) != stage.setup_of(function):
                    self._processes.reload(function)
        elif self._tick:
            self._waiting.append(stage.schedule(self._tick))
        self._start_ahead(stage.functions)

    def _start_ahead(self, functions: Sequence[str]) -> None:
        """Start functions early, so that installs and errors show before the first event."""
        if len(functions) <= _MOST_STARTED_AHEAD:
            self._unstarted.update(functions)

    def _follow(self, saved: dict[str, bool]) -> None:
        stage, faults = self._stage, self._faults
        files = [self._saves.absolute(path) for path in saved]
        new = self._load() if not stage or any(map(is_document, saved)) else stage
        is_same = self._faults == faults and (not new or (stage and new.is_like(stage)))
        if is_same and not any(saved.values()):
            if new and new is not stage:
                new.close()
            return
        self._narrator.say(saved_entry([path for path in saved if saved[path]] or [*saved]))
        if new and new is not stage:
            self._switch_to(new)
            self._narrator.say(applied_entry(len(new.desired.objects), self._buckets.names()))
            if not stage:
                self._announce()
        reloaded = []
        if self._stage:
            # Only the stage before knows a folder that has just gone.
            touched = {name for each in (stage, new) if each for name in each.functions_with(files)}
            reloaded = [name for name in self._stage.functions if name in touched]
            self._saves.code_folders = self._stage.code_paths()
        for function in reloaded:
            self._processes.reload(function)
            self._narrator.say(entry("reloaded", f"reloaded {function}", function=function))
        self._start_ahead(reloaded)
        if not new:
            self._narrator.say(error_entry(self._faults))
        elif self._last and not self._waiting and (reloaded or new is not stage):
            if isinstance(self._last, Change) and self._last_object:
                # The handler may have moved or overwritten it.
                self._buckets.store(self._last.bucket, self._last.key, self._last_object)
            self._play(new, [self._last], again=True)

    def _play(self, stage: Stage, occurrences: list[Occurrence], *, again: bool = False) -> None:
        with self._running(stage, occurrences):
            for occurrence in occurrences:
                self._narrator.begin(occurrence, again=again)
                self._last, self._last_object = occurrence, self._uploaded_by(occurrence)
                stage.queue(occurrence)
            stage.plane.drain()

    def _uploaded_by(self, occurrence: Occurrence) -> Object | None:
        if isinstance(occurrence, Change) and occurrence.action is Action.PUT:
            return self._buckets.get(occurrence.bucket, occurrence.key)
        return None

    @contextmanager
    def _running(self, stage: Stage, occurrences: Sequence[Occurrence] = ()) -> Iterator[None]:
        """Print the steps of the block. If it fails, print why, and empty the simulator's queue."""
        self._failed_starts.clear()
        self._failed_installs.clear()
        try:
            with self._narrator.following(stage):
                yield
            return
        except SupersededError:
            self._narrator.say(entry("stopped", "stopped the running call for a save", Style.DIM))
            self._waiting.extendleft(reversed(occurrences))
        except RequirementsError as failure:
            self._narrator.say(error_entry([failure.diagnostic]))
        except SimulatorError as failure:
            message, _, hint = stage.mask(str(failure)).partition("\n")
            self._narrator.say(error_entry([error("simulator", message, hint=hint or None)]))
        except DectlError as failure:
            self._narrator.say(error_entry(failure.diagnostics))
        stage.reset()
