"""A GitOps reconciler for VAST DataEngine. The public names are those of `api.py`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dectl.api import *  # noqa: F403
else:  # on first use, so that a command pays only for what it runs

    def __getattr__(name):
        api = import_module("dectl.api")
        if name not in ("__all__", *api.__all__):
            raise AttributeError(f"module 'dectl' has no attribute {name!r}")
        return getattr(api, name)

    def __dir__():
        return [*globals(), *__getattr__("__all__")]
