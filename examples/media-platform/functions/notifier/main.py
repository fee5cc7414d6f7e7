"""Words a message for the editors."""


def init(ctx):
    ctx.sent = ctx.counter("messages.sent", description="Messages for the editors")


def handler(ctx, event):
    ctx.sent.add(1)
    if event.type == "Schedule":
        return {"text": "Good morning. Yesterday's uploads are ready for review."}
    return {"text": f"New upload: {event.object_key}"}
