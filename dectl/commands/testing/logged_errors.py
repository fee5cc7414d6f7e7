"""The errors that were logged during a case."""

from collections.abc import Iterator, Sequence

from dectl.local.journal import clipped
from dectl.model.files.cases import Case
from dectl.simulator.cluster.telemetry import RUNTIME
from dectl.simulator.events.code import Attempt
from dectl.simulator.events.journal import Called, DeadLetter, Started, Step
from dectl.simulator.events.masking import Mask


def error_lines(journal: Sequence[Step], mask: Mask) -> Iterator[str]:
    """What the code logged at ERROR or above, and the runtime's line for each failed attempt."""
    for step in journal:
        if isinstance(step, Started | Called):
            failure = [] if step.attempt.error is None else [f"failed: {step.attempt.error}"]
            for message in (*_logged_by_code(step.attempt), *failure):
                first_line = mask(message).strip().partition("\n")[0]
                yield clipped(f"{step.deployment}: {first_line}")


def unexpected_errors(case: Case, journal: Sequence[Step], mask: Mask) -> tuple[str, ...]:
    """The error lines, if the case overlooks one that the code logged, or a dead letter."""
    counted = {expectation.path[0] for expectation in case.expectations}
    attempts = (step.attempt for step in journal if isinstance(step, Started | Called))
    is_lost = "dead_letters" not in counted and any(isinstance(s, DeadLetter) for s in journal)
    if "errors" in counted or not (is_lost or any(map(_logged_by_code, attempts))):
        return ()
    return tuple(error_lines(journal, mask))


def _logged_by_code(attempt: Attempt) -> list[str]:
    errors = (log for log in attempt.logs if log.severity in ("ERROR", "CRITICAL"))
    return [log.message for log in errors if log.scope != RUNTIME]
