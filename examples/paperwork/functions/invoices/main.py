"""Reports the number of each scanned invoice."""

from shared.names import document_number


def init(ctx):
    ctx.logger.info("ready")


def handler(ctx, event):
    return {"invoice": document_number(event.object_key)}
