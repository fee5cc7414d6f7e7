"""Writes a JSON record of each thumbnail under index/, and reports each night how many it wrote."""

import json
import os

import boto3


def init(ctx):
    keys = ctx.secrets.get("s3", {})
    ctx.s3 = boto3.client("s3", endpoint_url=os.environ["S3_ENDPOINT_URL"], **keys)
    ctx.indexed = set()


def handler(ctx, event):
    if event.type == "Schedule":
        ctx.logger.info("%d thumbnails indexed since the start", len(ctx.indexed))
        return {"indexed": len(ctx.indexed)}
    thumbnail = event.get_data()
    orientation = "landscape" if thumbnail["width"] >= thumbnail["height"] else "portrait"
    record = thumbnail | {"orientation": orientation}
    name = thumbnail["key"].removeprefix("thumbnails/").removesuffix(".jpg")
    ctx.s3.put_object(Bucket=record["bucket"], Key=f"index/{name}.json", Body=json.dumps(record))
    ctx.indexed.add(name)
    ctx.logger.info("indexed %s", thumbnail["key"])
    return record
