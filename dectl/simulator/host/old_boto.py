"""Makes botocore before 1.31 honour AWS_ENDPOINT_URL, so that no default client reaches AWS."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import inspect
import os
from typing import Any

_FIRST_TO_HONOUR_IT = (1, 31)


def honour_endpoint_variable() -> None:
    if not importlib.util.find_spec("botocore"):
        return
    major, minor, *_ = importlib.import_module("botocore").__version__.split(".")
    if (int(major), int(minor)) >= _FIRST_TO_HONOUR_IT:
        return
    session = importlib.import_module("botocore.session").Session
    original = session.create_client

    @functools.wraps(original)
    def create_client(*args: Any, **options: Any) -> Any:
        call = inspect.signature(original).bind(*args, **options)
        if not call.arguments.get("endpoint_url"):
            call.arguments["endpoint_url"] = os.environ.get("AWS_ENDPOINT_URL")
        return original(*call.args, **call.kwargs)

    session.create_client = create_client
