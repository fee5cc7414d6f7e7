"""What the thumbnails example should be running, known without asking dectl."""

from dataclasses import dataclass, field

PIPELINE = "pipeline/thumbnails"
NAMES = ("thumbnails", "previews")
FUNCTIONS = ("thumbnailer", "indexer")
SCHEDULE = "trigger/nightly-reindex"
BAD_TAGS = ("crashes", "hangs")
IMAGE_FAULTS = {f"media/{name}:{tag}": tag for name in FUNCTIONS for tag in BAD_TAGS}
TOKEN_PREFIX = "open-sesame"


@dataclass(frozen=True)
class Intent:
    """What Git says. A new thing to vary needs a field, and a line in each method."""

    tags: dict[str, str] = field(default_factory=lambda: dict.fromkeys(FUNCTIONS, "1.0.0"))
    size: str | None = "256"
    cron: str = "0 3 * * *"
    token: str | None = None
    name: str = "thumbnails"

    @property
    def pipeline(self):
        return f"pipeline/{self.name}"

    @property
    def addresses(self):
        return {self.pipeline, SCHEDULE, *(f"function/{name}" for name in FUNCTIONS)}

    @property
    def can_run(self):
        return not set(self.tags.values()).intersection(BAD_TAGS)

    @property
    def variables(self):
        values = {"THUMBNAIL_SIZE": self.size, "API_TOKEN": self.token}
        return {name: value for name, value in values.items() if value}

    def write_to(self, world):
        for name, tag in self.tags.items():
            with world.document(f"functions/{name}.yaml") as function:
                function["image_tag"] = tag
        with world.document("triggers/nightly-reindex.yaml") as trigger:
            trigger["cron_schedule"] = self.cron
        with world.document("pipelines/thumbnails.yaml") as pipeline:
            pipeline["name"] = self.name
            variables = [{"name": name, "value": value} for name, value in self.variables.items()]
            _thumbnailer(pipeline["manifest"])["config"] = {"environment_variables": variables}

    def assert_runs_on(self, world):
        images = {name: f"media/{name}:{tag}" for name, tag in self.tags.items()}
        assert world.simulator.running(self.name) == images
        assert world.ui.read(self.pipeline)["status"] == "Ready"
        assert _variables(world.ui.deployed(self.pipeline)) == self.variables
        assert self.cron in str(world.ui.read(SCHEDULE)["config"])


def shows(world, address, text):
    """Whether the object, as last saved, holds `text` anywhere."""
    return world.ui.read(address) is not None and text in str(world.ui.form(address))


def live_objects(world):
    """Each object on the cluster as the API lists it, by address."""
    kinds = ("pipeline", "function", "trigger")
    return {f"{kind}/{row['name']}": row for kind in kinds for row in world.ui.rows(f"{kind}s")}


def stamped(objects, stamp):
    """The addresses of the objects that carry a stamp, such as `owner` or `hold`."""
    return {address for address, row in objects.items() if f"dectl.v1.{stamp}:" in str(row["tags"])}


def content(world, address):
    """What a hold keeps: the object less its stamps, and a pipeline's running images."""
    form = world.ui.form(address) | {"tags": None}
    if "manifest" not in form:
        return form
    return _variables(form["manifest"]), world.simulator.running(form["name"])


def _thumbnailer(manifest):
    return next(each for each in manifest["function_deployments"] if each["name"] == "thumbnailer")


def _variables(manifest):
    variables = (_thumbnailer(manifest).get("config") or {}).get("environment_variables") or []
    return {each["name"]: each["value"] for each in variables}
