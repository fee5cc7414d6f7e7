"""A change of state as a webhook's body: `text` for a chat, and the rest for programs."""

import html
import re
import shlex

from dectl.watch.events import Event, EventType
from dectl.watch.state import FORMAT_VERSION, Json, State

LONGEST_MESSAGE = 2000

_NEXT = {
    EventType.FAILED: "plan --ref {commit}",
    EventType.BLOCKED: "plan --ref {commit}",
    EventType.DRIFT_FOUND: "drift",
    EventType.UNHEALTHY: "status --check",
    EventType.ERROR: "watch --once --ref {ref}",
}
_LIVE = re.compile(r"(?<=:)(?=//)|(?<=\bwww)(?=\.)|(?<=@)(?=(?:all|channel|everyone|here)\b)", re.I)
"""Where a chat would see a link or a call to everyone, with no markup at all."""


def alert(event: Event, state: State) -> Json:
    message = " ".join(event.message.split())
    if len(message) > LONGEST_MESSAGE:
        message = message[:LONGEST_MESSAGE] + "…"
    commit = f" at {event.commit[:7]}" if event.commit else ""
    lines = [f"dectl: {state.project} in {state.environment}{commit}: {event.kind}", message]
    if command := _next_command(event, state):
        lines.append(f"Next: {command}")
    return {
        "text": _LIVE.sub("\N{ZERO WIDTH SPACE}", html.escape("\n".join(lines), quote=False)),
        "mrkdwn": False,
        "unfurl_links": False,
        "format_version": FORMAT_VERSION,
        "project": state.project,
        "environment": state.environment,
        **event.json(),
        "next": command,
    }


def _next_command(event: Event, state: State) -> str | None:
    if not (template := _NEXT.get(event.kind)):
        return None
    commit = event.commit[:12] if event.commit else state.ref
    words = [word.format(commit=commit, ref=state.ref) for word in template.split()]
    return shlex.join(["dectl", *words, "-e", state.environment])
