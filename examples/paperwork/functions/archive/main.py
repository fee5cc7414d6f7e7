"""Reports each scan that is put away."""


def init(ctx):
    ctx.logger.info("ready")


def handler(ctx, event):
    return {"archived": event.object_key}
