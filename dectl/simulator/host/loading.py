"""Imports function code, with VAST's modules there for it to import."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from . import events
from .context import Context
from .old_boto import honour_endpoint_variable

SDK: tuple[Any, ...] = (
    Context,
    events.VastEvent,
    events.VastEventList,
    events.event_batching_handler,
    *events.KINDS.values(),
)


def load(file: Path) -> ModuleType:
    sys.path.insert(0, str(file.parent))
    honour_endpoint_variable()
    for name in ("vast.dataengine.sdk", "vast_runtime.vast_event"):
        vars(_provide(name)).update({member.__name__: member for member in SDK})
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


def _provide(name: str) -> ModuleType:
    """A new, empty module; a top-level package that really exists keeps its other contents."""
    parent, _, child = name.rpartition(".")
    if not parent and importlib.util.find_spec(name):
        return importlib.import_module(name)
    module = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))
    if parent:
        setattr(_provide(parent), child, module)
    sys.modules[name] = module
    return module
