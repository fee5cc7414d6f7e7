"""The pytest plug-in: VAST's SDK, and fixtures to call a handler with.

pytest loads this in every project that has dectl installed, so it imports nothing more until a
test asks for the SDK or a fixture.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from dectl.pytest_plugin.context import RecordingContext
    from dectl.pytest_plugin.events import Events


class _LazySdkFinder:
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name.partition(".")[0] not in ("vast", "vast_runtime"):
            return None
        from dectl.simulator.host.sdk_finder import MODULES, SdkFinder

        if name in MODULES:
            _require_runtime()
        return SdkFinder().find_spec(name)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Offer the SDK before a conftest.py can import it. Being last, it hides no real one."""
    finder = _LazySdkFinder()
    sys.meta_path.append(finder)

    def withdraw() -> None:
        if finder in sys.meta_path:
            sys.meta_path.remove(finder)

    early_config.add_cleanup(withdraw)


@pytest.fixture
def dectl_ctx() -> Iterator[RecordingContext]:
    """A `ctx` for `init` and `handler`. Fill its `secrets`, and look at what it `recorded`."""
    _require_runtime()
    from dectl.pytest_plugin.context import recording_context

    with recording_context() as ctx:
        yield ctx


@pytest.fixture
def dectl_events() -> Events:
    """Builds events: `element`, `schedule`, `function`, `manual` and `batch`."""
    _require_runtime()
    from dectl.pytest_plugin.events import Events

    return Events()


@pytest.fixture
def dectl_load(pytestconfig: pytest.Config) -> Iterator[Callable[[str | Path], ModuleType]]:
    """Imports a handler afresh, given its folder or file from pytest's root folder."""
    from dectl.pytest_plugin.handlers import Handlers

    handlers = Handlers(pytestconfig.rootpath)
    yield handlers.load
    handlers.close()


def _require_runtime() -> None:
    for module in ("cloudevents", "opentelemetry", "opentelemetry.sdk"):
        if module not in sys.modules and find_spec(module) is None:
            raise ModuleNotFoundError(
                f"No module named {module!r}. To test function code, install dectl with its "
                "`runtime` extra.",
                name=module,
            )
