"""Passes an S3 request to moto so that its body, metadata and tags arrive as they were sent."""

import base64
import io
import json
from collections.abc import MutableMapping
from urllib.parse import parse_qsl
from wsgiref.types import WSGIEnvironment
from xml.etree import ElementTree

from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug import Request, Response
from werkzeug.test import run_wsgi_app

from dectl.simulator.events.moto_backend import ACCOUNT
from dectl.simulator.events.objects import METADATA_PREFIX
from dectl.simulator.server import SENT_HEADERS

_PACKED_METADATA = f"{METADATA_PREFIX}dectl-packed"
"""WSGI turns `_` in a header's name into `-`, so all metadata travels as JSON in this one."""
_ANY_TAG_SET = b"<Tagging><TagSet><Tag><Key>a</Key><Value>b</Value></Tag></TagSet></Tagging>"

_APP = create_backend_app("s3")
_APP.after_request_funcs.clear()  # Its CORS headers would open the buckets to any web page.


class _Request(_APP.request_class):  # type: ignore[name-defined,misc]
    @property
    def want_form_data_parsed(self) -> bool:
        """Only a browser's upload is a form. Any other body is data, whatever its type says."""
        return self.method == "POST" and not {"uploads", "uploadId", "delete"} & set(self.args)


_APP.request_class = _Request


def sent_tags(environ: WSGIEnvironment) -> dict[str, str] | None:
    """Read the request's tags, if any. moto would trim their spaces, and fail on an empty set."""
    if _sets_tags(environ):
        return _tag_set(environ["wsgi.input"].getvalue())
    if field := _form_field(environ, "tagging"):
        return _tag_set(field)
    header = environ.get("HTTP_X_AMZ_TAGGING")
    return dict(parse_qsl(header, keep_blank_values=True)) if header else None


def ask_moto(environ: WSGIEnvironment) -> Response:
    """Pass a request to moto. Then call `unpack_metadata` for each object that it wrote."""
    passed = {name: value for name, value in environ.items() if "HTTP_X_AMZ_META_" not in name}
    # Naming the account lets any access key in; without RAW_URI, keys are decoded twice.
    passed |= {"HTTP_X_MOTO_ACCOUNT_ID": ACCOUNT, "RAW_URI": environ["REQUEST_URI"]}
    sent = environ[SENT_HEADERS]
    if metadata := {name: sent[name] for name in sent if name.startswith(METADATA_PREFIX)}:
        passed[f"HTTP_{_PACKED_METADATA.upper().replace('-', '_')}"] = json.dumps(metadata)
    if _sets_tags(environ):
        passed |= {"wsgi.input": io.BytesIO(_ANY_TAG_SET), "CONTENT_LENGTH": str(len(_ANY_TAG_SET))}
    body, status, headers = run_wsgi_app(_APP, passed, buffered=True)
    return Response(body, status, [(name, _as_header(value)) for name, value in headers])


def unpack_metadata(headers: MutableMapping[str, str]) -> None:
    headers.update(json.loads(headers.pop(_PACKED_METADATA, "{}")))


def _tag_set(xml: str | bytes) -> dict[str, str]:
    tags = ElementTree.fromstring(xml).iterfind("{*}TagSet/{*}Tag")
    return {tag.findtext("{*}Key", ""): tag.findtext("{*}Value", "") for tag in tags}


def _form_field(environ: WSGIEnvironment, name: str) -> str | None:
    """Read from a copy of the body, since moto has yet to read it."""
    if environ["REQUEST_METHOD"] != "POST":
        return None
    with _Request(environ | {"wsgi.input": io.BytesIO(environ["wsgi.input"].getvalue())}) as copy:
        return next((value for key, value in copy.form.items() if key.lower() == name), None)


def _as_header(value: str) -> str:
    """Encode text that a header cannot carry, as S3 does (RFC 2047)."""
    if all(ord(character) < 256 for character in value):
        return value
    return f"=?UTF-8?B?{base64.b64encode(value.encode(errors='replace')).decode()}?="


def _sets_tags(environ: WSGIEnvironment) -> bool:
    request = Request(environ, populate_request=False)
    return request.method == "PUT" and "tagging" in request.args
