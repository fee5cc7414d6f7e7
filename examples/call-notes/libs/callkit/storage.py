"""Reads and writes text objects together with their metadata."""

import json
import os
from pathlib import Path

import boto3


class Storage:
    def __init__(self, ctx):
        path = os.environ.get("SETTINGS_PATH", Path(__file__).with_name("settings.json"))
        settings = json.loads(Path(path).read_text(encoding="utf-8"))
        keys = ctx.secrets["storage"]
        self._s3 = boto3.client(
            "s3",
            endpoint_url=settings["s3_endpoint"],
            region_name=settings["region"],
            aws_access_key_id=keys["ACCESS_KEY"],
            aws_secret_access_key=keys["SECRET_KEY"],
        )

    def read(self, bucket, key):
        stored = self._s3.get_object(Bucket=bucket, Key=key)
        return stored["Body"].read().decode(), stored["Metadata"]

    def write(self, bucket, key, text, metadata):
        self._s3.put_object(Bucket=bucket, Key=key, Body=text.encode(), Metadata=metadata)
