"""One run of the CLI: its streams, and what it left behind."""

import io
import json
from dataclasses import dataclass, field

from support.recorder import Request


class Stream(io.StringIO):
    """A standard stream that also writes to the `screen` it shares with the other one."""

    def __init__(self, text="", *, screen=None, tty=False):
        super().__init__(text)
        self._screen, self._tty = screen, tty

    def isatty(self):
        return self._tty

    def write(self, text):
        self._screen.write(text)
        return super().write(text)


@dataclass(frozen=True)
class Run:
    code: int
    output: str
    """Both streams, interleaved as on a screen."""
    stdout: str = field(repr=False)
    stderr: str = field(repr=False)
    requests: list[Request] = field(repr=False)

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def actions(self):
        """The action for each address, from a plan printed with `-o json`."""
        return {change["address"]: change["action"] for change in self.json["changes"]}

    @property
    def codes(self):
        """The code of each diagnostic, from output printed with `-o json`."""
        return [each["code"] for each in self.json["diagnostics"]]

    @property
    def writes(self):
        """The write requests, leaving out those for the lease."""
        return [request for request in self.requests if request.is_write and not request.is_lease]

    @property
    def wrote(self):
        """The same as text, such as `PUT functions/indexer`."""
        return [str(request) for request in self.writes]

    def body(self, write):
        """The body of the one write that reads as `write`."""
        [body] = [request.body for request in self.writes if str(request) == write]
        return body
