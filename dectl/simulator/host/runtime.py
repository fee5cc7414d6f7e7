"""Runs `init` once, then the handler for each request."""

from __future__ import annotations

import asyncio
import inspect
import json
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .channel import Channel
from .context import Context, OpenSecret
from .events import VastEvent, VastEventList, labels_of, received, runtime_log, takes_batches
from .loading import load
from .logs import Logs
from .old_boto import honour_endpoint_variable
from .telemetry import Telemetry

OWN_FRAMES = (str(Path(__file__).parent), str(Path(asyncio.__file__).parent), "<frozen importlib")


def serve(channel: Channel) -> None:
    runtime = Runtime(channel, channel.receive())
    runtime.attempt("init", runtime.init, {})
    while True:
        runtime.attempt("handler", runtime.handle, channel.receive())


class Runtime:
    def __init__(self, channel: Channel, settings: dict[str, Any]) -> None:
        self._channel = channel
        self._settings = settings
        # Every call uses this one loop, since clients that `init` opens are bound to it.
        self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self._telemetry = Telemetry(channel)
        self._logs = Logs(channel, settings["log_level"])
        secrets = {
            name: OpenSecret(keys) if name in settings["open_secrets"] else keys
            for name, keys in settings["secrets"].items()
        }
        self._ctx = Context(settings["name"], secrets, settings["outgoing"], self._logs.logger)
        Context.set_global_ctx(self._ctx)

    def attempt(self, stage: str, work: Callable[..., list[Any]], request: dict[str, Any]) -> None:
        outcome: dict[str, Any]
        with self._telemetry.recording(request.get("trace_id")):
            try:
                outcome = {"outputs": work(**request)}
            except BaseException as error:
                exited = isinstance(error, SystemExit)
                message = str(error) or type(error).__name__
                if isinstance(error, SystemExit):
                    message = f"the function called exit({error.code!r})"
                runtime_log.error(f"Error in {stage} execution: {message}")
                outcome = {"error": message, "traceback": _users_traceback(error), "ended": exited}
        self._channel.send("done", **outcome)

    def init(self) -> list[Any]:
        began = time.monotonic()
        file = Path(self._settings["file"])
        sys.path.insert(0, str(file.parent))
        honour_endpoint_variable()
        module = load(file)
        self._handler = module.handler
        if self._settings["batching"] and not takes_batches(self._handler):
            raise TypeError(
                "the deployment has event_batching, so its handler needs @event_batching_handler"
            )
        if takes_batches(self._handler) and not self._settings["batching"]:
            runtime_log.warning("The deployment has no event_batching: each batch holds one event")
        self._run(module.init)
        runtime_log.info(f"Init Handler Completed, duration: {time.monotonic() - began:.3f}s")
        runtime_log.info("Handler is now ready to accept requests")
        return []

    def handle(self, events: list[dict[str, Any]], trace_id: str) -> list[Any]:
        batch = [received(**event) for event in events]
        for event in batch:
            runtime_log.info(
                f"START EventId: {event.id}, TraceId: {trace_id}, "
                f"EventType: {event['type']}, EventSource: {event['source']}"
            )
        began = time.monotonic()
        batched = takes_batches(self._handler)
        returned = self._run(self._handler, VastEventList(batch) if batched else batch[0])
        runtime_log.info(
            f"Function returned: {returned} "
            f"with duration {(time.monotonic() - began) * 1000:.0f} milliseconds"
        )
        results = _one_each(returned, len(batch)) if batched else [returned]
        outputs = [_output(event, results[index]) for index, event in enumerate(batch)]
        for index, event in enumerate(batch):
            runtime_log.info(self._describe_sending(outputs[index]["data"]))
            runtime_log.info(f"END EventId: {event.id}")
        return outputs

    def _run(self, function: Callable[..., Any], *args: object) -> Any:
        try:
            result = function(self._ctx, *args)
            return self._loop.run_until_complete(result) if inspect.isawaitable(result) else result
        finally:
            self._logs.finish_lines()

    def _describe_sending(self, data: Any) -> str:
        if data is None:
            return "The handler returned None, so no event is sent"
        return "CloudEvent sent to sink" if self._settings["outgoing"] else "No sink URL configured"


def _one_each(returned: object, size: int) -> list[Any]:
    if not isinstance(returned, list):
        raise TypeError(f"a batch handler must return a list, not {type(returned).__name__}")
    if len(returned) != size:
        raise ValueError(
            f"a batch handler must return one item for each event: {len(returned)} for {size}"
        )
    return returned


def _output(event: VastEvent, result: object) -> dict[str, Any]:
    labels = labels_of(event)
    if isinstance(result, VastEvent):
        labels, result = {**labels, **labels_of(result)}, result.get_data()
    try:
        encoded = json.dumps(result, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"the handler's result cannot be sent as JSON: {error}") from None
    return {"data": json.loads(encoded), "labels": labels}


def _users_traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(OWN_FRAMES):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))
