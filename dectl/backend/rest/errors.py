"""Turning the cluster's many shapes of failure into one sentence each."""

import gc
import json
import re
import ssl
from collections.abc import Iterable
from itertools import islice
from typing import Any

import httpx

from dectl.backend.protocol import BackendError, Conflict, LostAnswer, Unauthorized
from dectl.backend.responses import tls_cause
from dectl.model.masking import MASK, redact

DEEPEST_JSON = 128

_LONGEST_DETAIL = 600
_CLIENT_REFUSED = re.compile(r"ALERT_(CERTIFICATE_|BAD_CERTIFICATE|UNKNOWN_CA)")
_MOST_PARTS = 20
_LARGEST_ERROR = 2**20
_SOUNDS_TEMPORARY = re.compile("unavailable|temporar|try again|busy|timeout|provisioning", re.I)


class NotFound(BackendError):
    """The object or the route does not exist. Listing the collection shows which."""


class Invalid(BackendError):
    """The request was refused, and would be again."""


class LimitRefused(Invalid):
    """The cluster objects to a `limit`, which for a list is the size of its page."""


class BeingDeleted(Conflict):
    """The name belongs to an object that the cluster is still removing."""


class NoTenant(Invalid):
    """The request named no tenant, and the user's login implies none."""


class Declined(LostAnswer):
    """A 503 whose reason does not sound temporary. If it comes twice, it counts as a refusal."""

    most_attempts = 2


class AnswerOverLimit(LostAnswer):
    """The answer went past a limit on time or size."""

    most_attempts = 1


def refusal(
    response: httpx.Response, doing: str, sensitive: Iterable[str], login_hint: str
) -> BackendError:
    """Turn a refusal into an error of its own type. The API has no codes, only sentences."""
    status, body = response.status_code, json_of(response)
    is_from_api = isinstance(body, dict) and "detail" in body
    detail = _detail(response, body, frozenset(sensitive))
    message = f"cannot {doing}: {detail} (HTTP {status})"
    if status == 503 and is_from_api and not _SOUNDS_TEMPORARY.search(detail):
        return Declined.of("refused", message)
    if status in (408, 429) or status >= 500:
        return LostAnswer.of("cluster-unavailable", message)
    if is_permission_denied(response):
        return Unauthorized.of(
            "permission-denied",
            f"cannot {doing}: this user's role does not allow it (HTTP {status})",
            hint="Check `tenant`, or ask its administrator for the DataEngine permission.",
        )
    if status in (401, 403):
        return Unauthorized.of("unauthorized", message, hint=login_hint)
    if response.next_request:
        url = response.next_request.url
        target = url.netloc.decode()
        if url.netloc == response.url.netloc:
            target += url.raw_path.decode().partition("?")[0][:_LONGEST_DETAIL]
        return BackendError.of(
            "redirect",
            f"cannot {doing}: the cluster redirects to {target}, where dectl will not follow",
            hint="If that address is right, make it the environment's `url`.",
        )
    if status == 404 and (is_from_api or not response.content):
        return NotFound.of("refused", message)
    if status == 409 or "already exists" in detail:
        return (BeingDeleted if "being deleted" in detail else Conflict).of("refused", message)
    if "no tenant" in detail.lower():
        hint = "Set this environment's `tenant` in dectl.yaml. For `dectl sim serve`, it is `sim`."
        return NoTenant.of("refused", message, hint=hint)
    return (LimitRefused if "limit" in detail else Invalid).of("refused", message)


def unreachable(failure: Exception, doing: str, url: str) -> BackendError:
    cause = tls_cause(failure)
    if isinstance(cause, ssl.SSLCertVerificationError):
        return BackendError.of(
            "certificate",
            f"the certificate of {url} is not trusted: {cause.verify_message}",
            hint="Save the cluster's CA certificate and set `ca_file` for this environment, "
            "or DECTL_CA_FILE; `url` must use a name that the certificate lists. "
            "`insecure_skip_verify: true` turns the check off.",
        )
    if cause and _CLIENT_REFUSED.search(str(cause)):
        return BackendError.of(
            "client-certificate",
            f"{url} wants a client certificate that it trusts",
            hint="Check `client_cert` and `client_key` for this environment.",
        )
    why = "no answer in time" if isinstance(failure, httpx.TimeoutException) else str(failure)
    lost = LostAnswer.of("cluster-unavailable", f"cannot {doing} at {url}: {why}")
    lost.unreachable = isinstance(failure, httpx.ConnectError | httpx.ConnectTimeout)
    return lost


def unexpected(doing: str) -> BackendError:
    return BackendError.of(
        "unexpected-answer",
        f"cannot {doing}: the answer is not what DataEngine's API sends",
        hint="Check the environment's `url`, then run `dectl doctor`.",
    )


def unconfirmed(doing: str) -> LostAnswer:
    """The error for a write whose answer may have come from a gateway instead of the API."""
    return LostAnswer(unexpected(doing).diagnostics)


def json_of(response: httpx.Response) -> Any:
    """The answer's JSON, or None if it has none that can be read."""
    too_large = response.is_error and len(response.content) > _LARGEST_ERROR
    return None if too_large else _parse_json(response.content)


def is_permission_denied(response: httpx.Response) -> bool:
    return response.status_code == 403 and "permission_denied" in response.text


def _parse_json(text: str | bytes) -> Any:
    """Return the document, or None if it is not JSON or is nested deeper than `DEEPEST_JSON`."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return None
    level = [document]
    for _ in range(DEEPEST_JSON):
        level = gc.get_referents(*level)  # all that the lists and dicts hold, without a Python loop
    return None if any(isinstance(part, dict | list) for part in level) else document


def _detail(response: httpx.Response, detail: Any, sensitive: frozenset[str]) -> str:
    """Return the cluster's reason as one printable line, with sensitive values masked."""
    if detail is None:
        is_page = response.text.lstrip().startswith("<")
        detail = "the server sent an error page" if is_page else response.text
    if isinstance(detail, dict):
        detail = detail.get("detail", detail)
    if isinstance(detail, str) and detail.startswith(("{", "[")):
        detail = _parse_json(detail) or detail
    text = " ".join(_flatten(detail, sensitive).split())[:_LONGEST_DETAIL]
    return "".join(filter(str.isprintable, text)) or response.reason_phrase or "no reason given"


def _flatten(detail: Any, sensitive: frozenset[str]) -> str:
    if isinstance(detail, dict):
        pairs = islice(detail.items(), _MOST_PARTS)
        return "; ".join(f"{key}: {_flatten(part, sensitive)}" for key, part in pairs)
    if isinstance(detail, list):
        return "; ".join(_flatten(part, sensitive) for part in detail[:_MOST_PARTS])
    if detail and detail in sensitive:
        return MASK
    return redact(str(detail)[:_LARGEST_ERROR], sensitive)
