"""The `ctx` that `init` and `handler` get."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opentelemetry import metrics, trace

from .logs import FunctionLogger


class OpenSecret(dict[str, str]):
    def __missing__(self, key: str) -> str:
        return f"dummy-{key}"


class Context:
    _global: Context | None = None

    def __init__(
        self,
        function_name: str,
        secrets: dict[str, dict[str, str]],
        outgoing: Sequence[str],
        logger: FunctionLogger,
    ) -> None:
        self.function_name = function_name
        self.secrets = secrets
        self.pipeline_triggers_map: dict[str, Any] = {name: {} for name in outgoing}
        self.logger = logger
        self.tracer = trace.get_tracer(function_name)
        self.meter = metrics.get_meter(function_name)

    def counter(self, name: str, description: str = "", unit: str = "") -> metrics.Counter:
        return self.meter.create_counter(name, unit, description)

    def updowncounter(
        self, name: str, description: str = "", unit: str = ""
    ) -> metrics.UpDownCounter:
        return self.meter.create_up_down_counter(name, unit, description)

    def histogram(self, name: str, description: str = "", unit: str = "") -> metrics.Histogram:
        return self.meter.create_histogram(name, unit, description)

    def gauge(self, name: str, description: str = "", unit: str = "") -> metrics._Gauge:
        return self.meter.create_gauge(name, unit, description)

    def start_as_current_span(self, name: str, *args: Any, **options: Any) -> Any:
        return self.tracer.start_as_current_span(name, *args, **options)

    def start_as_current_event_span(self, *args: object, **options: Any) -> Any:
        """The signature is unknown: the first text among the arguments names the span."""
        name = next((arg for arg in args if isinstance(arg, str)), options.get("name", "event"))
        return self.tracer.start_as_current_span(name, attributes=options.get("attributes"))

    @staticmethod
    def get_global_ctx() -> Context | None:
        return Context._global

    @staticmethod
    def set_global_ctx(ctx: Context | None) -> None:
        Context._global = ctx
