"""Python runs this as it starts: in a host, and in each Python process that function code starts.

It makes the host's folder importable as `_dectl_host`, guards the network, and offers the SDK.
"""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

PACKAGE = "_dectl_host"
FOLDER = Path(__file__).resolve().parent


def _prepare() -> None:
    spec = importlib.util.spec_from_file_location(PACKAGE, FOLDER.parent / "__init__.py")
    assert spec is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    importlib.import_module(f"{PACKAGE}.network").guard(os.environ)
    importlib.import_module(f"{PACKAGE}.sdk_finder").provide_sdk()


def _run_hidden_sitecustomize() -> None:
    """The Python installation may have a module of this name too."""
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != FOLDER]
    ours = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, ours)


if __name__ == "sitecustomize":
    _prepare()
    _run_hidden_sitecustomize()
