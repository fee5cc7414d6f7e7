"""Failures on request: which requests they strike, and what they look like."""

import json
import threading

from werkzeug.http import HTTP_STATUS_CODES
from werkzeug.wrappers import Request, Response

from dectl.simulator.settings import Settings


class Tally:
    """Numbers events from 1, across threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._count = 0

    def next(self) -> int:
        with self._lock:
            self._count += 1
            return self._count


def fails(settings: Settings, number: int, request: Request, path: str) -> bool:
    line = f"{request.method} {path}"
    chosen = number in settings.fail_requests or line.startswith(tuple(settings.fail_routes))
    return chosen and (settings.fault_answer is None or settings.fault_answer.suits(request))


def fault_answer(settings: Settings) -> Response:
    if settings.fault_answer:
        return settings.fault_answer.response()
    status = settings.fault_status
    reason = HTTP_STATUS_CODES.get(status, "Error")
    headers = {} if settings.retry_after is None else {"Retry-After": str(settings.retry_after)}
    if settings.fault_html:
        page = f"<html><body><h1>{reason} ({status})</h1></body></html>"
        return Response(page, status, headers, mimetype="text/html")
    return Response(json.dumps({"detail": reason}), status, headers, mimetype="application/json")
