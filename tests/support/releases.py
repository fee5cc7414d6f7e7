"""A fleet in mid-life: pipelines that follow one function, with traffic and a Git history."""

from support.fleet import SOURCE, declare_fleet, release, running

FAULTS = {"bad": "crashes", "fails": "fails", "init": "fails init", "big": "needs 1Gi"}
RATE = 2


def start(world, count=4, *, traffic=None, images=(), **settings):
    """Run 1.0 everywhere for some minutes. The tags of `FAULTS` misbehave."""
    faults = {f"{SOURCE}:{tag}": fault for tag, fault in (FAULTS | dict(images)).items()}
    world.holds(images=faults, traffic={"*": RATE} if traffic is None else traffic)
    declare_fleet(world, count, **settings)
    world.commit("Release 1.0")
    world.establish()
    world.clock.sleep(300)


def merge(world, tag):
    release(world, tag)
    return world.commit(f"Release {tag}")


def ship(world, tag, options="", *, code):
    merge(world, tag)
    return world.apply(options, code=code)


def stop_traffic(world):
    world.holds(traffic={"*": 0})
    world.clock.sleep(3600)


def tags(world):
    return list(running(world).values())


def latest_tag(world):
    return world.ui.revisions("function/ocr")[-1]["image_tag"]


def ever_deployed(world):
    """For each tag, the pipelines that dectl has ever deployed with it, in order."""
    pins, tag_of, reached = {}, {}, {}
    for request in world.requests:
        kind, *rest = request.path.split("/")
        if not request.is_write or request.status >= 300 or request.is_lease:
            continue
        if kind == "functions" and request.body:
            known = tag_of if request.method == "PUT" else {}
            if request.body["image_tag"] != known.get(len(known)):
                tag_of = known | {len(known) + 1: request.body["image_tag"]}
        elif kind == "pipelines" and request.body:
            deployments = request.body["manifest"]["function_deployments"]
            pins[request.body["name"]] = [tag_of[each["revision"]] for each in deployments]
        elif kind == "pipeline":
            for tag in pins[rest[0]]:
                reached.setdefault(tag, {})[rest[0]] = None
    return {tag: list(names) for tag, names in reached.items()}


def delete_record(world):
    """As someone who tidies up in the Web UI."""
    [name] = [row["name"] for row in world.ui.rows("pipelines") if "-unverified" in row["name"]]
    world.ui.delete(f"pipeline/{name}")
    world.settle()
