"""A stand-in builder that records how it was run, and a registry of the images that it "pushed"."""

import hashlib
import json
import os
import sys
from contextlib import contextmanager

from werkzeug import Response

from support.registry import serve

_PROGRAM = """
import json, os, pathlib, sys, time
home = pathlib.Path(sys.argv[0]).parent
repository, tag = os.environ["IMAGE"].split("/", 1)[1].split(":")
name = repository.rpartition("/")[2]
files = {{
    str(path): [path.read_text(), oct(path.stat().st_mode)[-3:]]
    for path in pathlib.Path().rglob("*") if path.is_file()
}}
run = {{"words": sys.argv[1:], "environ": dict(os.environ), "folder": os.getcwd(), "files": files}}
(home / f"{{name}}.run").write_text(json.dumps(run))
architecture = "amd64"
{body}
(home / f"{{name}}:{{tag}}").write_text(architecture)
"""


class StandIn:
    """If its folder has a file `status`, the registry answers every request with that code."""

    def __init__(self, folder, stack):
        self.folder, self.requests = folder, []
        folder.mkdir()
        self.host = serve(stack, self._answer)
        self.install()

    def install(self, body="", name="builder"):
        """Write the program. `body` is Python that runs before the push."""
        program = self.folder / name
        program.write_text(f"#!{sys.executable} -S{_PROGRAM.format(body=body)}")
        program.chmod(0o755)

    @property
    def runs(self):
        """The latest run for each repository, by the last part of its name."""
        return {path.stem: json.loads(path.read_text()) for path in self.folder.glob("*.run")}

    def _answer(self, request):
        self.requests.append(f"{request.method} {request.path}")
        *_, name, _, tag = request.path.split("/")
        pushed = self.folder / f"{name}:{tag}"
        if (status := self.folder / "status").exists():
            return Response(status=int(status.read_text()))
        if not pushed.exists():
            return Response(status=404)
        platform = {"os": "linux", "architecture": pushed.read_text()}
        index = json.dumps({"schemaVersion": 2, "manifests": [{"platform": platform}]})
        digest = f"sha256:{hashlib.sha256(index.encode()).hexdigest()}"
        return Response(index, headers={"Docker-Content-Digest": digest})


@contextmanager
def build_settings(world):
    """Yield the `build` of the paperwork example, to change it."""
    with world.document("dectl.yaml") as settings:
        yield settings["environments"]["local"]["build"]


def results(run):
    """The result for each function's name, from `build -o json`."""
    return {image["address"].partition("/")[2]: image["result"] for image in run.json["images"]}


def staging_variables(world):
    """Variables that have staged copies made in the world's folder `staging`."""
    (world.scratch / "staging").mkdir()
    return {"PATH": os.environ["PATH"], "TMPDIR": str(world.scratch / "staging")}
