"""Splits the transcript of a call into its turns."""

import json

from callkit.storage import Storage


def init(ctx):
    ctx.storage = Storage(ctx)


def handler(ctx, event):
    text, metadata = ctx.storage.read(event.bucket, event.object_key)
    turns = [line for line in text.splitlines() if line.strip()]
    key = f"{event.object_key}.turns.json"
    ctx.storage.write(
        event.bucket, key, json.dumps(turns), metadata | {"turn_count": str(len(turns))}
    )
    return json.dumps({"bucket": event.bucket, "call": event.object_key, "turns": key})
