"""Turning the cluster's many shapes of failure into one sentence each."""

import base64
import json
import ssl
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import httpx

from dectl.backend.protocol import BackendError, Conflict, LostAnswer
from dectl.model.masking import MASK

_LONGEST_DETAIL = 600
_SHORTEST_FRAGMENT = 6


class NotFound(BackendError):
    """The object or the route does not exist."""


class Unauthorized(BackendError):
    """The cluster refused the credentials."""


class Invalid(BackendError):
    """The cluster understood the request and refused what is in it."""


def refusal(
    response: httpx.Response, doing: str, sensitive: Iterable[str], login_hint: str
) -> BackendError:
    status = response.status_code
    detail = _detail(response, list(sensitive))[:_LONGEST_DETAIL]
    message = f"cannot {doing}: {detail} (HTTP {status})"
    if status in (408, 429) or status >= 500:
        return LostAnswer.of("cluster-unavailable", message)
    if is_permission_denied(response):
        return BackendError.of(
            "permission-denied",
            f"cannot {doing}: this user's role does not allow it (HTTP {status})",
            hint="Check `tenant`, or ask its administrator for the DataEngine permission.",
        )
    if status in (401, 403):
        return Unauthorized.of("unauthorized", message, hint=login_hint)
    if response.has_redirect_location:
        target = response.url.join(response.headers["location"]).netloc.decode()
        return BackendError.of(
            "redirect",
            f"cannot {doing}: the cluster redirects to {target}, where dectl will not follow",
            hint="If that address is right, make it the environment's `url`.",
        )
    kinds = {404: NotFound, 405: NotFound, 409: Conflict}
    return kinds.get(status, Conflict if "already exists" in detail else Invalid).of(
        "refused", message
    )


def unreachable(failure: httpx.HTTPError, doing: str, url: str) -> BackendError:
    cause: BaseException | None = failure
    while cause and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return BackendError.of(
            "certificate",
            f"the certificate of {url} is not trusted: {cause.verify_message}",
            hint="Save the cluster's CA certificate and set `ca_file` for this environment; "
            "`url` must use a name that the certificate lists. "
            "`insecure_skip_verify: true` turns the check off.",
        )
    why = "no answer in time" if isinstance(failure, httpx.TimeoutException) else str(failure)
    return LostAnswer.of("cluster-unavailable", f"cannot {doing} at {url}: {why}")


def unexpected(doing: str) -> BackendError:
    return BackendError.of(
        "unexpected-answer",
        f"cannot {doing}: the answer is not what DataEngine's API sends",
        hint="Check the environment's `url`, then run `dectl doctor`.",
    )


def json_of(response: httpx.Response) -> Any:
    """The answer's JSON, or None if it has none that can be read."""
    try:
        return response.json()
    except (ValueError, RecursionError):
        return None


def is_permission_denied(response: httpx.Response) -> bool:
    return response.status_code == 403 and "permission_denied" in response.text


def redact(text: str, values: Iterable[str]) -> str:
    """Mask the values that a server echoes, even cut short, escaped or in base64."""
    hidden = [False] * len(text)
    for fragment in {fragment for value in values if value for fragment in _fragments(value)}:
        start = text.find(fragment)
        while start >= 0:
            hidden[start : start + len(fragment)] = [True] * len(fragment)
            start = text.find(fragment, start + 1)
    return "".join(
        character if not hidden[index] else "" if index and hidden[index - 1] else MASK
        for index, character in enumerate(text)
    )


def _fragments(value: str) -> list[str]:
    if len(value) < _SHORTEST_FRAGMENT:  # too short to tell from an ordinary word unless quoted
        return [f'"{value}"', f"'{value}'", f'\\"{value}\\"']
    encoded = base64.b64encode(value.encode(errors="replace")).decode()
    forms = (value, " ".join(value.split()), json.dumps(value)[1:-1], encoded)
    return [
        form[start : start + _SHORTEST_FRAGMENT]
        for form in forms
        for start in range(len(form) - _SHORTEST_FRAGMENT + 1)
    ]


def _detail(response: httpx.Response, sensitive: list[str]) -> str:
    try:
        detail = response.json()
    except ValueError:
        is_page = response.text.lstrip().startswith("<")
        detail = "the server sent an error page" if is_page else response.text
    if isinstance(detail, dict):
        detail = detail.get("detail", detail)
    if isinstance(detail, str) and detail.startswith(("{", "[")):
        with suppress(ValueError):
            detail = json.loads(detail)
    text = " ".join(_flatten(detail, sensitive).split())
    return text or response.reason_phrase or "no reason given"


def _flatten(detail: Any, sensitive: list[str]) -> str:
    if isinstance(detail, dict):
        return "; ".join(f"{key}: {_flatten(part, sensitive)}" for key, part in detail.items())
    if isinstance(detail, list):
        return "; ".join(_flatten(part, sensitive) for part in detail)
    return MASK if detail and detail in sensitive else redact(str(detail), sensitive)
