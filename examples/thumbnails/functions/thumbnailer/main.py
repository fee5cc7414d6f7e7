"""Reads each new photo from its bucket, and writes a thumbnail back under thumbnails/."""

import io
import os

import boto3
from PIL import Image, UnidentifiedImageError


def init(ctx):
    # A secret's keys are boto3's own: aws_access_key_id and aws_secret_access_key.
    keys = ctx.secrets.get("s3", {})
    ctx.s3 = boto3.client("s3", endpoint_url=os.environ["S3_ENDPOINT_URL"], **keys)
    ctx.size = int(os.environ["THUMBNAIL_SIZE"])
    ctx.made = ctx.counter("thumbnails.made", description="Thumbnails written")


def handler(ctx, event):
    photo = ctx.s3.get_object(Bucket=event.bucket, Key=event.object_key)["Body"].read()
    try:
        with ctx.tracer.start_as_current_span("resize"):
            thumbnail, (width, height) = resize(photo, ctx.size)
    except UnidentifiedImageError:
        # A retry cannot help, so end the event here, with a label that no link lists.
        ctx.logger.warning("%s is not an image", event.object_key)
        event.set_trigger_labels({"status": "unreadable"})
        return {"skipped": event.object_key}
    key = f"thumbnails/{event.object_key.removeprefix('in/')}"
    ctx.s3.put_object(Bucket=event.bucket, Key=key, Body=thumbnail, ContentType="image/jpeg")
    ctx.made.add(1)
    event.set_trigger_labels({"status": "resized"})
    return {"bucket": event.bucket, "key": key, "width": width, "height": height}


def resize(photo, size):
    with Image.open(io.BytesIO(photo)) as image:
        image.thumbnail((size, size))
        image.convert("RGB").save(thumbnail := io.BytesIO(), "JPEG")
        return thumbnail.getvalue(), image.size
