"""Reads each new object under in/, and writes a summary of it under out/."""

import json

import boto3


def init(ctx):
    secret = ctx.secrets["s3"]
    ctx.s3 = boto3.client(
        "s3",
        endpoint_url=secret["ENDPOINT_URL"],
        aws_access_key_id=secret["ACCESS_KEY"],
        aws_secret_access_key=secret["SECRET_KEY"],
    )


def handler(ctx, event):
    content = ctx.s3.get_object(Bucket=event.bucket, Key=event.object_key)["Body"].read()
    summary = {"bytes": len(content), "words": len(content.split())}
    # The trigger watches in/ alone. A write there would call this handler again, for ever.
    key = f"out/{event.object_key.removeprefix('in/')}.json"
    ctx.s3.put_object(Bucket=event.bucket, Key=key, Body=json.dumps(summary))
    ctx.logger.info("%s has %d words", event.object_key, summary["words"])
    return summary
