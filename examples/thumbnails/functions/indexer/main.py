"""Keeps an index of thumbnails by orientation. A real one would write to a database."""


def init(ctx):
    ctx.index = {}


async def handler(ctx, event):
    if event.type == "Schedule":
        ctx.logger.info("the index holds %d thumbnails", len(ctx.index))
        return {"indexed": len(ctx.index)}
    thumbnail = event.get_data()
    orientation = "landscape" if thumbnail["width"] >= thumbnail["height"] else "portrait"
    ctx.index[thumbnail["key"]] = orientation
    ctx.logger.info("indexed %s", thumbnail["key"])
    return {"key": thumbnail["key"], "orientation": orientation}
