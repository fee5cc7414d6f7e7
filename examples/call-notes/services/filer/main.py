"""Files the summary beside the call, with the metadata that came down the chain."""

import json

from callkit.storage import Storage


def init(ctx):
    ctx.storage = Storage(ctx)


def handler(ctx, event):
    call = json.loads(event.get_data())
    key = f"{call['call']}.note.json"
    ctx.storage.write(
        call["bucket"], key, json.dumps({"summary": call["summary"]}), call["metadata"]
    )
    return json.dumps({"note": key, "public": call["metadata"].get("is_public") == "true"})
