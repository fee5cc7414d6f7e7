"""Asks a language model for a summary of the turns."""

import json
import os
import urllib.request

from callkit.storage import Storage


def init(ctx):
    ctx.storage = Storage(ctx)


def handler(ctx, event):
    call = json.loads(event.get_data())
    turns, metadata = ctx.storage.read(call["bucket"], call["turns"])
    question = {"model": "small", "turns": json.loads(turns)}
    request = urllib.request.Request(
        f"{os.environ['MODEL_URL']}/summaries",
        json.dumps(question).encode(),
        {"Content-Type": "application/json"},
    )
    with urllib.request.urlopen(request, timeout=30) as answer:
        summary = json.load(answer)["summary"]
    return json.dumps(call | {"summary": summary, "metadata": metadata})
