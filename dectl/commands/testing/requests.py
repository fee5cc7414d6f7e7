"""Compares the requests that a case's HTTP services received with what the case expects."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from werkzeug.datastructures import Headers

from dectl.commands.testing.differences import content_problem, first_lines, has_pairs, shown
from dectl.commands.testing.services import Received, Services
from dectl.local.journal import clipped
from dectl.model.files.cases import Case, Failure
from dectl.report.lines import counted
from dectl.simulator.events.masking import Mask


def unexpected_requests(case: Case, services: Services, mask: Mask) -> Iterator[Failure]:
    """One failure for each method and path that no route answered, however often it was tried."""
    unanswered: dict[tuple[str, str, str], list[Received]] = defaultdict(list)
    for request in services.received:
        if request.route is None:
            unanswered[request.service, request.method, request.path].append(request)
    for (service, *_), (first, *repeats) in unanswered.items():
        times = f", {len(repeats) + 1} times" if repeats else ""
        routes = ", ".join(case.http[service]) or "nothing in this case"
        yield Failure(
            f"http.{service}: unexpected request {_request_line(first, mask)}{times}",
            case.location,
            (_body_line(first, mask), f"{service} answers {routes}"),
        )


def wrong_requests(
    case: Case, service: str, expected: Sequence[Mapping[str, Any]], services: Services, mask: Mask
) -> Iterator[Failure]:
    path = ("expect", "requests", service)
    received = [request for request in services.received if request.service == service]
    if len(received) != len(expected):
        message = f"expected {counted(len(expected), 'request')}, got {len(received)}"
        sent = (
            f"{_request_line(request, mask)}; {_body_line(request, mask)}" for request in received
        )
        yield Failure(f"requests.{service}: {message}", case.locate(path), tuple(first_lines(sent)))
        return
    for number, (checks, request) in enumerate(zip(expected, received, strict=True)):
        for check, wanted in checks.items():
            if lines := _problem(check, wanted, request, mask):
                location = case.locate((*path, number, check))
                yield Failure(
                    f"requests.{service}[{number}]: {lines[0]}", location, tuple(lines[1:])
                )


def _problem(check: str, expected: Any, request: Received, mask: Mask) -> list[str]:
    actual: Any
    match check:
        case "method":
            actual = request.method
            is_met = actual == expected
        case "path":
            actual = request.path
            is_met = actual == unquote(expected)
        case "query":
            actual = request.query
            is_met = has_pairs(actual, expected)
        case "headers":
            headers = Headers(request.headers)  # WSGI turns each _ in a name into -
            actual = {name: headers.get(name.replace("_", "-")) for name in expected}
            is_met = actual == expected
        case _:
            return content_problem(check, expected, request.body, mask, inside_text=True)
    if is_met:
        return []
    return [f"expected the {check} {shown(expected, mask)}, got {shown(actual, mask)}"]


def _request_line(request: Received, mask: Mask) -> str:
    query = "&".join(f"{name}={value}" for name, value in request.query.items())
    return clipped(mask(f"{request.method} {request.path}{'?' if query else ''}{query}"))


def _body_line(request: Received, mask: Mask) -> str:
    if not request.body:
        return "it had no body"
    try:
        return clipped(f"it sent {mask(request.body.decode())}")
    except UnicodeDecodeError:
        kind = mask(request.headers.get("Content-Type", "binary data"))
        return f"it sent {counted(len(request.body), 'byte')} of {kind}"
