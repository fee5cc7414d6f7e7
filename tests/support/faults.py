"""Things that go wrong between dectl and the cluster, as middleware for `World.wrap`."""

import threading
from enum import Enum

from werkzeug.wrappers import Request, Response

from dectl.simulator.odd_answers import OddAnswer

KILLED = 137
_BAD_GATEWAY = Response("<html>Bad Gateway</html>", 502, mimetype="text/html")


class Killed(BaseException):
    """Ends a run as SIGKILL would: `World.dectl` gives it the exit code `KILLED`."""


class Fault(Enum):
    KILL = "the write is stored, and nothing more of the run reaches the cluster"
    LOSE_ANSWER = "the write is stored, and answered with an error"
    LOSE_REQUEST = "the write is not stored, and answered with an error"

    def __repr__(self):
        return f"Fault.{self.name}"


class FaultyWrite:
    """Strikes the write with this number, counting from 1, the lease's writes included."""

    def __init__(self, fault, number):
        self.struck = False
        self._fault, self._writes_left = fault, number
        self._one_at_a_time = threading.Lock()

    def __call__(self, app):
        @Request.application
        def faulty(request):
            with self._one_at_a_time:
                return self._answer(app, request)

        return faulty

    def _answer(self, app, request):
        if self.struck and self._fault is Fault.KILL:
            raise Killed
        self._writes_left -= is_write(request)
        if self.struck or self._writes_left:
            return Response.from_app(app, request.environ, buffered=True)
        self.struck = True
        if self._fault is not Fault.LOSE_REQUEST:
            Response.from_app(app, request.environ, buffered=True)
        if self._fault is Fault.KILL:
            raise Killed
        return _BAD_GATEWAY


ODD_ANSWERS = [odd for odd in OddAnswer if odd not in (OddAnswer.TRICKLE, OddAnswer.ENDLESS_BODY)]
"""Those that cost neither real time nor much memory."""


class OddWrite:
    """Answers the write with this number oddly, and if `lasting`, every repeat of it too."""

    def __init__(self, odd, number, *, lasting, stored=False):
        self._odd, self._writes_left, self._lasting, self._stored = odd, number, lasting, stored
        self._one_at_a_time = threading.Lock()
        self.struck = None

    def __call__(self, app):
        @Request.application
        def odd(request):
            with self._one_at_a_time:
                if not (is_write(request) and self._strikes((request.method, request.path))):
                    return app
            # The API confirms a secret with an empty answer, so no client could see that loss.
            is_secret = request.path.endswith("secrets")
            if self._stored or (is_secret and self._odd is OddAnswer.EMPTY_200):
                Response.from_app(app, request.environ, buffered=True)
            return self._odd.response()

        return odd

    def _strikes(self, route):
        self._writes_left -= 1
        if self._writes_left == 0:
            self.struck = route
        return self._writes_left == 0 or (self._lasting and route == self.struck)


def unreadable(collection, odd=None):
    """Every read under `collection`, such as `functions`, fails. `struck` says if one did."""

    def middleware(app):
        @Request.application
        def failing(request):
            fails = request.method == "GET" and collection in request.path.split("/")
            if not fails or (odd and not odd.suits(request)):
                return app
            middleware.struck = True
            return odd.response() if odd else _BAD_GATEWAY

        return failing

    middleware.struck = False
    return middleware


def once(when, action):
    """Call `action` just before the first request for which `when(request)` holds."""
    first = threading.Lock()

    def middleware(app):
        @Request.application
        def watched(request):
            if when(request) and first.acquire(blocking=False):
                action()
            return app

        return watched

    return middleware


def is_write(request):
    return request.method != "GET" and "token" not in request.path.split("/")
