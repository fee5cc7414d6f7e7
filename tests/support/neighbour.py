"""A second project on the same cluster, whose pipeline runs the example's indexer."""

from support import secrets
from support.folder import Folder

_NAME = "bystander-search"
_PIPELINE = f"pipeline/{_NAME}"


class Neighbour(Folder):
    def __init__(self, world):
        super().__init__(world.scratch / "neighbour")
        self._world = world
        self._as_applied = None

    def move_in(self):
        if not self._as_applied:
            environments = {"local": {"url": "sim:cluster.db"}}
            config = {"default_environment": "local", "environments": environments}
            self.write("dectl.yaml", {"project": "search", **config})
            secrets.pipeline(self, _NAME)
            self._world.apply(f"-C {self.root}")
            self._as_applied = self._live()

    def assert_cannot_claim(self, claim):
        """It declares our `function` or our `secret` too, and its apply is blocked."""
        if claim == "function":
            image = {"container_registry": "sim", "artifact_source": "theirs", "image_tag": "9"}
            self.write("indexer.yaml", {"name": "indexer", **image})
            run = self._world.apply(f"-C {self.root} --adopt --overwrite-drift", code=3)
            self.remove("indexer.yaml")
        else:
            secrets.declare(self)
            secrets.pipeline(self, _NAME, ["keys"])
            run = self._world.apply(f"-C {self.root} --overwrite-drift", code=3, env={"KEY": "x"})
            secrets.pipeline(self, _NAME)
        assert run.wrote == []

    def assert_undisturbed(self):
        if self._as_applied:
            assert self._world.ui.read("function/indexer"), "the shared function is gone"
            assert self._live() == self._as_applied

    def assert_converged(self):
        if self._as_applied:
            self._world.assert_converged(f"-C {self.root}")

    def _live(self):
        return self._world.ui.form(_PIPELINE), self._world.simulator.running(_NAME)
