"""Makes the SDK importable by VAST's module names. Nothing is loaded until code imports one."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Collection
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MODULES = ("vast.dataengine.sdk", "vast_runtime.vast_event")
PACKAGES = ("vast", "vast.dataengine", "vast_runtime")


class SdkFinder:
    """An entry of `sys.meta_path`, and the loader of the modules that it finds."""

    def __init__(self, names: Collection[str] = (*PACKAGES, *MODULES)) -> None:
        self._names = names

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in self._names else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in MODULES:
            sdk = importlib.import_module(".sdk", __package__)
            vars(module).update({name: getattr(sdk, name) for name in sdk.__all__})


def provide_sdk() -> None:
    """Our modules win, since events are of our classes. A real package keeps its other contents."""
    sys.meta_path.insert(0, SdkFinder(MODULES))
    sys.meta_path.append(SdkFinder(PACKAGES))
