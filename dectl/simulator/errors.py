"""What goes wrong: with the simulator's own set-up, or with one request."""

import json


class SimulatorError(Exception):
    """The simulator cannot start or go on; the message says where, why and what to do."""


class MissingRuntimeError(SimulatorError):
    """What function code needs is not installed, which is no fault of the code or its case."""


class EndlessChainError(SimulatorError):
    """Writes kept firing the same trigger."""


class Refusal(Exception):
    """An error answer, which also undoes whatever the request had written."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status
        self.detail = detail


def invalid(problems: dict[str, str]) -> Refusal:
    """A schema failure, whose detail is a string holding JSON: field to message."""
    return Refusal(422, json.dumps(problems))
