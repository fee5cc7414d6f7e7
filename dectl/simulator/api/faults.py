"""Failures on request: which requests they strike, and what they look like."""

from werkzeug.http import HTTP_STATUS_CODES
from werkzeug.wrappers import Request, Response

from dectl.simulator.odd_answers import json_response
from dectl.simulator.settings import Settings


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
    return json_response(status, {"detail": reason}, headers)
