"""What the thumbnails example should be running, known without asking dectl."""

from dataclasses import dataclass, field

import yaml

from support import secrets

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
    secret: str | None = None
    """The value of `secret/keys`, if the pipeline uses it. Only the environment holds it."""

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

    @property
    def secrets(self):
        return ["keys"] if self.secret else []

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
            pipeline["manifest"]["config"] = {"secrets": self.secrets}
        if self.secret:
            secrets.declare(world)
            world.environ["KEY"] = self.secret

    def is_saved_on(self, world, address):
        """Whether the object, as last saved, is what Git says."""
        kind, name = address.split("/")
        form = world.ui.form(address)
        if kind == "function":
            return form["image_tag"] == self.tags[name]
        file = "pipelines/thumbnails.yaml" if kind == "pipeline" else f"triggers/{name}.yaml"
        if form["description"] != yaml.safe_load(world.read(file))["description"]:
            return False
        if kind == "trigger":
            return form["config"]["cron_schedule"] == self.cron
        saved = _variables(form["manifest"]), named_secrets(world, address), _pins(world, form)
        return saved == (self.variables, self.secrets, self.tags)

    def assert_runs_on(self, world):
        images = {name: f"media/{name}:{tag}" for name, tag in self.tags.items()}
        assert world.simulator.running(self.name) == images
        assert world.ui.read(self.pipeline)["status"] == "Ready"
        assert _variables(world.ui.deployed(self.pipeline)) == self.variables
        assert self.cron in str(world.ui.read(SCHEDULE)["config"])
        config = world.ui.deployed(self.pipeline).get("config") or {}
        assert (config.get("secrets") or []) == self.secrets

    def assert_secret_is_in_use(self, world):
        """Pods read a secret as they start, so a value counts only once a deploy follows it."""
        assert secrets.held(world) == {"KEY": self.secret}
        sent = started_with = None
        for request in (each for each in world.requests if each.is_write and each.status < 300):
            if request.path == "kubernetes-secrets":
                sent = request.body["entries"][0]["value"]
            elif request.path == f"{self.pipeline}/deploy":
                started_with = sent
        assert started_with == self.secret


def shows(world, address, text):
    """Whether the object, as last saved, holds `text` anywhere."""
    return world.ui.read(address) is not None and text in str(world.ui.form(address))


def named_secrets(world, pipeline):
    """The secrets that a pipeline, as last saved, names."""
    return (world.ui.saved(pipeline).get("config") or {}).get("secrets") or []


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


def settings(world, objects):
    """The saved value of each field that an `Intent` varies, by address and field."""
    found = {}
    for address in (address for address in objects if "bystander" not in address):
        if address.startswith("function/"):
            found[address, "image_tag"] = world.ui.revisions(address)[-1]["image_tag"]
        elif address == SCHEDULE:
            found[address, "cron"] = world.ui.form(address)["config"]["cron_schedule"]
        elif address.removeprefix("pipeline/") in NAMES:
            variables = _variables(world.ui.saved(address))
            pins = _pins(world, {"manifest": world.ui.saved(address)})
            found |= {(address, name): pins.get(name) for name in FUNCTIONS}
            found |= {(address, key): variables.get(key) for key in ("THUMBNAIL_SIZE", "API_TOKEN")}
    return found


def _pins(world, pipeline):
    """The image tag of the revision that each function is pinned to."""
    return {
        each["name"]: row["image_tag"]
        for each in pipeline["manifest"]["function_deployments"]
        for row in world.ui.revisions(f"function/{each['name']}")
        if row["revision_number"] == each["revision"]
    }


def _thumbnailer(manifest):
    return next(each for each in manifest["function_deployments"] if each["name"] == "thumbnailer")


def _variables(manifest):
    variables = (_thumbnailer(manifest).get("config") or {}).get("environment_variables") or []
    return {each["name"]: each["value"] for each in variables}
