"""Tells media from other uploads by name, and labels the event for the links that follow."""

import mimetypes
import os


def init(ctx):
    ctx.library = os.environ["LIBRARY"]


def handler(ctx, event):
    media_type = mimetypes.guess_type(event.object_key)[0] or "application/octet-stream"
    is_media = media_type.startswith(("video/", "audio/", "image/"))
    event.set_trigger_labels({"media": "yes" if is_media else "no"})
    size = event.get_data()["Records"][0]["s3"]["object"]["size"]
    return {"library": ctx.library, "key": event.object_key, "type": media_type, "size": size}
