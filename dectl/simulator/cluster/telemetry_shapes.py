"""How stored logs, traces and spans look on the wire.

Stored rows keep the keys of the database's first format, so a file of any age reads the same.
"""

from uuid import UUID

from dectl.simulator.state.store import Json


def log(position: int, stored: Json) -> Json:
    return stored | {
        "guid": str(UUID(int=position, version=4)),
        "observed_timestamp": stored["timestamp"],
        "trace_id": stored["trace_id"] or "",
        "span_id": stored["span_id"] or "",
        "resource": _resource(stored),
    }


def trace(stored: Json, trace_type: str, links_to: list[str], linked_from: list[str]) -> Json:
    return stored | {
        "trace_type": trace_type,
        "event": _event(stored["event"]),
        "resource": _resource(stored),
        "links_to": links_to,
        "linked_from": linked_from,
    }


def span(stored: Json, root_trace: Json) -> Json:
    attributes = dict(stored["attributes"])
    batch = attributes.pop("batch.trace_id", None)
    return {
        **{key: stored[key] for key in ("trace_id", "span_id", "start_time", "end_time")},
        "parent_span_id": stored["parent_span_id"] or "",
        "attached_trace_id": batch or "",
        "span_name": stored["name"],
        "span_status": stored["status"],
        "span_type": root_trace["trace_type"],
        "scope": stored.get("scope", ""),
        "event": root_trace["event"],
        "error": _error(stored),
        "links": [batch] if batch else root_trace["links_to"],
        "attributes": attributes,
        "resource": _resource(stored),
    }


def _resource(stored: Json) -> Json:
    return {
        key: str(value) if key.endswith("_id") else value
        for key, value in stored["resource"].items()
    }


def _event(stored: Json | None) -> Json | None:
    return stored and {f"event_{key}": value for key, value in stored.items()}


def _error(stored: Json) -> Json | None:
    attributes = stored["attributes"]
    message = attributes.get("error", attributes.get("exception.message"))
    if message is None or stored["status"] != "ERROR":
        return None
    stacktrace = stored.get("traceback", "")
    # In a traceback, the first line that is not indented after the last frame names the class.
    after_frames = stacktrace.rpartition('\n  File "')[2].splitlines()[1:]
    raised = next((line for line in after_frames if not line.startswith(" ")), "")
    return {
        "error_type": attributes.get("exception.type") or raised.partition(":")[0],
        "error_message": message,
        "error_stacktrace": stacktrace,
        "error_escaped": "error" in attributes,
    }
