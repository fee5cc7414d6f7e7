"""Imports a function's handler file."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType


def load(file: Path) -> ModuleType:
    """Import a handler's file. The caller must have put its folder on `sys.path`."""
    loader = SourceFileLoader(file.stem, str(file))
    spec = importlib.util.spec_from_file_location(file.stem, file, loader=loader)
    assert spec is not None
    module = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    for required in ("init", "handler"):
        if not callable(getattr(module, required, None)):
            raise TypeError(
                f"{file.name} must define init(ctx) and handler(ctx, event): {required} is missing"
            )
    return module
