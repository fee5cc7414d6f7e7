"""What a gateway, or a cluster in trouble, may send in the place of the API's answer."""

import json
import time
import uuid
from collections.abc import Iterator
from enum import StrEnum
from itertools import repeat
from typing import Any

from werkzeug.utils import redirect
from werkzeug.wrappers import Request, Response

_FIRST_PAGE = "MA=="  # the cursor of position 0
_DRIP_SECONDS = 5
_DEPTH = 100_000


class OddAnswer(StrEnum):
    HTML_200 = "html-200"
    JSON_200 = "json-200"
    EMPTY_200 = "empty-200"
    HTML_404 = "html-404"
    JSON_404 = "json-404"
    NOT_ALLOWED = "not-allowed"
    LOGIN_REDIRECT = "login-redirect"
    UNAUTHORIZED = "unauthorized"
    CONFLICT = "conflict"
    REFUSAL_503 = "refusal-503"
    DEEP_JSON = "deep-json"
    EMPTY_FIRST_PAGE = "empty-first-page"
    ENDLESS_PAGES = "endless-pages"
    ENDLESS_BODY = "endless-body"
    TRICKLE = "trickle"

    def suits(self, request: Request) -> bool:
        if self is OddAnswer.EMPTY_FIRST_PAGE:
            asked = request.args.keys()
            return "limit" in asked and not asked & {"cursor", "is_latest"}
        return True

    def response(self) -> Response:
        match self:
            case OddAnswer.HTML_200:
                return Response("<html><h1>Sign in</h1></html>", mimetype="text/html")
            case OddAnswer.JSON_200:
                return json_response(200, {"message": "Request blocked by policy"})
            case OddAnswer.EMPTY_200:
                return Response()
            case OddAnswer.HTML_404:
                return Response("<html><h1>Not Found</h1></html>", 404, mimetype="text/html")
            case OddAnswer.JSON_404:
                return json_response(404, {"detail": "Not Found"})
            case OddAnswer.NOT_ALLOWED:
                return json_response(405, {"detail": "Method Not Allowed"})
            case OddAnswer.LOGIN_REDIRECT:
                return redirect("/login", 307)
            case OddAnswer.UNAUTHORIZED:
                return json_response(
                    401, {"detail": "Authentication credentials were not provided"}
                )
            case OddAnswer.CONFLICT:
                return json_response(409, {"detail": "Conflict"})
            case OddAnswer.REFUSAL_503:
                return json_response(503, {"detail": "VMS refused the request"})
            case OddAnswer.DEEP_JSON:
                return Response("[" * _DEPTH + "]" * _DEPTH, mimetype="application/json")
            case OddAnswer.EMPTY_FIRST_PAGE:
                return _page([], _FIRST_PAGE)
            case OddAnswer.ENDLESS_PAGES:
                guid = str(uuid.uuid4())
                return _page([{"guid": guid, "name": guid}], guid)
            case OddAnswer.ENDLESS_BODY:
                return Response(repeat(b" " * 2**20), mimetype="application/json")
            case OddAnswer.TRICKLE:
                return Response(_drips(), mimetype="application/json")


def json_response(status: int, body: Any, headers: dict[str, str] | None = None) -> Response:
    text = body if body is None or isinstance(body, bytes) else json.dumps(body)
    return Response(text, status, headers, mimetype="application/json")


def _page(rows: list[Any], cursor: str) -> Response:
    return json_response(200, {"data": rows, "pagination": {"next_cursor": cursor}})


def _drips() -> Iterator[bytes]:
    while True:
        yield b" "
        time.sleep(_DRIP_SECONDS)
