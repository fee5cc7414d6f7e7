"""Turns a batch of assets into catalogue entries, signed with the catalogue's token."""

import hmac
import os

from vast.dataengine.sdk import event_batching_handler


def init(ctx):
    ctx.token = ctx.secrets[os.environ["CATALOGUE_SECRET_NAME"]]["TOKEN"].encode()
    ctx.sizes = ctx.histogram("asset.size", description="Sizes of catalogued assets", unit="By")


@event_batching_handler
async def handler(ctx, events):
    ctx.logger.info("cataloguing %d assets", len(events))
    return [entry(ctx, event.get_data()) for event in events]


def entry(ctx, asset):
    ctx.sizes.record(asset["size"])
    identifier = f"{asset['library']}/{asset['key']}"
    return {
        "id": identifier,
        "signature": hmac.digest(ctx.token, identifier.encode(), "sha256").hex(),
    }
