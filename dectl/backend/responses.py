"""What the REST client and the registry client both do with an HTTP response, or its failure."""

import ssl
from email.utils import parsedate_to_datetime

import httpx


def with_content(streamed: httpx.Response, content: bytes) -> httpx.Response:
    """Copy a streamed response, and give the copy the body that was read from the stream."""
    response = httpx.Response(streamed.status_code, content=content, request=streamed.request)
    response.headers, response.next_request = streamed.headers, streamed.next_request
    return response


def retry_after(response: httpx.Response, now: float) -> float:
    """Return the seconds that a `Retry-After` header asks us to wait, or 0 without one."""
    text = response.headers.get("retry-after", "")
    if text.isdecimal():
        return float(text)
    return max((parse_date(text) or 0) - now, 0)


def parse_date(text: str) -> float | None:
    """Read an HTTP date as seconds since the epoch. Return None if the text is no date."""
    try:
        return parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return None


def tls_cause(failure: BaseException) -> ssl.SSLError | None:
    """Find the TLS error that httpx has wrapped in its own, if there is one."""
    cause: BaseException | None = failure
    while cause is not None and not isinstance(cause, ssl.SSLError):
        cause = cause.__cause__ or cause.__context__
    return cause
