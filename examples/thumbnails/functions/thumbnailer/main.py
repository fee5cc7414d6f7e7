"""Resizes each new photo. Buckets are folders under PHOTO_ROOT, as with an NFS mount."""

import os
from pathlib import Path

from PIL import Image, UnidentifiedImageError


def init(ctx):
    ctx.size = int(os.environ["THUMBNAIL_SIZE"])
    ctx.photos = Path(os.environ.get("PHOTO_ROOT", "/mnt/vast"))
    ctx.thumbnails = Path(os.environ.get("THUMBNAIL_ROOT", ctx.photos))
    ctx.made = ctx.counter("thumbnails.made", description="Thumbnails written")


def handler(ctx, event):
    key = f"thumbnails/{event.object_key.removeprefix('in/')}"
    target = ctx.thumbnails / event.bucket / key
    try:
        with ctx.tracer.start_as_current_span("resize"):
            resize(ctx.photos / event.bucket / event.object_key, target, ctx.size)
    except UnidentifiedImageError:
        # A retry cannot help, so end the event here, with a label that no link lists.
        ctx.logger.warning("%s is not an image", event.object_key)
        event.set_trigger_labels({"status": "unreadable"})
        return {"skipped": event.object_key}
    ctx.made.add(1)
    event.set_trigger_labels({"status": "resized"})
    with Image.open(target) as written:
        return {"key": key, "width": written.width, "height": written.height}


def resize(source, target, size):
    with Image.open(source) as photo:
        photo.thumbnail((size, size))
        target.parent.mkdir(parents=True, exist_ok=True)
        photo.convert("RGB").save(target)
