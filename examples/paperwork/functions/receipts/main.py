"""Reports the number of each scanned receipt."""

from shared.names import document_number


def init(ctx):
    ctx.logger.info("ready")


def handler(ctx, event):
    return {"receipt": document_number(event.object_key)}
