"""What the thumbnails example should be running, known without asking dectl."""

from dataclasses import dataclass, field

PIPELINE = "pipeline/thumbnails"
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
            variables = [{"name": name, "value": value} for name, value in self.variables.items()]
            _thumbnailer(pipeline["manifest"])["config"] = {"environment_variables": variables}

    def assert_runs_on(self, world):
        images = {name: f"media/{name}:{tag}" for name, tag in self.tags.items()}
        assert world.simulator.running("thumbnails") == images
        assert world.ui.read(PIPELINE)["status"] == "Ready"
        assert _variables(world.ui.deployed(PIPELINE)) == self.variables
        assert self.cron in str(world.ui.read(SCHEDULE)["config"])


def shows(world, address, text):
    """Whether the object, as last saved, holds `text` anywhere."""
    return world.ui.read(address) is not None and text in str(world.ui.form(address))


def _thumbnailer(manifest):
    return next(each for each in manifest["function_deployments"] if each["name"] == "thumbnailer")


def _variables(manifest):
    variables = (_thumbnailer(manifest).get("config") or {}).get("environment_variables") or []
    return {each["name"]: each["value"] for each in variables}
