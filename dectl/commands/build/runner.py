"""Running staged builds side by side, with a look at the registry before and after each."""

import shutil
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from dectl.backend.registry import RegistryClient, RegistryError
from dectl.commands.build.images import Image, ImageOutcome, ImageResult
from dectl.commands.build.output import LogFollower, end_of_log
from dectl.commands.build.process import Stop, run_builder
from dectl.commands.build.staging import StagedBuild
from dectl.model.files.build import ImageTarget
from dectl.model.results import Progress, Result
from dectl.workspace.host import Host

_PROGRESS_SECONDS = 1


class BuildRunner:
    """Runs builders in threads. Only the caller's thread asks the registry, and gets Ctrl-C."""

    def __init__(
        self,
        builds: Sequence[StagedBuild],
        registries: RegistryClient,
        host: Host,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self.outcomes: dict[ImageTarget, ImageOutcome] = {}
        self._waiting, self._total = deque(builds), len(builds)
        self._running: dict[Future[int], StagedBuild] = {}
        self._registries, self._host, self._on_progress = registries, host, on_progress
        self._stop = Stop()

    def run(self, parallelism: int) -> None:
        """Fill `outcomes`. However this ends, no builder is left running."""
        pool = ThreadPoolExecutor(parallelism)
        try:
            while self._waiting or self._running:
                while self._waiting and len(self._running) < parallelism:
                    self._start(self._waiting.popleft(), pool)
                self._collect()
        finally:
            self._stop.asked.set()
            try:
                wait(self._running)
            except KeyboardInterrupt:
                self._stop.at_once.set()
            pool.shutdown()

    def _start(self, staged: StagedBuild, pool: ThreadPoolExecutor) -> None:
        """Start a builder, unless someone else has pushed the tag while this build waited."""
        image = staged.image
        try:
            existing = self._registries.look_up(image.target)
        except RegistryError as failure:
            message = f"not built, since the tag may exist: {failure}"
            self._finish(image, ImageOutcome(ImageResult.FAILED, message=message))
            return
        if existing:
            self._finish(image, ImageOutcome(ImageResult.PRESENT, existing.digest))
        else:
            self._report(image, f"building {image.target}")
            self._running[pool.submit(self._build, staged)] = staged

    def _build(self, staged: StagedBuild) -> int:
        log = LogFollower(staged.log)

        def trace_output() -> None:
            for line in log.new_lines():
                self._host.trace(f"{staged.image.functions[0]} | {line}")

        code = run_builder(staged, self._stop, trace_output)
        trace_output()
        return code

    def _collect(self) -> None:
        ended, going_on = wait(self._running, _PROGRESS_SECONDS, FIRST_COMPLETED)
        for future in ended:
            staged = self._running.pop(future)
            self._finish(staged.image, self._outcome(staged, future))
            shutil.rmtree(staged.context, ignore_errors=True)
        for image in (self._running[future].image for future in going_on):
            self._report(image, f"building {image.target}")

    def _outcome(self, staged: StagedBuild, builder: Future[int]) -> ImageOutcome:
        name, target = Path(staged.words[0]).name, staged.image.target

        def failed(message: str, digest: str | None = None) -> ImageOutcome:
            log = self._host.mask(tuple(end_of_log(staged)))
            return ImageOutcome(ImageResult.FAILED, digest, message, log)

        try:
            if (code := builder.result()) < 0:
                return failed(f"{name} was ended by signal {-code}")
            if code:
                return failed(f"{name} exited with {code}")
            in_registry = self._registries.look_up(target, architectures=True)
        except OSError as failure:
            return failed(f"{name} could not be run: {failure.strerror}")
        except RegistryError as failure:
            return failed(f"{name} succeeded, but its image could not be checked: {failure}")
        if not in_registry:
            return failed(f"{name} succeeded, but did not push {target}")
        if not in_registry.runs_on(target.platform):
            pushed = ", ".join(sorted(in_registry.architectures))
            message = (
                f"{name} pushed an image for {pushed}, and the function needs {target.platform}; "
                "delete that tag from the registry before you build it again"
            )
            return failed(message, in_registry.digest)
        return ImageOutcome(ImageResult.BUILT, in_registry.digest)

    def _finish(self, image: Image, outcome: ImageOutcome) -> None:
        self.outcomes[image.target] = outcome
        result = Result.FAILED if outcome.result is ImageResult.FAILED else Result.DONE
        self._report(image, outcome.message or outcome.result.value, result)

    def _report(self, image: Image, message: str, result: Result | None = None) -> None:
        finished = len(self.outcomes)
        self._on_progress(Progress(image.functions[0], message, finished, self._total, result))
